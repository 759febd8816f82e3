/* Reading and writing a network's fields and gains. */
#include "daemon/objects/network.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool find_field(const struct network *network, const char *name, unsigned use, sk_field *field,
                       struct fault *why) {
    char known[400] = "";
    /* Which fields are saved depends on what has been written, so any may come back. */
    if (sk_network_find_field(network->engine, name, field) &&
        field->uses & (use == SK_SAVE ? SK_SAVE | SK_WRITE : use | SK_READ))
        return true;
    for (size_t i = 0, used = 0; used < sizeof known && sk_network_field(network->engine, i, field); i++)
        if (field->uses & use)
            used += snprintf(known + used, sizeof known - used, "%s%s", used ? ", " : "", field->name);
    return fail(why, FAULT_NOT_FOUND, "the network has no state array named '%.255s'%s: it has %s", name,
                use == SK_WRITE ? " to write" : "", known);
}

static bool covers(const sk_field *field, struct indices neurons) {
    for (size_t i = 0; i < neurons.count; i++)
        if (sk_field_place(field, neurons.at[i]) == field->count)
            return false;
    return true;
}

bool state_check_choice(const sk_field *field, struct indices neurons, struct fault *why) {
    if (!sk_field_is_per_neuron(field))
        return fail(why, FAULT_INVALID,
                    "'%s' does not have one value for each neuron, so neurons cannot be chosen from it",
                    field->name);
    return covers(field, neurons) ||
           fail(why, FAULT_INVALID, "not all of the chosen neurons have '%s'", field->name);
}

static char *read_whole(const struct network *network, const sk_field *field, struct arena *arena,
                        struct fault *why) {
    char *values = arena_array(arena, field->count, sk_type_size(field->type), why);
    sk_error error;
    return values && (!field->count || engine_ok(sk_network_read(network->engine, field->name, 0,
                                                                 field->count, values, &error),
                                                 &error, why))
               ? values
               : NULL;
}

/* ---- Reading ---- */

static char *read_chosen(const struct network *network, const sk_field *field, struct indices neurons,
                         struct arena *arena, struct fault *why) {
    size_t size = sk_type_size(field->type);
    struct arena *scratch = arena_new(NULL);
    const char *whole =
        state_check_choice(field, neurons, why) ? read_whole(network, field, scratch, why) : NULL;
    char *values = whole ? arena_array(arena, neurons.count, size, why) : NULL;
    for (size_t i = 0; values && i < neurons.count; i++)
        memcpy(values + i * size, whole + sk_field_place(field, neurons.at[i]) * size, size);
    arena_release(scratch);
    return values;
}

bool state_read(const struct network *network, char *const *names, size_t count, unsigned use,
                struct arena *arena, struct state *state, struct fault *why) {
    sk_field field;
    bool named = count > 0;
    while (!named && sk_network_field(network->engine, count, &field))
        count++;
    state->fields = arena_record(arena, count * sizeof *state->fields);
    state->count = 0;
    for (size_t i = 0; i < count; i++) {
        if (named && !find_field(network, names[i], use, &field, why))
            return false;
        if (!named && sk_network_field(network->engine, i, &field) &&
            (!(field.uses & use) || (use == SK_READ && field.constant && field.indexed_by == SK_BY_EDGE) ||
             (state->chosen && !(sk_field_is_per_neuron(&field) && covers(&field, state->neurons)))))
            continue;
        const char *values = state->chosen ? read_chosen(network, &field, state->neurons, arena, why)
                                           : read_whole(network, &field, arena, why);
        if (!values)
            return false;
        state->fields[state->count++] =
            (struct field_values){arena_text(arena, field.name),
                                  {values, state->chosen ? state->neurons.count : field.count, field.type}};
    }
    return true;
}

struct reading {
    struct task *task;
    struct network *network;
    struct arena *arena;
    char *const *names;
    size_t count;
    struct state *state;
    struct gains *gains;
};

static void read_out(void *context) {
    struct reading *reading = context;
    struct fault *why = &reading->task->fault;
    if (reading->state) {
        state_read(reading->network, reading->names, reading->count, SK_READ, reading->arena, reading->state,
                   why);
        return;
    }
    sk_network *engine = reading->network->engine;
    struct indices *edges = &reading->gains->edges;
    edges->at = sk_network_gain_edges(engine, &edges->count);
    float *values = arena_array(reading->arena, edges->count, sizeof *values, why);
    sk_error error;
    if (values && (edges->at = arena_copy(reading->arena, edges->at, edges->count, sizeof *edges->at, why)) &&
        edges->count)
        engine_ok(sk_network_read_gains(engine, values, &error), &error, why);
    reading->gains->values = values;
}

static void on_rewarded(void *context) {
    struct reading *reading = context;
    if (failed(&reading->task->fault))
        task_end(reading->task);
    else
        task_work(reading->task, EFFORT_BRIEF, read_out, NULL, reading);
}

static void begin_reading(struct reading given) {
    struct reading *reading = TASK_NEW(given.task, struct reading);
    *reading = given;
    network_apply_rewards(given.network, task_await(given.task, on_rewarded, reading));
}

void network_read_state(struct network *network, char *const *names, size_t count, struct arena *arena,
                        struct state *state, struct task *task) {
    begin_reading((struct reading){task, network, arena, names, count, state, NULL});
}

void network_read_gains(struct network *network, struct arena *arena, struct gains *gains,
                        struct task *task) {
    begin_reading((struct reading){.task = task, .network = network, .arena = arena, .gains = gains});
}

/* ---- Writing ---- */

static const char *type_name(sk_type type) {
    static const char *const names[] = {
        [SK_U8] = "U8",   [SK_U32] = "U32", [SK_F16] = "F16", [SK_BF16] = "BF16",
        [SK_F32] = "F32", [SK_F64] = "F64", [SK_I32] = "I32", [SK_I64] = "I64"};
    return names[type];
}

/* The whole of the field as it is to be, checked; or NULL. */
static const void *new_values(struct arena *scratch, const struct network *network, const struct state *state,
                              const struct values *given, const sk_field *field, struct fault *why) {
    size_t count = state->chosen ? state->neurons.count : field->count, size = sk_type_size(field->type);
    if (state->chosen && !state_check_choice(field, state->neurons, why))
        return NULL;
    if (given->count && given->type != field->type)
        fail(why, FAULT_INVALID, "the type of %s must be %s, not %s", field->name, type_name(field->type),
             type_name(given->type));
    else if (given->count != count)
        fail(why, FAULT_INVALID, "'%s' needs %zu values, not %zu", field->name, count, given->count);
    char *whole = failed(why)               ? NULL
                  : state->chosen || !count ? read_whole(network, field, scratch, why)
                                            : (char *)given->data;
    for (size_t i = 0; whole && state->chosen && i < count; i++)
        memcpy(whole + sk_field_place(field, state->neurons.at[i]) * size,
               (const char *)given->data + i * size, size);
    sk_error error;
    return whole && (!field->count || engine_ok(sk_network_check_values(network->engine, field->name, 0,
                                                                        field->count, whole, &error),
                                                &error, why))
               ? whole
               : NULL;
}

struct whole {
    sk_field field;
    const void *values;
};

static bool write_wholes(sk_network *engine, const struct whole *wholes, size_t count, bool constants,
                         struct fault *why) {
    sk_error error;
    for (const struct whole *each = wholes; each < wholes + count; each++)
        if (each->field.constant == constants && each->field.count &&
            !engine_ok(sk_network_write(engine, each->field.name, 0, each->field.count, each->values, &error),
                       &error, why))
            return false;
    return true;
}

static bool end_writes(sk_network *engine, bool sound, struct fault *why) {
    sk_error error;
    sk_status status = sk_network_end_writes(engine, &error);
    return sound && engine_ok(status, &error, why);
}

bool state_write(struct network *network, const struct state *state, unsigned use, struct fault *why) {
    struct arena *scratch = arena_new(NULL);
    struct whole *wholes = arena_record(scratch, state->count * sizeof *wholes);
    sk_network *engine = network->engine;
    bool sound = true, restoring = use == SK_SAVE;
    sk_network_begin_writes(engine, restoring);
    for (size_t i = 0; sound && i < state->count; i++)
        sound = find_field(network, state->fields[i].name, use, &wholes[i].field, why) &&
                (wholes[i].values =
                     new_values(scratch, network, state, &state->fields[i].values, &wholes[i].field, why));
    /* The engine may still refuse what follows from the constants, so they go first. */
    sound = end_writes(engine, sound && write_wholes(engine, wholes, state->count, true, why), why);
    sk_network_begin_writes(engine, restoring);
    sound = end_writes(engine, sound && write_wholes(engine, wholes, state->count, false, why), why);
    arena_release(scratch);
    return sound;
}
