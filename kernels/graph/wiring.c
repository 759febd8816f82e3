/* What makes a wiring valid. One from sk_wiring_allocate owns its arrays until sk_wiring_free. */
#include "kernels/graph/wiring.h"

#include <inttypes.h>
#include <stdlib.h>

sk_status sk_wiring_check_size(uint64_t neurons, uint64_t edges, sk_error *error) {
    if (neurons == 0)
        return sk_fail(error, SK_INVALID, "a graph needs at least one neuron");
    if (neurons > SK_MAX_NEURONS)
        return sk_fail(error, SK_LIMIT, "%" PRIu64 " neurons pass the limit of %u", neurons, SK_MAX_NEURONS);
    if (edges > SK_MAX_EDGES)
        return sk_fail(error, SK_LIMIT, "%" PRIu64 " edges pass the limit of %u", edges, SK_MAX_EDGES);
    return SK_OK;
}

sk_status sk_wiring_check(const sk_wiring *wiring, sk_error *error) {
    uint32_t neurons = wiring->neurons;
    const uint32_t *indptr = wiring->indptr;
    SK_TRY(sk_wiring_check_size(neurons, wiring->edges, error));
    if (indptr[0] != 0)
        return sk_fail(error, SK_INVALID, "indptr[0] is %u, but must be 0", indptr[0]);
    for (uint32_t row = 0; row < neurons; row++)
        if (indptr[row + 1] < indptr[row])
            return sk_fail(error, SK_INVALID, "indptr decreases: indptr[%u] is %u, after %u", row + 1,
                           indptr[row + 1], indptr[row]);
    if (indptr[neurons] != wiring->edges)
        return sk_fail(error, SK_INVALID, "indptr ends at %u, but there are %u edges", indptr[neurons],
                       wiring->edges);
    for (uint32_t edge = 0; edge < wiring->edges; edge++)
        if (wiring->targets[edge] >= neurons)
            return sk_fail(error, SK_INVALID,
                           "targets[%u] is %u, which is out of range: the graph has %u neurons", edge,
                           wiring->targets[edge], neurons);
    return SK_OK;
}

sk_status sk_wiring_allocate(uint32_t neurons, uint32_t edges, sk_wiring *wiring, sk_error *error) {
    *wiring = (sk_wiring){
        .neurons = neurons,
        .edges = edges,
        .indptr = malloc(((size_t)neurons + 1) * sizeof *wiring->indptr),
        .targets = malloc(((size_t)edges + 1) * sizeof *wiring->targets),
        .weights = malloc(((size_t)edges + 1) * sizeof *wiring->weights),
    };
    if (wiring->indptr && wiring->targets && wiring->weights)
        return SK_OK;
    sk_wiring_free(wiring);
    return sk_fail_host_memory(error, "a graph");
}

void sk_wiring_free(sk_wiring *wiring) {
    free(wiring->indptr);
    free(wiring->targets);
    free(wiring->weights);
    *wiring = (sk_wiring){0};
}
