#include "kernels/cuda/general/scratch.cuh"

#include "kernels/compile/operations.h"
#include "kernels/cuda/general/records.h"
#include "kernels/cuda/general/ring.cuh"

// ---- Measuring ----

// Most values change nothing, and a look is far cheaper than an atomic on one address.
static __device__ void raise_to(unsigned long long *greatest, uint64_t value) {
    if (value > *greatest)
        atomicMax(greatest, (unsigned long long)value);
}

constexpr uint64_t SIGN = 1ULL << 63;

sk_status sk_gpu_measure_delays(const sk_instance *instance, uint32_t field, int64_t *least, int64_t *most,
                                sk_error *error) {
    unsigned long long found[2];
    Scratch<unsigned long long> scratch;
    SK_TRY(scratch.make(instance, 2, nullptr, error));
    unsigned long long *greatest = scratch.data();
    const sk_gpu_array delays = sk_gpu_array_of(instance, field);
    SK_TRY(for_each(instance, delays.count, LIGHT_PIECE, error, [=] __device__(uint64_t k) {
        uint64_t rank = (uint64_t)sk_gpu_value_at(&delays, k).integer ^ SIGN;
        raise_to(greatest, ~rank);
        raise_to(greatest + 1, rank);
    }));
    SK_TRY(sk_buffer_read(&scratch.buffer, found, error));
    *least = (int64_t)(~found[0] ^ SIGN);
    *most = (int64_t)(found[1] ^ SIGN);
    return SK_OK;
}

// Calls use(first, count, amounts) for a piece of the edges at a time, which bounds the memory.
template <typename Use>
static sk_status with_amounts(const sk_instance *instance, const sk_sum_term *term, sk_error *error,
                              Use use) {
    uint32_t edges = instance->edges[instance->program->stages[term->stage].projection].count;
    Scratch<double> amounts;
    SK_TRY(amounts.make(instance, sk_min(edges, LIGHT_PIECE), nullptr, error));
    for (uint32_t first = 0; first < edges; first += LIGHT_PIECE) {
        uint32_t count = (uint32_t)sk_min(edges - first, LIGHT_PIECE);
        SK_TRY(sk_gpu_compute_amounts(instance, term, first, count, amounts.data(), error));
        SK_TRY(use(first, count, amounts.data()));
    }
    return SK_OK;
}

// Each is kept as a greatest: the magnitudes as bits, the smallest inverted, and the least of their lowest
// set bits as a magnitude, inverted.
enum { LARGEST, SMALLEST, FINEST, IN_DEGREE, MEASURES };

sk_status sk_gpu_measure_piece(const sk_instance *instance, const uint32_t *targets, const double *amounts,
                               uint32_t count, uint32_t *in_degrees, unsigned long long *greatest,
                               sk_error *error) {
    return for_each(instance, count, LIGHT_PIECE, error, [=] __device__(uint64_t k) {
        raise_to(greatest + IN_DEGREE, atomicAdd(in_degrees + targets[k], 1U) + 1);
        uint64_t size = sk_bits_f64(amounts[k]) & ~SIGN;
        if (!size)
            return;
        bool is_power = size >> 52 && !(size << 12);
        double finest = sk_from_bits_f64(size) - (is_power ? 0 : sk_from_bits_f64(size & (size - 1)));
        raise_to(greatest + LARGEST, size);
        raise_to(greatest + SMALLEST, ~size);
        raise_to(greatest + FINEST, ~(sk_bits_f64(finest) & ~SIGN));
    });
}

sk_status sk_gpu_measure_term(const sk_instance *instance, const sk_sum_term *term, uint32_t *in_degrees,
                              sk_amounts *amounts, sk_error *error) {
    const uint32_t *targets = instance->edges[instance->program->stages[term->stage].projection].j;
    unsigned long long found[MEASURES];
    Scratch<unsigned long long> greatest;
    SK_TRY(greatest.make(instance, MEASURES, nullptr, error));
    SK_TRY(with_amounts(instance, term, error, [&](uint32_t first, uint32_t count, const double *values) {
        return sk_gpu_measure_piece(instance, targets + first, values, count, in_degrees, greatest.data(),
                                    error);
    }));
    SK_TRY(sk_buffer_read(&greatest.buffer, found, error));
    amounts->in_degree = (uint32_t)sk_max(amounts->in_degree, found[IN_DEGREE]);
    if (!found[LARGEST])
        return SK_OK;
    sk_amounts_add(amounts, sk_from_bits_f64(found[LARGEST]));
    sk_amounts_add(amounts, sk_from_bits_f64(~found[SMALLEST]));
    if (int finest = ilogb(sk_from_bits_f64(~found[FINEST])); finest < amounts->finest)
        amounts->finest = finest;
    return SK_OK;
}

// ---- Records ----

// It is one past the segment's own start: writing the segment's records moves it to where the next begins.
static __device__ uint32_t *cursor_of(const sk_gpu_route &route, const sk_gpu_delivery &delivery,
                                      uint32_t edge) {
    uint32_t block = sk_gpu_home_of(&route.shape, route.first_owner_tile, route.owners[edge]).block;
    return delivery.starts +
           sk_gpu_sender_of(&route.shape, route.source, route.senders[edge]) * route.shape.blocks + block + 1;
}

static __device__ void add_record(const sk_gpu_route &route, const sk_gpu_delivery &delivery, uint32_t edge,
                                  uint32_t column, uint32_t kind, uint32_t value, uint32_t extra) {
    uint32_t slot = sk_gpu_home_of(&route.shape, route.first_owner_tile, route.owners[edge]).slot;
    uint32_t cell = sk_gpu_age_of(&route.ages, edge) * delivery.width + column + slot;
    uint32_t place = atomicAdd(cursor_of(route, delivery, edge), 1U);
    delivery.records[place] = {value, cell * 4 + kind};
    if (kind != SK_GPU_NARROW)
        delivery.extras[place] = extra;
}

sk_status sk_gpu_count_records(const sk_instance *instance, const sk_gpu_route *given, uint32_t per_edge,
                               const sk_gpu_delivery *into, sk_error *error) {
    const sk_gpu_route route = *given;
    const sk_gpu_delivery delivery = *into;
    return for_each(instance, route.count, LIGHT_PIECE, error, [=] __device__(uint64_t edge) {
        atomicAdd(cursor_of(route, delivery, (uint32_t)edge), per_edge);
    });
}

sk_status sk_gpu_place_records(const sk_instance *instance, const sk_gpu_args *args, sk_error *error) {
    uint32_t total;
    return accumulate(instance, args->delivery.starts + 1,
                      (uint64_t)args->shape.blocks * args->shape.senders * args->shape.blocks, &total, error);
}

sk_status sk_gpu_write_piece(const sk_instance *instance, sk_gpu_route route, sk_gpu_delivery delivery,
                             sk_scale scale, uint32_t column, uint32_t first, uint32_t count,
                             const double *amounts, sk_error *error) {
    return for_each(instance, count, LIGHT_PIECE, error, [=] __device__(uint64_t k) {
        uint64_t units = (uint64_t)sk_round_to_i64(amounts[k] * scale.per_unit);
        add_record(route, delivery, first + (uint32_t)k, column, scale.wide ? SK_GPU_WIDE : SK_GPU_NARROW,
                   (uint32_t)units, (uint32_t)(units >> 32));
    });
}

sk_status sk_gpu_write_amounts(const sk_instance *instance, const sk_gpu_route *route,
                               const sk_sum_term *term, uint32_t column, const sk_gpu_delivery *delivery,
                               sk_error *error) {
    return with_amounts(instance, term, error, [&](uint32_t first, uint32_t count, const double *amounts) {
        return sk_gpu_write_piece(instance, *route, *delivery, instance->scales[term->sum], column, first,
                                  count, amounts, error);
    });
}

sk_status sk_gpu_write_marks(const sk_instance *instance, const sk_gpu_route *given, const sk_gpu_action *of,
                             const sk_gpu_delivery *into, sk_error *error) {
    const sk_gpu_route route = *given;
    const sk_gpu_action action = *of;
    const sk_gpu_delivery delivery = *into;
    return for_each(instance, route.count, LIGHT_PIECE, error, [=] __device__(uint64_t k) {
        uint32_t edge = action.edges[k], owner = route.owners[edge],
                 rank = (uint32_t)k - action.starts[owner];
        uint32_t word = action.first_mark_word + sk_gpu_first_mark_word(action.starts, owner);
        add_record(route, delivery, edge, action.column, SK_GPU_MARK, word * 32 + rank,
                   sk_gpu_age_of(&route.ages, edge) * 32 + rank / 32 % 32);
    });
}

// ---- Histories. A saved one counts back from the last step, and the kernel's counts on from its load. ----

sk_status sk_gpu_restart(const sk_instance *instance, const sk_gpu_args *args, sk_error *error) {
    const sk_gpu_delivery &delivery = args->delivery;
    sk_device *device = instance->network->graph->device;
    const sk_buffer cleared[] = {
        {delivery.rings,
         sizeof(uint32_t) * args->shape.blocks * delivery.rows * delivery.width,
         device,
         {},
         {}},
        {delivery.marks, sizeof(uint32_t) * delivery.rows * delivery.mark_words, device, {}, {}}};
    SK_TRY(device->backend->clear(device, cleared, SK_COUNT_OF(cleared), error));
    sk_gpu_progress *progress = args->progress;
    return for_each(instance, args->shape.blocks, LIGHT_PIECE, error,
                    [=] __device__(uint64_t block) { progress[block].clock = progress[block].row = 0; });
}

static uint32_t neurons_with(const sk_instance *instance, uint32_t event) {
    return instance->program->populations[instance->program->events[event].population].count;
}

sk_status sk_gpu_load_history(const sk_instance *instance, const sk_gpu_args *args, uint32_t event,
                              sk_gpu_source source, sk_error *error) {
    const sk_gpu_shape shape = args->shape;
    const sk_gpu_history own = args->history;
    const sk_gpu_delivery delivery = args->delivery;
    const uint32_t *saved = instance->histories[event].words;
    const uint32_t count = neurons_with(instance, event),
                   planes = (instance->histories[event].depth + 31) / 32;
    SK_TRY(for_each(instance, (uint64_t)planes * count, LIGHT_PIECE, error, [=] __device__(uint64_t k) {
        uint64_t sender = sk_gpu_sender_of(&shape, source, (uint32_t)(k % count));
        *sk_gpu_history_word(&shape, &own, sender, ~0U - 32 * (uint32_t)(k / count)) = __brev(saved[k]);
    }));
    uint64_t segments = delivery.starts && planes ? (uint64_t)count * shape.blocks : 0;
    return for_each(instance, segments, LIGHT_PIECE / 4, error, [=] __device__(uint64_t k) {
        uint32_t position = (uint32_t)(k / shape.blocks), block = (uint32_t)(k % shape.blocks);
        const uint32_t *segment =
            delivery.starts + sk_gpu_sender_of(&shape, source, position) * shape.blocks + block;
        uint32_t *ring = delivery.rings + (uint64_t)block * delivery.rows * delivery.width;
        for (uint32_t plane = 0; plane < planes; plane++)
            for (uint32_t bits = saved[(uint64_t)plane * count + position]; bits; bits &= bits - 1) {
                uint32_t age = 32 * plane + __ffs(bits); // in the next step
                for (uint32_t r = segment[0]; r < segment[1]; r++)
                    if (delivery.records[r].place / 4 >= (uint64_t)age * delivery.width)
                        apply_record(shape, delivery, ring, delivery.rows - age, delivery.records[r],
                                     delivery.extras ? delivery.extras[r] : 0);
            }
    });
}

sk_status sk_gpu_store_history(const sk_instance *instance, const sk_gpu_args *args, uint32_t event,
                               sk_gpu_source source, sk_error *error) {
    const sk_gpu_shape shape = args->shape;
    const sk_gpu_history own = args->history;
    const sk_gpu_progress *progress = args->progress;
    const sk_history saved = instance->histories[event];
    const uint32_t count = neurons_with(instance, event);
    return for_each(
        instance, sk_ceil_div(saved.depth, 32) * count, LIGHT_PIECE, error, [=] __device__(uint64_t k) {
            uint64_t sender = sk_gpu_sender_of(&shape, source, (uint32_t)(k % count));
            uint32_t age = 32 * (uint32_t)(k / count), clock = progress->clock - 1 - age;
            uint64_t pair = (uint64_t)*sk_gpu_history_word(&shape, &own, sender, clock) << 32 |
                            *sk_gpu_history_word(&shape, &own, sender, clock - 32);
            uint32_t bits = __brev((uint32_t)(pair >> (clock % 32 + 1)));
            saved.words[k] = saved.depth - age < 32 ? bits & ((1U << (saved.depth - age)) - 1) : bits;
        });
}
