#include "daemon/codec/conditions.h"

#include "daemon/codec/model.h"
#include "daemon/codec/outputs.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define PLACES(kind) SPIKED__V1__FIRST_VALUES__PLACES_##kind

/* One of the job's models, with all that is common to its conditions. */
struct basis {
    struct decoder decoder;
    struct setup setup;
    struct query traces;
    const char **varied;        /* the setup's */
    struct condition unchanged; /* the job's inputs */
    struct condition common;    /* those with the job's changes, once a condition has needed them */
};

/* ---- First values and gains ---- */

static bool places_decode(const struct decoder *decoder, struct arena *arena, const PB(FirstValues) *message,
                          struct indices *places) {
    struct fault *why = decoder->why;
    if (message->places_case == PLACES(INDICES))
        return indices_decode(arena, message->indices, SK_MAX_EDGES, "the indices", places, why);
    sk_field field;
    sk_error error;
    if (!engine_ok(sk_model_find_first(decoder->params, decoder->graph->wiring.neurons, message->name,
                                       &(uint32_t){0}, &field, &error),
                   &error, why) ||
        !neurons_decode(arena, decoder->graph, message->neurons, places, why) ||
        !state_check_choice(&field, *places, why))
        return false;
    uint32_t *found = arena_array(arena, places->count, sizeof *found, why);
    for (size_t k = 0; found && k < places->count; k++)
        found[k] = (uint32_t)sk_field_place(&field, places->at[k]);
    return (places->at = found) != NULL;
}

static bool first_decode(const struct decoder *decoder, struct arena *arena, const PB(FirstValues) *message,
                         sk_first_values *first) {
    struct values values;
    struct indices places = {0};
    if (!values_decode(message->values, 0, message->name, &values, decoder->why) ||
        (message->places_case && !places_decode(decoder, arena, message, &places)))
        return false;
    if (message->places_case && !places.count)
        return fail(decoder->why, FAULT_INVALID, "the first values of '%.255s' are for no place",
                    message->name);
    *first =
        (sk_first_values){message->name, values.type, values.data, values.count, places.at, places.count};
    sk_error error;
    return engine_ok(sk_first_values_check(decoder->params, decoder->graph->wiring.neurons, first, 1, &error),
                     &error, decoder->why);
}

/* Adds them to the spec's. */
static bool firsts_decode(const struct decoder *decoder, struct arena *arena,
                          PB(FirstValues) *const *messages, size_t count, sk_batch_spec *spec) {
    size_t before = spec->first_count;
    if (before + count > MAX_FIELDS)
        return fail(decoder->why, FAULT_LIMIT, "a trial has %zu first values, and the limit is %d",
                    before + count, MAX_FIELDS);
    sk_first_values *firsts = arena_array(arena, before + count, sizeof *firsts, decoder->why);
    for (size_t k = 0; firsts && k < before + count; k++) {
        if (k < before)
            firsts[k] = spec->firsts[k];
        else if (!first_decode(decoder, arena, messages[k - before], &firsts[k]))
            return false;
    }
    spec->firsts = firsts;
    spec->first_count = before + count;
    return firsts != NULL;
}

static bool first_gains_decode(const struct decoder *decoder, struct arena *arena, const PB(Gains) *message,
                               sk_batch_spec *spec) {
    const struct change *gains = message ? change_give(arena, gains_decode(decoder, message)) : NULL;
    if (gains) {
        spec->gain_edges = gains->gains.edges.at;
        spec->gains = gains->gains.values;
        spec->gain_count = gains->gains.values ? gains->gains.edges.count : 0;
    }
    return gains || !message;
}

/* ---- Inputs ---- */

/* The common inputs, and then these. */
static bool inputs_decode(const struct decoder *decoder, struct arena *arena, struct condition common,
                          PB(Input) *const *own, size_t own_count, struct condition *condition) {
    struct fault *why = decoder->why;
    size_t count = common.input_count + own_count, entries = 0, values = 0;
    if (count > SK_MAX_INPUTS)
        return fail(why, FAULT_LIMIT, "a trial has %zu inputs, and the limit is %d", count, SK_MAX_INPUTS);
    sk_input *inputs = arena_array(arena, count, sizeof *inputs, why);
    bool adds_rates = false;
    for (size_t i = 0; inputs && i < count; i++) {
        struct definition definition;
        bool is_own = i >= common.input_count;
        if (is_own && !definition_decode(decoder, arena, false, own[i - common.input_count], &definition))
            return false;
        inputs[i] = is_own ? definition.input : common.inputs[i];
        adds_rates |= is_own && inputs[i].kind == SK_POISSON;
        if (!input_totals_check(entries += inputs[i].neuron_count, values += inputs[i].value_count, why))
            return false;
    }
    condition->inputs = inputs;
    condition->input_count = count;
    struct input_rules rules = decoder_rules(decoder);
    return inputs && (!adds_rates || poisson_rates_check(inputs, count, &rules, why));
}

static bool add_change(const struct decoder *decoder, const PB(InputChange) *message,
                       struct changes *changes) {
    return (changes->at[changes->count] = timed_decode(decoder, message)) && ++changes->count;
}

static bool add_definitions(const struct decoder *decoder, PB(Input) *const *inputs, size_t count,
                            struct changes *changes) {
    for (size_t i = 0; i < count; i++) {
        for (size_t k = 0; k < changes->count; k++)
            if (strcmp(changes->at[k]->name, inputs[i]->name) == 0)
                return fail(decoder->why, FAULT_INVALID,
                            "two inputs are named '%s', and a trial with changes needs to tell them apart",
                            inputs[i]->name);
        PB(InputChange) message = SPIKED__V1__INPUT_CHANGE__INIT;
        message.change_case = PB_ENUM(INPUT_CHANGE__CHANGE_DEFINE);
        message.define = inputs[i];
        if (!add_change(decoder, &message, changes))
            return false;
    }
    return true;
}

/* A change belongs to one schedule, so the job's are decoded again for each. */
static bool schedule_decode(const struct decoder *decoder, struct arena *arena, const PB(StartJob) *job,
                            const PB(Condition) *own, struct condition *condition) {
    if (job->n_inputs + own->n_inputs > SK_MAX_INPUTS)
        return fail(decoder->why, FAULT_LIMIT, "a trial has %zu inputs, and the limit is %d",
                    job->n_inputs + own->n_inputs, SK_MAX_INPUTS);
    struct changes *changes =
        changes_new(arena, job->n_inputs + own->n_inputs + job->n_changes + own->n_changes, decoder->why);
    bool sound = changes && add_definitions(decoder, job->inputs, job->n_inputs, changes) &&
                 add_definitions(decoder, own->inputs, own->n_inputs, changes);
    for (size_t i = 0; sound && i < job->n_changes + own->n_changes; i++)
        sound = add_change(decoder, i < job->n_changes ? job->changes[i] : own->changes[i - job->n_changes],
                           changes);
    struct input_rules rules = decoder_rules(decoder);
    return sound && condition_schedule(arena, changes, job->steps, &rules, condition, decoder->why);
}

/* ---- Models ---- */

static bool traces_decode(struct basis *basis, struct arena *arena, const PB(StartJob) *job) {
    PB(OutputQuery) outputs = SPIKED__V1__OUTPUT_QUERY__INIT;
    outputs.traces = job->traces;
    struct query *query = &basis->traces;
    if (!query_decode(&basis->decoder, arena, &outputs, query))
        return false;
    uint64_t samples = query->traces ? sk_ceil_div(job->steps, query->every) : 0;
    if (samples * query->probes.count > MAX_TRIAL_VALUES)
        return fail(basis->decoder.why, FAULT_LIMIT,
                    "a trial's traces would have %" PRIu64
                    " samples of %zu neurons, and the limit is %u values",
                    samples, query->probes.count, MAX_TRIAL_VALUES);
    sk_batch_spec *spec = &basis->setup.spec;
    spec->probes = query->probes.at;
    spec->probe_count = (uint32_t)query->probes.count;
    spec->probe_every = query->every;
    spec->traced = query->traced;
    return true;
}

static bool other_model_decode(const struct decoder *decoder, struct arena *arena, const PB(StartJob) *job,
                               size_t number, sk_batch_spec *spec) {
    const struct model *model =
        model_decode(arena, decoder->graph, job->other_models[number - 1], job->baseline, decoder->why);
    if (!model)
        return false;
    if (sk_params_dt_ms(&model->params) != sk_params_dt_ms(decoder->params))
        return fail(decoder->why, FAULT_INVALID, "its dt_ms is %g, but the job's is %g",
                    sk_params_dt_ms(&model->params), sk_params_dt_ms(decoder->params));
    spec->params = model->params;
    spec->firsts = model->firsts;
    spec->first_count = model->first_count;
    return true;
}

static bool basis_decode(const struct decoder *decoder, struct trials *trials, const PB(StartJob) *job,
                         size_t number, struct basis *basis) {
    struct arena *arena = trials->arena;
    sk_batch_spec *spec = &basis->setup.spec;
    *basis = (struct basis){.decoder = *decoder, .setup = {trials->spec, &basis->traces}};
    basis->decoder.params = &spec->params;
    return (!number || other_model_decode(decoder, arena, job, number, spec)) &&
           firsts_decode(&basis->decoder, arena, job->first_values, job->n_first_values, spec) &&
           first_gains_decode(&basis->decoder, arena, job->gains, spec) && traces_decode(basis, arena, job) &&
           inputs_decode(&basis->decoder, arena, (struct condition){0}, job->inputs, job->n_inputs,
                         &basis->unchanged);
}

/* ---- Conditions ---- */

static bool condition_inputs_decode(struct basis *basis, struct arena *arena, const PB(StartJob) *job,
                                    const PB(Condition) *own, struct condition *condition) {
    bool is_common = !own->n_inputs && !own->n_changes;
    if (is_common && basis->common.inputs) {
        *condition = basis->common;
        return true;
    }
    *condition = (struct condition){0};
    bool sound =
        job->n_changes || own->n_changes
            ? schedule_decode(&basis->decoder, arena, job, own, condition)
            : inputs_decode(&basis->decoder, arena, basis->unchanged, own->inputs, own->n_inputs, condition);
    if (is_common)
        basis->common = *condition;
    return sound;
}

/* The packed form of all but its inputs. NULL if there is no memory for it. */
static uint8_t *pack_setup(const PB(Condition) *whole, size_t *bytes) {
    PB(Condition) part = *whole;
    part.n_inputs = part.n_changes = 0;
    uint8_t *packed = malloc((*bytes = protobuf_c_message_get_packed_size(&part.base)) + 1);
    if (packed)
        protobuf_c_message_pack(&part.base, packed);
    return packed;
}

static bool have_same_setup(const PB(Condition) *one, const PB(Condition) *other) {
    size_t bytes, other_bytes;
    uint8_t *packed = pack_setup(one, &bytes), *other_packed = pack_setup(other, &other_bytes);
    bool same = packed && other_packed && bytes == other_bytes && memcmp(packed, other_packed, bytes) == 0;
    free(packed);
    free(other_packed);
    return same;
}

static bool feeds_wiring(const struct decoder *decoder, const PB(Condition) *own) {
    for (size_t k = 0; k < own->n_first_values; k++) {
        sk_field field;
        if (sk_model_find_first(decoder->params, decoder->graph->wiring.neurons, own->first_values[k]->name,
                                &(uint32_t){0}, &field, &(sk_error){0}) == SK_OK &&
            field.feeds_wiring)
            return true;
    }
    return false;
}

static bool note_varied(struct basis *basis, struct arena *arena, const char *name) {
    sk_batch_spec *spec = &basis->setup.spec;
    for (size_t k = 0; k < spec->varied_count; k++)
        if (strcmp(basis->varied[k], name) == 0)
            return true;
    if (spec->varied_count == MAX_FIELDS)
        return fail(basis->decoder.why, FAULT_LIMIT,
                    "the conditions give first values to more than %d fields, which is the limit",
                    MAX_FIELDS);
    if (!(spec->varied_count & (spec->varied_count - 1))) { /* it is full at each power of two */
        const char **grown =
            (const char **)arena_array(arena, 2 * spec->varied_count + 1, sizeof *grown, basis->decoder.why);
        if (!grown)
            return false;
        for (size_t k = 0; k < spec->varied_count; k++)
            grown[k] = basis->varied[k];
        spec->varied = basis->varied = grown;
    }
    basis->varied[spec->varied_count++] = name;
    return true;
}

/* Its trials bring their first values to the batch that the model's other conditions use. */
static bool trial_firsts_decode(struct basis *basis, struct arena *arena, const PB(Condition) *own,
                                struct condition *condition) {
    sk_batch_spec all = basis->setup.spec;
    condition->setup = &basis->setup;
    if (!own->n_first_values)
        return true;
    if (!firsts_decode(&basis->decoder, arena, own->first_values, own->n_first_values, &all))
        return false;
    condition->firsts = all.firsts + basis->setup.spec.first_count;
    for (; condition->first_count < own->n_first_values; condition->first_count++)
        if (!note_varied(basis, arena, condition->firsts[condition->first_count].name))
            return false;
    return true;
}

static bool setup_decode(struct basis *basis, struct arena *arena, const PB(Condition) *own,
                         struct condition *condition) {
    struct setup *setup = arena_copy(arena, &basis->setup, 1, sizeof *setup, basis->decoder.why);
    if (!(condition->setup = setup))
        return false;
    setup->spec.expected_trials = setup->spec.varied_count = 0;
    return firsts_decode(&basis->decoder, arena, own->first_values, own->n_first_values, &setup->spec) &&
           first_gains_decode(&basis->decoder, arena, own->gains, &setup->spec);
}

static bool condition_decode(struct basis *bases, struct trials *trials, const PB(StartJob) *job,
                             size_t number) {
    const PB(Condition) plain = SPIKED__V1__CONDITION__INIT,
                        *own = job->n_conditions ? job->conditions[number] : &plain;
    struct condition *condition = &trials->conditions[number];
    if (own->model > job->n_other_models)
        return fail(bases->decoder.why, FAULT_INVALID, "it names model %u, but the job has %zu other models",
                    own->model, job->n_other_models);
    struct basis *basis = &bases[own->model];
    if (!condition_inputs_decode(basis, trials->arena, job, own, condition))
        return false;
    if (number && (own->n_first_values || own->gains) && have_same_setup(own, job->conditions[number - 1])) {
        condition->setup = condition[-1].setup;
        condition->firsts = condition[-1].firsts;
        condition->first_count = condition[-1].first_count;
    } else if (!(own->gains || feeds_wiring(&basis->decoder, own)
                     ? setup_decode(basis, trials->arena, own, condition)
                     : trial_firsts_decode(basis, trials->arena, own, condition))) {
        return false;
    }
    ((struct setup *)condition->setup)->spec.expected_trials += trials->repeats;
    return true;
}

/* About how many values are gone through in decoding what is common to all conditions. */
static uint64_t common_entries(const struct graph *graph, const PB(StartJob) *job) {
    PB(StartJob) common = *job;
    common.model = NULL;
    common.seeds = NULL;
    common.readout = NULL;
    common.n_conditions = common.n_other_models = 0;
    uint64_t entries = protobuf_c_message_get_packed_size(&common.base) / sizeof(uint32_t);
    for (size_t i = 0; i < job->n_inputs; i++)
        entries += neurons_count(graph, job->inputs[i]->neurons);
    for (size_t i = 0; i < job->n_changes; i++)
        if (job->changes[i]->change_case == PB_ENUM(INPUT_CHANGE__CHANGE_DEFINE))
            entries += neurons_count(graph, job->changes[i]->define->neurons);
    return entries;
}

/* A short request can ask for its common parts to be repeated many times. */
static bool check_size(const struct graph *graph, const PB(StartJob) *job, struct fault *why) {
    if (job->n_other_models > MAX_JOB_MODELS)
        return fail(why, FAULT_LIMIT, "a job has %zu other models, and the limit is %u", job->n_other_models,
                    MAX_JOB_MODELS);
    uint64_t repeats = job->n_other_models, changes = (1 + repeats) * job->n_changes;
    for (size_t i = 0; i < job->n_conditions; i++) {
        const PB(Condition) *own = job->conditions[i];
        if (!own->n_changes && !(own->n_inputs && job->n_changes))
            continue;
        repeats++;
        changes += job->n_inputs + own->n_inputs + job->n_changes + own->n_changes;
    }
    if (changes > MAX_JOB_CHANGES)
        return fail(why, FAULT_LIMIT,
                    "the job's conditions have %" PRIu64 " changes in all, and the limit is %u", changes,
                    MAX_JOB_CHANGES);
    return !repeats || common_entries(graph, job) <= MAX_JOB_VISITS / repeats ||
           fail(why, FAULT_LIMIT,
                "the job's common inputs are too large to check again for each of %" PRIu64
                " models and conditions with changes: run them as several jobs",
                repeats);
}

bool conditions_decode(const struct decoder *decoder, struct trials *trials, const PB(StartJob) *message) {
    struct fault *why = decoder->why;
    size_t count = MAX(message->n_conditions, 1);
    struct basis *bases = check_size(decoder->graph, message, why)
                              ? arena_array(trials->arena, 1 + message->n_other_models, sizeof *bases, why)
                              : NULL;
    if (!bases || !(trials->conditions = arena_array(trials->arena, count, sizeof *trials->conditions, why)))
        return false;
    for (size_t i = 0; i <= message->n_other_models; i++)
        if (!basis_decode(decoder, trials, message, i, &bases[i]))
            return i && fail_within(why, "model %zu", i);
    for (size_t i = 0; i < count; i++)
        if (!condition_decode(bases, trials, message, i))
            return message->n_conditions && fail_within(why, "condition %zu", i);
    return true;
}
