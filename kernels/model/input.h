/* An input as its caller gives it. */
#ifndef SPIKED_KERNELS_MODEL_INPUT_H
#define SPIKED_KERNELS_MODEL_INPUT_H

#include "kernels/model/params.h"

SK_BEGIN_C

typedef enum { SK_DRIVE, SK_NOISE, SK_POISSON, SK_EVENTS, SK_SILENCE, SK_REFRACTORY } sk_input_kind;

/* `values` holds one value for all neurons, one each or, for a drive, whole frames of one each: amounts,
 * the size of a kick, Hz or ms. A pulse is a drive with one value and a period. Before its origin, a drive
 * shows its first frame and a pulse is off. */
typedef struct {
    sk_input_kind kind;
    bool muted; /* it keeps its place but has no effect */
    const uint32_t *neurons;
    size_t neuron_count;
    const void *values; /* need not be aligned */
    sk_type value_type; /* SK_F32 or SK_F64 */
    size_t value_count;
    uint64_t origin;           /* drive */
    uint32_t frame_steps;      /* drive; 0 means 1 */
    uint32_t period, on_steps; /* drive; always on if the period is 0 */
    uint32_t kicks;            /* noise */
    bool waives_refractory;    /* Poisson */
    const uint64_t *steps;     /* events: one for each entry of `neurons` */

    /* A network keeps what it built for an input whose identity it knows. So the kind, neurons and steps must
     * stay the same under one identity, and `revision` must change whenever the values do. An identity of 0
     * is never known. A new value_count counts as a new identity. */
    uint64_t identity, revision;
} sk_input;

/* A number that this process has not had before, for an identity or a revision. */
uint64_t sk_unique_number(void);

sk_status sk_input_check(const sk_params *params, uint32_t neurons, const sk_input *input, sk_error *error);

SK_END_C

#endif
