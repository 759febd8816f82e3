#include "daemon/objects/change.h"

#include <inttypes.h>
#include <math.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

struct change *change_new(enum change_kind kind, const char *name, size_t more_bytes, sk_account *payer,
                          struct fault *why) {
    size_t unit = alignof(max_align_t), name_bytes = name ? strlen(name) + 1 : 0;
    struct arena *arena = arena_sized(payer, roundup(sizeof(struct change), unit) +
                                                 roundup(name_bytes, unit) + roundup(more_bytes, unit));
    struct change *change = arena_record(arena, sizeof *change);
    change->arena = arena;
    change->kind = kind;
    change->name = name ? arena_text(arena, name) : NULL;
    change->step = NEVER;
    if (arena_charge_all(arena, payer, why))
        return change;
    arena_release(arena);
    return NULL;
}

struct change *change_retain(struct change *change) {
    if (change)
        arena_retain(change->arena);
    return change;
}

void change_release(struct change *change) {
    if (change)
        arena_release(change->arena);
}

struct change *change_give(struct arena *arena, struct change *change) {
    if (change)
        arena_keep(arena, change->arena);
    change_release(change);
    return change;
}

static void release_all(void *context) {
    const struct changes *changes = context;
    for (size_t i = 0; i < changes->count; i++)
        change_release(changes->at[i]);
}

struct changes *changes_new(struct arena *arena, size_t capacity, struct fault *why) {
    struct changes *changes = arena_record(arena, sizeof *changes);
    if (!(changes->at = arena_array(arena, capacity, sizeof *changes->at, why)))
        return NULL;
    arena_defer(arena, release_all, changes);
    return changes;
}

struct changes *changes_of(struct arena *arena, struct change *change) {
    struct changes *changes = arena_record(arena, sizeof *changes);
    *changes = (struct changes){arena_record(arena, sizeof *changes->at), 1};
    return (*changes->at = change_give(arena, change)) ? changes : NULL;
}

/* ---- Inputs' values ---- */

const char *input_kind_name(enum input_kind kind) {
    static const char *const names[] = {"drive",   "pulse",  "vision",  "noise",
                                        "poisson", "events", "silence", "refractory"};
    return names[kind];
}

static double peak_rate(const sk_input *input) {
    double peak = 0;
    for (size_t i = 0; input->kind == SK_POISSON && i < input->value_count; i++)
        peak = MAX(peak, sk_value_at(input->value_type, input->values, i));
    return peak;
}

static bool count_mentions(struct definition *definition, uint32_t neurons, struct fault *why) {
    const sk_input *input = &definition->input;
    size_t ascending = 1;
    while (ascending < input->neuron_count && input->neurons[ascending - 1] < input->neurons[ascending])
        ascending++;
    definition->most_mentions = 1;
    if (ascending >= input->neuron_count)
        return true;
    uint8_t *seen = new_array(neurons / 8 + 1, 1, why);
    if (!seen)
        return false;
    memset(seen, 0, neurons / 8 + 1);
    for (size_t i = 0; i < input->neuron_count; i++) {
        uint32_t neuron = input->neurons[i];
        definition->most_mentions += seen[neuron / 8] >> neuron % 8 & 1;
        seen[neuron / 8] |= 1U << neuron % 8;
    }
    free(seen);
    return true;
}

static bool check_with(sk_input *input, struct values values, const struct input_rules *rules,
                       struct fault *why) {
    input->values = values.data;
    input->value_count = values.count;
    input->value_type = values.type;
    sk_error error;
    return engine_ok(sk_input_check(rules->params, rules->graph->wiring.neurons, input, &error), &error, why);
}

bool definition_complete(struct arena *arena, struct definition *definition, const struct input_rules *rules,
                         struct fault *why) {
    sk_input *input = &definition->input;
    const struct vision *vision = definition->vision;
    struct values values = {input->values, input->value_count, input->value_type};
    if (vision && (!vision_check(vision, input->neuron_count, why) ||
                   !vision_sample(arena, vision, vision->image, rules->stored, &values, why)))
        return false;
    if (!check_with(input, values, rules, why))
        return false;
    input->identity = sk_unique_number();
    definition->peak = peak_rate(input);
    return definition->kind != INPUT_POISSON || count_mentions(definition, rules->graph->wiring.neurons, why);
}

static bool check_update_fits(const struct update *update, enum input_kind kind, struct fault *why) {
    if (kind != INPUT_DRIVE && kind != INPUT_PULSE && kind != INPUT_VISION && kind != INPUT_POISSON)
        return fail(why, FAULT_INVALID, "an input of kind '%s' cannot be updated: define it again",
                    input_kind_name(kind));
    if (update->image ? kind != INPUT_VISION : !update->values.data)
        return fail(why, FAULT_INVALID, "the update needs %s", kind == INPUT_VISION ? "an image" : "values");
    return kind != INPUT_PULSE || update->values.count == 1 ||
           fail(why, FAULT_INVALID, "a pulse has one amount, not %zu", update->values.count);
}

bool update_complete(struct change *change, const struct definition *definition,
                     const struct input_rules *rules, struct fault *why) {
    struct update *update = &change->update;
    sk_input input = definition->input;
    if (!check_update_fits(update, definition->kind, why) ||
        (update->image && !vision_sample(change->arena, definition->vision, update->image, rules->stored,
                                         &update->values, why)) ||
        !check_with(&input, update->values, rules, why))
        return fail_within(why, "input '%s'", change->name);
    update->image = NULL;
    update->revision = sk_unique_number();
    update->peak = peak_rate(&input);
    update->kind = definition->kind;
    update->neuron_count = (uint32_t)input.neuron_count;
    return true;
}

bool events_check(const struct change *change, struct fault *why) {
    const sk_input *input = &change->definition->input;
    for (size_t i = 0; input->steps && i < input->neuron_count; i++)
        if (input->steps[i] < change->step)
            return fail(why, FAULT_LATE,
                        "input '%s' has an event at step %" PRIu64 ", but begins at step %" PRIu64,
                        change->name, input->steps[i], change->step);
    return true;
}

bool input_totals_check(size_t entries, size_t values, struct fault *why) {
    return (entries <= SK_MAX_INPUT_ENTRIES && values <= SK_MAX_INPUT_VALUES) ||
           fail(why, FAULT_LIMIT,
                "the inputs would have %zu neurons and events and %zu values, and the limits are %u and %u",
                entries, values, SK_MAX_INPUT_ENTRIES, SK_MAX_INPUT_VALUES);
}

/* With room for a rate that was rounded to F32. A description decides itself what a rate does. */
double poisson_limit_hz(const sk_params *params) {
    return params->program ? INFINITY : 1000 / sk_params_dt_ms(params) * (1 + 1e-6);
}

static bool is_live_poisson(const sk_input *input) {
    return input->kind == SK_POISSON && !input->muted;
}

static double rate_at(const sk_input *input, size_t entry) {
    return sk_value_at(input->value_type, input->values, input->value_count == 1 ? 0 : entry);
}

bool poisson_rates_check(const sk_input *inputs, size_t count, const struct input_rules *rules,
                         struct fault *why) {
    double limit = poisson_limit_hz(rules->params), total = 0;
    for (const sk_input *input = inputs; input < inputs + count; input++)
        for (size_t k = 0; is_live_poisson(input) && k < input->neuron_count && total <= limit; k++)
            total += rate_at(input, k);
    if (rules->stored || total <= limit)
        return true;
    /* From calloc, which leaves untouched pages alone. */
    double *rates = calloc(rules->graph->wiring.neurons, sizeof *rates);
    if (!rates)
        return fail(why, FAULT_NO_MEMORY, "the host has no memory left to add up the Poisson rates");
    uint32_t worst = 0;
    for (const sk_input *input = inputs; input < inputs + count; input++)
        for (size_t k = 0; is_live_poisson(input) && k < input->neuron_count; k++)
            if ((rates[input->neurons[k]] += rate_at(input, k)) > rates[worst])
                worst = input->neurons[k];
    double rate = rates[worst];
    free(rates);
    return rate <= limit || fail(why, FAULT_LIMIT,
                                 "the Poisson rates on the neuron at index %u add up to %g Hz, but it takes "
                                 "at most one event a "
                                 "step, which is %g Hz at this dt_ms: lower the rates or dt_ms",
                                 worst, rate, 1000 / sk_params_dt_ms(rules->params));
}
