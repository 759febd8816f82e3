/* What the functions that make wirings share. */
#ifndef SPIKED_KERNELS_GRAPH_WIRING_H
#define SPIKED_KERNELS_GRAPH_WIRING_H

#include "kernels/core/error.h"

sk_status sk_wiring_check_size(uint64_t neurons, uint64_t edges, sk_error *error);

/* Its arrays are not filled in. */
sk_status sk_wiring_allocate(uint32_t neurons, uint32_t edges, sk_wiring *wiring, sk_error *error);

#endif
