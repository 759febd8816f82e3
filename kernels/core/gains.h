/* Changes to the set of edges with gains. They are built beside the old set, so a failure changes nothing. */
#ifndef SPIKED_KERNELS_CORE_GAINS_H
#define SPIKED_KERNELS_CORE_GAINS_H

#include "kernels/core/network.h"

/* The network's gains with these ascending edges added, at gain 1 if they are new. `places` gets each one's
 * place in the result. `values`, unless NULL, are their gains instead. Free `merged` even on failure. */
sk_status sk_gains_merge(sk_network *network, const uint32_t *edges, const float *values, size_t count,
                         uint32_t *places, sk_gains *merged, sk_error *error);

/* Checks that the edges exist and are distinct, and sorts them. `values` may be NULL; otherwise
 * `sorted_values` gets them in the same order. */
sk_status sk_gains_sort(const sk_network *network, const uint32_t *edges, const float *values, size_t count,
                        uint32_t *sorted_edges, float *sorted_values, sk_error *error);

/* Replaces the network's gains with `merged`, and leaves that empty. */
sk_status sk_gains_adopt(sk_network *network, sk_gains *merged, sk_error *error);

#endif
