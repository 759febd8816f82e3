/* A list of inputs compiled into one block of host memory, which a device can copy whole or in part. */
#ifndef SPIKED_KERNELS_CORE_PLAN_H
#define SPIKED_KERNELS_CORE_PLAN_H

#include "kernels/core/model.h"

SK_BEGIN_C

typedef struct {
    char *block;
    size_t bytes;
    sk_inputs inputs; /* points into the block */
    size_t event_count;
    size_t stale_begin, stale_end;        /* bytes changed since a device last copied them; multiples of 8 */
    uint64_t settled_from, settled_until; /* the steps that inputs.settled holds for */
} sk_plan;

/* The inputs have passed sk_input_check. */
sk_status sk_plan_build(const sk_model *model, uint32_t neurons, const sk_input *inputs, size_t count,
                        sk_plan *plan, sk_error *error);
void sk_plan_free(sk_plan *plan);
void sk_plan_update(sk_plan *plan, const sk_input *inputs, size_t count);

/* Makes inputs.settled right for `step`, and returns for how many steps it stays so; UINT64_MAX - step if for
 * ever. */
uint64_t sk_plan_settle(sk_plan *plan, const sk_model *model, const sk_constants *constants, uint64_t step);

/* The same inputs in a copy of the block. */
sk_inputs sk_plan_inputs_at(const sk_plan *plan, const void *copy);

SK_END_C

#endif
