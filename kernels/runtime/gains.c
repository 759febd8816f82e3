/* Changes to the set of edges with gains. They are built beside the old set, so a failure changes nothing. */
#include <stdlib.h>

#include "kernels/runtime/network.h"

void sk_gains_free(sk_gains *gains) {
    free(gains->edges);
    sk_buffer_free(&gains->values);
    sk_buffer_free(&gains->first);
    sk_buffer_free(&gains->index);
    *gains = (sk_gains){0};
}

sk_status sk_gains_sort(const sk_network *network, const uint32_t *edges, const float *values, size_t count,
                        uint32_t *sorted_edges, float *sorted_values, sk_error *error) {
    if (!network->model->has_gains)
        return sk_fail(error, SK_INVALID, "the %s model has no gains, and does not learn",
                       network->model->name);
    SK_TRY(sk_check_indices("edge", edges, count, network->graph->wiring.edges, error));
    size_t words = network->graph->wiring.edges / 32 + 1;
    sk_rank_word *set = calloc(words, sizeof *set);
    if (!set)
        return sk_fail_host_memory(error, "gains");
    for (size_t k = 0; k < count; k++) {
        if (sk_rank_has(set[edges[k] / 32], edges[k])) {
            free(set);
            return sk_fail(error, SK_INVALID, "edge %u is listed twice", edges[k]);
        }
        set[edges[k] / 32].bits |= 1U << edges[k] % 32;
    }
    sk_rank_words(set, words);
    for (size_t k = 0; k < count; k++) {
        uint32_t place = sk_rank_of(set[edges[k] / 32], edges[k]);
        sorted_edges[place] = edges[k];
        if (values)
            sorted_values[place] = values[k];
    }
    free(set);
    return SK_OK;
}

/* `room` holds four arrays of old->count + count floats. */
static sk_status merge_in(sk_network *network, const uint32_t *edges, const float *values, size_t count,
                          uint32_t *places, float *room, sk_gains *merged, sk_error *error) {
    const sk_gains *old = &network->gains;
    size_t most = old->count + count, kept = 0, added = 0;
    float *old_now = room, *old_first = room + most, *now = room + 2 * most, *first = room + 3 * most;
    SK_TRY(sk_buffer_read(&old->values, old_now, error));
    SK_TRY(sk_buffer_read(&old->first, old_first, error));
    while (kept < old->count || added < count) {
        uint32_t old_edge = kept < old->count ? old->edges[kept] : UINT32_MAX;
        uint32_t new_edge = added < count ? edges[added] : UINT32_MAX;
        size_t place = merged->count++;
        merged->edges[place] = (uint32_t)sk_min(old_edge, new_edge);
        now[place] = old_edge <= new_edge ? old_now[kept] : 1;
        first[place] = old_edge <= new_edge ? old_first[kept++] : 1;
        if (new_edge > old_edge)
            continue;
        if (values)
            now[place] = first[place] = values[added];
        if (places)
            places[added] = (uint32_t)place;
        added++;
    }
    SK_TRY(sk_network_buffer(network, now, merged->count * sizeof *now, &merged->values, error));
    SK_TRY(sk_network_buffer(network, first, merged->count * sizeof *first, &merged->first, error));
    return network->stepper->index_gains(network, merged->edges, merged->count, &merged->index, error);
}

sk_status sk_gains_merge(sk_network *network, const uint32_t *edges, const float *values, size_t count,
                         uint32_t *places, sk_gains *merged, sk_error *error) {
    size_t most = network->gains.count + count;
    *merged = (sk_gains){.edges = malloc(most * sizeof *edges)};
    float *room = malloc(4 * most * sizeof *room);
    sk_status status = merged->edges && room
                           ? merge_in(network, edges, values, count, places, room, merged, error)
                           : sk_fail_host_memory(error, "gains");
    free(room);
    return status;
}

sk_status sk_gains_adopt(sk_network *network, sk_gains *merged, sk_error *error) {
    /* Added edges move the places of those that learn. */
    sk_learning *learning = &network->learning;
    if (learning->count && merged->count != network->gains.count) {
        sk_learning_edge *ends = malloc(learning->ends.bytes);
        if (!ends)
            return sk_fail_host_memory(error, "gains");
        sk_status status = sk_buffer_read(&learning->ends, ends, error);
        for (uint32_t place = 0, k = 0; k < learning->count; place++)
            if (merged->edges[place] == learning->edges[k])
                ends[k++].gain = place;
        if (status == SK_OK)
            status = sk_buffer_write(&learning->ends, ends, error);
        free(ends);
        SK_TRY(status);
    }
    sk_gains_free(&network->gains);
    network->gains = *merged;
    *merged = (sk_gains){0};
    return SK_OK;
}

sk_status sk_network_set_gains(sk_network *network, const uint32_t *edges, const float *gains, size_t count,
                               sk_error *error) {
    if (count == 0)
        return SK_OK;
    SK_TRY(sk_check_values("gains", SK_F32, gains, gains ? count : 0, SK_MAX_MAGNITUDE, error));
    uint32_t *sorted_edges = malloc(count * sizeof *edges);
    float *sorted_gains = malloc(count * sizeof *gains);
    sk_gains merged = {0};
    sk_status status = sorted_edges && sorted_gains
                           ? sk_gains_sort(network, edges, gains, count, sorted_edges, sorted_gains, error)
                           : sk_fail_host_memory(error, "gains");
    if (status == SK_OK)
        status =
            sk_gains_merge(network, sorted_edges, gains ? sorted_gains : NULL, count, NULL, &merged, error);
    if (status == SK_OK)
        status = sk_gains_adopt(network, &merged, error);
    sk_gains_free(&merged);
    free(sorted_gains);
    free(sorted_edges);
    return status;
}

const uint32_t *sk_network_gain_edges(const sk_network *network, size_t *count) {
    *count = network->gains.count;
    return network->gains.edges;
}

sk_status sk_network_read_gains(sk_network *network, float *gains, sk_error *error) {
    return sk_buffer_read(&network->gains.values, gains, error);
}
