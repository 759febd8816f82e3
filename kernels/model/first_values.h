/* The first values that a network was given in place of its model's. It keeps them for its resets. */
#ifndef SPIKED_KERNELS_MODEL_FIRST_VALUES_H
#define SPIKED_KERNELS_MODEL_FIRST_VALUES_H

#include "kernels/base/backend.h"
#include "kernels/model/params.h"

SK_BEGIN_C

typedef struct {
    struct sk_kept_first *at;
    size_t count;
} sk_firsts;

/* Whether their count and places suit a field of this size. */
sk_status sk_first_values_fit(const sk_first_values *given, size_t size, sk_error *error);

/* Checks them, and adds copies to those that are kept. Free them even if it fails. */
sk_status sk_firsts_keep(sk_firsts *kept, const sk_params *params, uint32_t neurons,
                         const sk_first_values *firsts, size_t count, sk_error *error);
void sk_firsts_drop(sk_firsts *kept, size_t from);
void sk_firsts_free(sk_firsts *kept);

/* Sets the flag of each field that those from `from` on are for. */
void sk_firsts_flag_fields(const sk_firsts *kept, size_t from, bool *flags);

/* Whether they leave none of the model's own values in this field. */
bool sk_firsts_cover(const sk_firsts *kept, uint32_t field);

/* Writes those of this field into its buffer. */
sk_status sk_firsts_apply(const sk_firsts *kept, uint32_t field, sk_buffer *buffer, sk_error *error);

SK_END_C

#endif
