/* A network's inputs as the steppers read them: one row for each neuron that any input names. */
#ifndef SPIKED_KERNELS_MODEL_INPUTS_H
#define SPIKED_KERNELS_MODEL_INPUTS_H

#include "kernels/model/portable.h"

#define SK_SOURCE_OFF UINT32_MAX

/* One input, without its neurons. */
typedef struct {
    uint64_t origin;
    uint32_t first_value;
    uint32_t frames, frame_values, frame_steps;
    uint32_t period, on_steps;
    uint32_t kicks;
    uint8_t kind; /* sk_input_kind */
    bool muted, waives_refractory;
} sk_source;

/* One mention of a neuron by an input. */
typedef struct __attribute__((aligned(8))) {
    uint32_t source, column;
} sk_term;

typedef struct {
    uint32_t source_count, row_count;
    const sk_rank_word *index;   /* neuron to row */
    const uint32_t *neurons;     /* row to neuron, ascending */
    const uint32_t *term_start;  /* row_count + 1 */
    const uint32_t *event_start; /* row_count + 1 */
    const sk_term *terms;        /* of a row: in the inputs' order */
    const uint64_t *event_steps; /* of a row: ascending, then in the inputs' order */
    const double *event_amounts;
    const sk_source *sources;
    const double *values;
    const void *settled; /* row_count of the model's own records; see sk_model.settle */
} sk_inputs;

/* Where the source's values for this step begin; a term's value is `column` further on. */
SK_INLINE uint32_t sk_source_values_at(const sk_source *source, uint64_t step) {
    if (source->muted)
        return SK_SOURCE_OFF;
    if (step < source->origin)
        return source->period ? SK_SOURCE_OFF : source->first_value;
    uint64_t age = step - source->origin;
    if (source->period && age % source->period >= source->on_steps)
        return SK_SOURCE_OFF;
    if (source->frames == 1)
        return source->first_value;
    return source->first_value +
           (uint32_t)(age / source->frame_steps % source->frames) * source->frame_values;
}

/* The row's first event at `step` or later; event_start[row + 1] if it has none. */
SK_INLINE uint32_t sk_first_event(const sk_inputs *inputs, uint32_t row, uint64_t step) {
    uint32_t low = inputs->event_start[row], high = inputs->event_start[row + 1];
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (inputs->event_steps[middle] < step)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

#endif
