#include "kernels/core/plan.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/core/carve.h"

typedef struct {
    size_t terms, events, values;
} totals;

typedef struct {
    uint64_t step;
    double amount;
    uint32_t order;
} event;

static bool has_terms(const sk_input *input) {
    return input->kind != SK_EVENTS && input->kind != SK_NOISE;
}

static bool has_events(const sk_input *input) {
    return input->kind == SK_EVENTS && !input->muted;
}

static sk_status add_up(const sk_input *inputs, size_t count, totals *sum, sk_error *error) {
    if (count > SK_MAX_INPUTS)
        return sk_fail(error, SK_LIMIT, "%zu inputs pass the limit of %d", count, SK_MAX_INPUTS);
    for (const sk_input *input = inputs; input < inputs + count; input++) {
        sum->terms += has_terms(input) ? input->neuron_count : 0;
        sum->events += has_events(input) ? input->neuron_count : 0;
        sum->values += input->kind == SK_EVENTS ? 0 : input->value_count;
    }
    if (sum->terms + sum->events > SK_MAX_INPUT_ENTRIES)
        return sk_fail(error, SK_LIMIT, "the inputs have %zu neurons and events, past the limit of %u",
                       sum->terms + sum->events, SK_MAX_INPUT_ENTRIES);
    if (sum->values > SK_MAX_INPUT_VALUES)
        return sk_fail(error, SK_LIMIT, "the inputs have %zu values, past the limit of %u", sum->values,
                       SK_MAX_INPUT_VALUES);
    return SK_OK;
}

static uint32_t index_rows(const sk_input *inputs, size_t count, sk_rank_word *index, size_t words) {
    for (const sk_input *input = inputs; input < inputs + count; input++)
        for (size_t k = 0; (has_terms(input) || has_events(input)) && k < input->neuron_count; k++)
            index[input->neurons[k] / 32].bits |= 1U << input->neurons[k] % 32;
    return sk_rank_words(index, words);
}

static void lay_out(sk_plan *plan, const sk_model *model, size_t words, totals sum) {
    sk_inputs *view = &plan->inputs;
    size_t rows = view->row_count;
    sk_carver carver = {.block = plan->block, .alignment = 8};
    view->index = sk_carve(&carver, words * sizeof(sk_rank_word));
    view->neurons = sk_carve(&carver, rows * sizeof(uint32_t));
    view->term_start = sk_carve(&carver, (rows + 2) * sizeof(uint32_t));
    view->event_start = sk_carve(&carver, (rows + 2) * sizeof(uint32_t));
    view->terms = sk_carve(&carver, sum.terms * sizeof(sk_term));
    view->event_steps = sk_carve(&carver, sum.events * sizeof(uint64_t));
    view->event_amounts = sk_carve(&carver, sum.events * sizeof(double));
    view->sources = sk_carve(&carver, view->source_count * sizeof(sk_source));
    view->values = sk_carve(&carver, sum.values * sizeof(double));
    view->settled = sk_carve(&carver, rows * model->settled_row_bytes);
    plan->bytes = carver.used;
}

static uint32_t row_of(const sk_inputs *view, uint32_t neuron) {
    return sk_rank_of(view->index[neuron / 32], neuron);
}

/* Leaves row r's start in start[r + 1], which placing its entries then moves on to the start of row r + 1. */
static uint32_t *count_entries(const sk_inputs *view, const uint32_t *starts, const sk_input *inputs,
                               bool (*counts)(const sk_input *)) {
    uint32_t *start = (uint32_t *)starts;
    for (const sk_input *input = inputs; input < inputs + view->source_count; input++) {
        for (size_t k = 0; counts(input) && k < input->neuron_count; k++) {
            uint32_t row = row_of(view, input->neurons[k]);
            ((uint32_t *)view->neurons)[row] = input->neurons[k];
            start[row + 2]++;
        }
    }
    for (uint32_t row = 0; row < view->row_count; row++)
        start[row + 2] += start[row + 1];
    return start + 1;
}

static void place_terms(const sk_inputs *view, const sk_input *inputs) {
    uint32_t *next = count_entries(view, view->term_start, inputs, has_terms);
    for (uint32_t source = 0; source < view->source_count; source++) {
        const sk_input *input = &inputs[source];
        for (uint32_t k = 0; has_terms(input) && k < input->neuron_count; k++)
            ((sk_term *)view->terms)[next[row_of(view, input->neurons[k])]++] =
                (sk_term){source, input->value_count > 1 ? k : 0};
    }
}

static int by_step_then_order(const void *left, const void *right) {
    const event *a = left, *b = right;
    if (a->step != b->step)
        return a->step < b->step ? -1 : 1;
    return a->order < b->order ? -1 : 1;
}

static bool place_events(const sk_inputs *view, const sk_input *inputs, size_t count) {
    event *events = malloc(count * sizeof *events);
    if (!events)
        return false;
    uint32_t *next = count_entries(view, view->event_start, inputs, has_events), order = 0;
    for (const sk_input *input = inputs; input < inputs + view->source_count; input++)
        for (size_t k = 0; has_events(input) && k < input->neuron_count; k++)
            events[next[row_of(view, input->neurons[k])]++] =
                (event){input->steps[k], input->values[input->value_count > 1 ? k : 0], order++};
    for (uint32_t row = 0; row < view->row_count; row++)
        qsort(events + view->event_start[row], next[row] - view->event_start[row], sizeof *events,
              by_step_then_order);
    for (size_t k = 0; k < count; k++) {
        ((uint64_t *)view->event_steps)[k] = events[k].step;
        ((double *)view->event_amounts)[k] = events[k].amount;
    }
    free(events);
    return true;
}

static void place_sources(const sk_inputs *view, const sk_input *inputs) {
    uint32_t first_value = 0;
    for (uint32_t i = 0; i < view->source_count; i++) {
        const sk_input *input = &inputs[i];
        sk_source source = {.first_value = first_value,
                            .frames = 1,
                            .frame_steps = 1,
                            .kicks = input->kicks,
                            .kind = (uint8_t)input->kind,
                            .waives_refractory = input->waives_refractory};
        if (input->kind == SK_DRIVE) {
            source.origin = input->origin;
            source.period = input->period;
            source.on_steps = input->on_steps;
            source.frame_values = (uint32_t)input->neuron_count;
            source.frame_steps = (uint32_t)sk_max(input->frame_steps, 1);
            source.frames = (uint32_t)sk_max(input->value_count / sk_max(input->neuron_count, 1), 1);
        }
        ((sk_source *)view->sources)[i] = source;
        first_value += input->kind == SK_EVENTS ? 0 : (uint32_t)input->value_count;
    }
}

sk_status sk_plan_build(const sk_model *model, uint32_t neurons, const sk_input *inputs, size_t count,
                        sk_plan *plan, sk_error *error) {
    static const sk_input none;
    if (!count)
        inputs = &none; /* C forbids even adding 0 to NULL */
    totals sum = {0};
    SK_TRY(add_up(inputs, count, &sum, error));
    size_t words = neurons / 32 + 1;
    sk_rank_word *index = calloc(words, sizeof *index);
    if (!index)
        return sk_fail_host_memory(error, "the inputs");
    *plan = (sk_plan){.inputs.source_count = (uint32_t)count, .event_count = sum.events};
    plan->inputs.row_count = index_rows(inputs, count, index, words);
    lay_out(plan, model, words, sum);
    plan->block = calloc(1, plan->bytes);
    if (plan->block) {
        lay_out(plan, model, words, sum);
        memcpy(plan->block, index, words * sizeof *index);
    }
    free(index);
    if (!plan->block || (sum.events && !place_events(&plan->inputs, inputs, sum.events))) {
        sk_plan_free(plan);
        return sk_fail_host_memory(error, "the inputs");
    }
    place_terms(&plan->inputs, inputs);
    place_sources(&plan->inputs, inputs);
    sk_plan_update(plan, inputs, count);
    plan->stale_begin = plan->stale_end = 0;
    return SK_OK;
}

void sk_plan_free(sk_plan *plan) {
    free(plan->block);
    *plan = (sk_plan){0};
}

static void mark_stale(sk_plan *plan, const void *part, size_t bytes) {
    size_t begin = (size_t)((const char *)part - plan->block);
    plan->stale_begin = plan->stale_end ? sk_min(plan->stale_begin, begin) : begin;
    plan->stale_end = sk_max(plan->stale_end, begin + bytes);
    plan->settled_until = 0;
}

void sk_plan_update(sk_plan *plan, const sk_input *inputs, size_t count) {
    for (size_t i = 0; i < count; i++) {
        sk_source *source = (sk_source *)&plan->inputs.sources[i];
        double *values = (double *)plan->inputs.values + source->first_value;
        size_t bytes = inputs[i].kind == SK_EVENTS ? 0 : inputs[i].value_count * sizeof *values;
        if (source->muted != inputs[i].muted) {
            source->muted = inputs[i].muted;
            mark_stale(plan, source, sizeof *source);
        }
        if (bytes && memcmp((void *)values, (const void *)inputs[i].values, bytes) != 0) {
            memcpy(values, inputs[i].values, bytes);
            mark_stale(plan, values, bytes);
        }
    }
}

/* The first step after `step` at which sk_source_values_at may differ. */
static uint64_t next_change(const sk_source *source, uint64_t step) {
    if (source->muted || (source->frames == 1 && source->period == 0))
        return UINT64_MAX;
    if (step < source->origin)
        return source->origin;
    uint64_t age = step - source->origin, wait = UINT32_MAX;
    if (source->frames > 1)
        wait = source->frame_steps - age % source->frame_steps;
    if (source->period) {
        uint64_t phase = age % source->period;
        wait = sk_min(wait, (phase < source->on_steps ? source->on_steps : source->period) - phase);
    }
    return step + wait;
}

uint64_t sk_plan_settle(sk_plan *plan, const sk_model *model, const sk_constants *constants, uint64_t step) {
    if (!model->settle)
        return UINT64_MAX - step;
    if (step < plan->settled_from || step >= plan->settled_until) {
        const sk_inputs *view = &plan->inputs;
        uint32_t values_at[SK_MAX_INPUTS];
        uint64_t until = UINT64_MAX;
        for (uint32_t i = 0; i < view->source_count; i++) {
            values_at[i] = sk_source_values_at(&view->sources[i], step);
            until = sk_min(until, next_change(&view->sources[i], step));
        }
        model->settle(constants, view, values_at, (void *)view->settled);
        plan->stale_end = 0; /* such a model's steppers read no other values */
        mark_stale(plan, view->settled, view->row_count * model->settled_row_bytes);
        plan->settled_from = step;
        plan->settled_until = until;
    }
    return plan->settled_until - step;
}

static const void *moved(const sk_plan *plan, const void *part, const void *copy) {
    return (const char *)copy + ((const char *)part - plan->block);
}

sk_inputs sk_plan_inputs_at(const sk_plan *plan, const void *copy) {
    sk_inputs view = plan->inputs;
    view.index = moved(plan, view.index, copy);
    view.neurons = moved(plan, view.neurons, copy);
    view.term_start = moved(plan, view.term_start, copy);
    view.event_start = moved(plan, view.event_start, copy);
    view.terms = moved(plan, view.terms, copy);
    view.event_steps = moved(plan, view.event_steps, copy);
    view.event_amounts = moved(plan, view.event_amounts, copy);
    view.sources = moved(plan, view.sources, copy);
    view.values = moved(plan, view.values, copy);
    view.settled = moved(plan, view.settled, copy);
    return view;
}
