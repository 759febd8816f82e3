/* A network's inputs as the steppers read them. Consecutive inputs are compiled into a table, which has a row
 * for each neuron that they name. Most networks have one table, but a large input gets its own, so that
 * changing another leaves it alone. Taking the tables in turn takes the inputs in their order. */
#ifndef SPIKED_KERNELS_MODEL_INPUT_VIEW_H
#define SPIKED_KERNELS_MODEL_INPUT_VIEW_H

#include "kernels/math/portable.h"

#define SK_INPUT_OFF UINT32_MAX

/* One input, without its neurons and values. */
typedef struct {
    uint64_t origin;
    uint32_t first_value; /* in its table */
    uint32_t frames, frame_values, frame_steps;
    uint32_t period, on_steps;
    uint8_t kind; /* sk_input_kind */
    bool muted, waives_refractory;
} sk_input_header;

/* One mention of a neuron by an input, which is counted from the table's first. */
typedef struct __attribute__((aligned(8))) {
    uint32_t input, column;
} sk_term;

typedef struct {
    uint32_t first_input, row_count, event_count;
    const sk_rank_word *index;  /* neuron to row */
    const uint32_t *neurons;    /* row to neuron, ascending */
    const uint32_t *term_start; /* row_count + 1 */
    const sk_term *terms;       /* of a row: in the inputs' order */
    const double *values;

    /* Events are sorted by step, and then in the inputs' order. For a GPU they are first divided among the
     * rows, by `event_start`. For a CPU they take no rows, and `event_neurons` says where each goes. */
    const uint64_t *event_steps;
    const double *event_amounts;
    const uint32_t *event_start, *event_neurons;
} sk_input_table;

typedef struct {
    uint32_t count, table_count;
    const sk_input_header *headers;
    const sk_input_table *tables;
    sk_input_table first_table; /* a copy, which spares a kernel a load */

    /* The rows of all tables together. For a model that combines its inputs (see sk_model.combine), tables
     * that hold only events are left out, and each row has its neuron and the model's record. */
    uint32_t row_count;
    const sk_rank_word *index;
    const uint32_t *neurons;
    const void *combined;
} sk_inputs;

/* Where the input's values for this step begin; a term's value is `column` further on. */
SK_INLINE uint32_t sk_input_values_at(const sk_input_header *input, uint64_t step) {
    if (input->muted)
        return SK_INPUT_OFF;
    if (step < input->origin)
        return input->period ? SK_INPUT_OFF : input->first_value;
    uint64_t age = step - input->origin;
    if (input->period && age % input->period >= input->on_steps)
        return SK_INPUT_OFF;
    if (input->frames == 1)
        return input->first_value;
    return input->first_value + (uint32_t)(age / input->frame_steps % input->frames) * input->frame_values;
}

#define SK_NO_ROW UINT32_MAX

SK_INLINE uint32_t sk_row_in_word(sk_rank_word word, uint32_t neuron) {
    return sk_rank_has(word, neuron) ? sk_rank_of(word, neuron) : SK_NO_ROW;
}

SK_INLINE uint32_t sk_row_of(const sk_rank_word *index, uint32_t neuron) {
    return sk_row_in_word(index[neuron / 32], neuron);
}

/* The first of events [low, high) at `step` or later, or else `high`. */
SK_INLINE uint32_t sk_first_event(const sk_input_table *table, uint32_t low, uint32_t high, uint64_t step) {
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (table->event_steps[middle] < step)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

#endif
