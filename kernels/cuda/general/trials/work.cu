// What the device does in readying block trials.
#include "kernels/cuda/general/scratch.cuh"

#include "kernels/cuda/general/trials/trials.h"

// ---- Classes of edges ----

sk_status sk_trials_split_classes(const sk_instance *instance, uint32_t edges, sk_gpu_array keys,
                                  uint32_t *classes, sk_error *error) {
    const uint64_t room = 2 * (uint64_t)edges;
    Scratch<uint32_t> table, before;
    SK_TRY(table.make(instance, room, nullptr, error));
    SK_TRY(before.make(instance, edges, classes, error));
    uint32_t *firsts = table.data(); // of each class so far, plus 1
    const uint32_t *old = before.data();
    return for_each(instance, edges, LIGHT_PIECE, error, [=] __device__(uint64_t edge) {
        const uint64_t key = sk_gpu_value_at(&keys, edge).integer;
        uint64_t place = sk_philox_word(key, old[edge], 0, 0) * room >> 32;
        for (;; place = place + 1 == room ? 0 : place + 1) {
            uint32_t known =
                firsts[place] ? firsts[place] : atomicCAS(firsts + place, 0U, (uint32_t)edge + 1);
            uint32_t first = known ? known - 1 : (uint32_t)edge;
            if (old[first] == old[edge] && (uint64_t)sk_gpu_value_at(&keys, first).integer == key) {
                classes[edge] = first;
                return;
            }
        }
    });
}

sk_status sk_trials_number_classes(const sk_instance *instance, uint32_t edges, sk_pool *pool,
                                   sk_edge_classes *classes, sk_error *error) {
    Scratch<uint32_t> scratch;
    SK_TRY(scratch.make(instance, edges, nullptr, error));
    uint32_t *numbers = scratch.data(), *of_edges = classes->of_edges;
    SK_TRY(for_each(instance, edges, LIGHT_PIECE, error,
                    [=] __device__(uint64_t edge) { numbers[edge] = of_edges[edge] == edge; }));
    SK_TRY(accumulate(instance, numbers, edges, &classes->count, error));
    SK_TRY(SK_POOL_TAKE(pool, classes->first_edges, classes->count, error));
    uint32_t *first_edges = classes->first_edges;
    return for_each(instance, edges, LIGHT_PIECE, error, [=] __device__(uint64_t edge) {
        if (of_edges[edge] == edge)
            first_edges[numbers[edge]] = (uint32_t)edge;
        of_edges[edge] = numbers[of_edges[edge]];
    });
}

// ---- Records ----

// It is one past the sender's own start: writing its records moves it to where the next one's begin.
static __device__ uint32_t *trial_cursor_of(const sk_gpu_route &route, uint32_t *starts, uint32_t edge) {
    return starts + sk_trial_sender_of(route.shape.tiles, route.source, route.senders[edge]) + 1;
}

sk_status sk_trials_count_records(const sk_instance *instance, const sk_gpu_route *given, uint32_t *starts,
                                  sk_error *error) {
    const sk_gpu_route route = *given;
    return for_each(instance, route.count, LIGHT_PIECE, error, [=] __device__(uint64_t edge) {
        atomicAdd(trial_cursor_of(route, starts, (uint32_t)edge), 1U);
    });
}

sk_status sk_trials_place_records(const sk_instance *instance, uint32_t *starts, uint64_t senders,
                                  sk_error *error) {
    uint32_t total;
    return accumulate(instance, starts + 1, senders, &total, error);
}

sk_status sk_trials_write_records(const sk_described_trials *own, const sk_gpu_route *given, uint32_t number,
                                  sk_error *error) {
    const sk_instance *instance = own->instance;
    const sk_sum_term *term = &instance->program->terms[number];
    const sk_gpu_route route = *given;
    const uint32_t first_place = own->first_places[number];
    Scratch<double> scratch;
    if (first_place == SK_NONE) {
        SK_TRY(scratch.make(instance, route.count, nullptr, error));
        SK_TRY(sk_gpu_compute_amounts(instance, term, 0, route.count, scratch.data(), error));
    }
    const double *amounts = scratch.data();
    const uint32_t *classes = own->classes[instance->program->stages[term->stage].projection].of_edges;
    uint32_t *starts = const_cast<uint32_t *>(own->args.starts);
    sk_trial_record *records = const_cast<sk_trial_record *>(own->args.records);
    const uint32_t sum = term->sum;
    return for_each(instance, route.count, LIGHT_PIECE, error, [=] __device__(uint64_t k) {
        uint32_t edge = (uint32_t)k;
        sk_trial_record record = {{amounts ? amounts[edge] : 0},
                                  route.owners[edge],
                                  sk_gpu_age_of(&route.ages, edge),
                                  sum,
                                  !amounts};
        if (!amounts)
            record.value.integer = first_place + (classes ? classes[edge] : edge);
        records[atomicAdd(trial_cursor_of(route, starts, edge), 1U)] = record;
    });
}

// ---- First values ----

sk_status sk_trials_spread(const sk_described_trials *own, const void *from, const sk_gpu_arrays *to,
                           sk_error *error) {
    const sk_gpu_start *starts = own->device_starts;
    const uint64_t words = to->stride / sizeof(uint64_t);
    uint64_t *all = static_cast<uint64_t *>(const_cast<void *>(to->values.data));
    return for_each(own->instance, words * own->newcomer_count, 4 * LIGHT_PIECE, error,
                    [=] __device__(uint64_t k) {
                        all[starts[k / words].workspace * words + k % words] =
                            static_cast<const uint64_t *>(from)[k % words];
                    });
}

sk_status sk_trials_patch(const sk_described_trials *own, uint32_t value_bytes, sk_error *error) {
    const sk_patch *patches = own->device_patches;
    return for_each(own->instance, own->patch_count, LIGHT_PIECE, error, [=] __device__(uint64_t k) {
        const sk_patch patch = patches[k];
        for (uint32_t at = 0; at < patch.count; at++)
            if (value_bytes == sizeof(uint64_t))
                static_cast<uint64_t *>(patch.to)[at] = patch.bits;
            else if (value_bytes == sizeof(uint32_t))
                static_cast<uint32_t *>(patch.to)[at] = (uint32_t)patch.bits;
            else
                static_cast<uint8_t *>(patch.to)[at] = (uint8_t)patch.bits;
    });
}
