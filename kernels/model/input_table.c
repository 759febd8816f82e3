#include "kernels/model/input_table.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/base/carve.h"

#define DIGIT_BITS 11

typedef struct {
    uint64_t step;
    uint32_t input, entry;
} event;

static size_t terms_of(const sk_input *input) {
    return input->kind == SK_EVENTS || input->kind == SK_NOISE ? 0 : input->neuron_count;
}

static size_t events_of(const sk_input *input) {
    return input->kind == SK_EVENTS && !input->muted ? input->neuron_count : 0;
}

sk_input_totals sk_input_add_up(const sk_input *inputs, size_t count) {
    sk_input_totals totals = {0};
    for (size_t i = 0; i < count; i++) {
        totals.terms += terms_of(&inputs[i]);
        totals.events += events_of(&inputs[i]);
        totals.values += inputs[i].kind == SK_EVENTS ? 0 : inputs[i].value_count;
    }
    return totals;
}

static size_t lay_out(sk_input_table *view, sk_input_totals totals, uint32_t neurons, bool events_by_row,
                      char *block) {
    size_t rows = view->row_count;
    sk_carver carver = {.block = block, .alignment = 8};
    view->index = sk_carve(&carver, (neurons / 32 + 1) * sizeof(sk_rank_word));
    view->neurons = sk_carve(&carver, rows * sizeof(uint32_t));
    view->term_start = sk_carve(&carver, (rows + 2) * sizeof(uint32_t));
    view->terms = sk_carve(&carver, totals.terms * sizeof(sk_term));
    view->values = sk_carve(&carver, totals.values * sizeof(double));
    view->event_steps = sk_carve(&carver, totals.events * sizeof(uint64_t));
    view->event_amounts = sk_carve(&carver, totals.events * sizeof(double));
    view->event_start = sk_carve_if(&carver, events_by_row, (rows + 2) * sizeof(uint32_t));
    view->event_neurons = sk_carve_if(&carver, !events_by_row, totals.events * sizeof(uint32_t));
    return carver.used;
}

sk_input_table sk_table_on_device(const sk_compiled_table *table, uint32_t neurons) {
    sk_input_table view = table->view;
    lay_out(&view, table->totals, neurons, view.event_start != NULL, table->copy.data);
    return view;
}

/* Leaves row r's start in start[r + 1], which placing its entries then moves on to the start of row r + 1. */
static uint32_t *count_entries(const sk_compiled_table *table, const uint32_t *starts, const sk_input *inputs,
                               size_t (*entries_of)(const sk_input *)) {
    uint32_t *start = (uint32_t *)starts;
    for (const sk_input *input = inputs; input < inputs + table->input_count; input++)
        for (size_t k = 0, count = entries_of(input); k < count; k++)
            start[sk_row_of(table->view.index, input->neurons[k]) + 2]++;
    for (uint32_t row = 0; row < table->view.row_count; row++)
        start[row + 2] += start[row + 1];
    return start + 1;
}

static void place_terms(const sk_compiled_table *table, const sk_input *inputs) {
    const sk_input_table *view = &table->view;
    uint32_t *next = count_entries(table, view->term_start, inputs, terms_of);
    double *values = (double *)view->values;
    for (uint32_t i = 0; i < table->input_count; i++) {
        const sk_input *input = &inputs[i];
        for (uint32_t k = 0, count = (uint32_t)terms_of(input); k < count; k++)
            ((sk_term *)view->terms)[next[sk_row_of(view->index, input->neurons[k])]++] =
                (sk_term){i, input->value_count > 1 ? k : 0};
        size_t count = sk_input_add_up(input, 1).values;
        sk_widen(input->value_type, input->values, count, values);
        values += count;
    }
}

/* A stable radix sort, which skips the digits in which no steps differ. Returns the array with the result. */
static event *sort_by_step(event *events, event *spare, size_t count) {
    uint64_t differing = 0;
    for (size_t k = 0; k < count; k++)
        differing |= events[k].step ^ events[0].step;
    const uint64_t mask = (1U << DIGIT_BITS) - 1;
    for (unsigned shift = 0; shift < 64 && differing >> shift; shift += DIGIT_BITS) {
        uint32_t start[(1U << DIGIT_BITS) + 1] = {0};
        for (size_t k = 0; k < count; k++)
            start[(events[k].step >> shift & mask) + 1]++;
        for (size_t digit = 0; digit < mask; digit++)
            start[digit + 1] += start[digit];
        for (size_t k = 0; k < count; k++)
            spare[start[events[k].step >> shift & mask]++] = events[k];
        event *sorted = spare;
        spare = events;
        events = sorted;
    }
    return events;
}

static bool place_events(const sk_compiled_table *table, const sk_input *inputs) {
    const sk_input_table *view = &table->view;
    size_t count = 0;
    event *room = malloc(2 * table->totals.events * sizeof *room);
    if (!room)
        return false;
    for (uint32_t i = 0; i < table->input_count; i++)
        for (uint32_t k = 0; k < events_of(&inputs[i]); k++)
            room[count++] = (event){inputs[i].steps[k], i, k};
    const event *sorted = sort_by_step(room, room + count, count);
    uint32_t *next = view->event_start ? count_entries(table, view->event_start, inputs, events_of) : NULL;
    for (size_t k = 0; k < count; k++) {
        const sk_input *input = &inputs[sorted[k].input];
        uint32_t neuron = input->neurons[sorted[k].entry];
        size_t place = next ? next[sk_row_of(view->index, neuron)]++ : k;
        ((uint64_t *)view->event_steps)[place] = sorted[k].step;
        ((double *)view->event_amounts)[place] =
            sk_value_at(input->value_type, input->values, input->value_count > 1 ? sorted[k].entry : 0);
        if (!next)
            ((uint32_t *)view->event_neurons)[place] = neuron;
    }
    free(room);
    return true;
}

bool sk_table_compile(const sk_input *inputs, uint32_t count, uint32_t neurons, bool events_by_row,
                      sk_compiled_table *table) {
    *table = (sk_compiled_table){.input_count = count, .totals = sk_input_add_up(inputs, count)};
    sk_input_table *view = &table->view;
    size_t words = neurons / 32 + 1;
    sk_rank_word *index = calloc(words, sizeof *index);
    if (!index)
        return false;
    for (const sk_input *input = inputs; input < inputs + count; input++)
        for (size_t k = terms_of(input) + (events_by_row ? events_of(input) : 0); k-- > 0;)
            index[input->neurons[k] / 32].bits |= 1U << input->neurons[k] % 32;
    view->row_count = sk_rank_words(index, words);
    view->event_count = (uint32_t)table->totals.events;
    table->bytes = lay_out(view, table->totals, neurons, events_by_row, NULL);
    if ((table->block = calloc(1, table->bytes))) {
        lay_out(view, table->totals, neurons, events_by_row, table->block);
        memcpy(table->block, index, words * sizeof *index);
        sk_rank_list(index, words, (uint32_t *)view->neurons);
        place_terms(table, inputs);
    }
    free(index);
    return table->block && (!view->event_count || place_events(table, inputs));
}
