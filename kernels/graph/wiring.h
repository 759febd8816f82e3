/* Wirings: making, checking and editing them, and choosing their edges. */
#ifndef SPIKED_KERNELS_GRAPH_WIRING_H
#define SPIKED_KERNELS_GRAPH_WIRING_H

#include "kernels/base/values.h"

SK_BEGIN_C

/* Compressed sparse rows by source, in host memory. */
typedef struct {
    uint32_t neurons;
    uint32_t edges;
    uint32_t *indptr;
    uint32_t *targets;
    int16_t *weights;
} sk_wiring;

/* All of these block. Those that make a wiring allocate its arrays with malloc. `cancel` may be NULL. */
sk_status sk_wiring_check(const sk_wiring *wiring, sk_error *error);
sk_status sk_wiring_generate(uint64_t neurons, uint64_t edges, uint64_t seed, const sk_cancel *cancel,
                             sk_wiring *wiring, sk_error *error);
void sk_wiring_free(sk_wiring *wiring);

typedef struct {
    const uint32_t *sources, *targets;
    size_t source_count, target_count;
} sk_pathway;

typedef struct {
    const uint32_t *edges; /* NULL to choose by pathway */
    size_t edge_count;
    sk_pathway pathway;
    double scale;
} sk_edge_edit;

/* docs/models.md says how weights are rounded, and when that makes it refuse an edit. */
sk_status sk_wiring_derive(const sk_wiring *parent, const sk_edge_edit *edits, size_t edit_count,
                           const sk_cancel *cancel, sk_wiring *wiring, sk_error *error);

/* The `limit` excitatory edges of greatest weight, ascending by index, in an array from malloc. */
sk_status sk_wiring_strongest(const sk_wiring *wiring, const sk_pathway *pathway, uint64_t limit,
                              uint32_t **edges, size_t *count, sk_error *error);

/* For the functions above. The arrays are not filled in. */
sk_status sk_wiring_check_size(uint64_t neurons, uint64_t edges, sk_error *error);
sk_status sk_wiring_allocate(uint32_t neurons, uint32_t edges, sk_wiring *wiring, sk_error *error);

SK_END_C

#endif
