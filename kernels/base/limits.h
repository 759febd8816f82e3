/* The limits of the engine. */
#ifndef SPIKED_KERNELS_BASE_LIMITS_H
#define SPIKED_KERNELS_BASE_LIMITS_H

#include <stdint.h>

#define SK_MAX_NEURONS (1U << 24)
#define SK_MAX_EDGES (1U << 30)
#define SK_MAX_INPUTS 256
#define SK_MAX_INPUT_ENTRIES (1U << 24) /* neurons and events, over all of a network's inputs */
#define SK_MAX_INPUT_VALUES (1U << 24)
#define SK_MAX_KICKS (1U << 20)
#define SK_MAX_MAGNITUDE 1e12 /* of parameters, input values, gains and weights; so no state can overflow */
#define SK_MAX_STEP (UINT64_C(1) << 62)
#define SK_MAX_PROBES 4096
#define SK_MAX_GROUP_ENTRIES (1U << 21) /* groups plus their members, in one count query */
#define SK_MAX_MEMBERS 1024             /* networks that share a slice */
#define SK_MAX_READOUTS 16
#define SK_MAX_READOUT_NEURONS (1U << 18)
#define SK_MAX_READOUT_OUTPUTS (1U << 14)

#endif
