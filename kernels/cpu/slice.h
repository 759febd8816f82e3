/* The CPU back end's lanes; see sk_backend. */
#ifndef SPIKED_KERNELS_CPU_SLICE_H
#define SPIKED_KERNELS_CPU_SLICE_H

#include "kernels/core/lane.h"

sk_status sk_cpu_open_lane(sk_lane *lane, sk_error *error);
void sk_cpu_close_lane(sk_lane *lane);
void sk_cpu_launch(sk_lane *lane);

#endif
