/* Reading and writing the engine's arrays and gains, as messages. */
#include "daemon/simulation/params.h"
#include "daemon/simulation/simulation.h"

#include <stdio.h>
#include <string.h>

bool state_find(const struct simulation *simulation, const char *name, sk_array_info *info,
                struct fault *why) {
    char known[400] = "";
    for (size_t i = 0; sk_network_array(simulation->engine, i, info); i++) {
        if (strcmp(info->name, name) == 0)
            return true;
        size_t used = strlen(known);
        snprintf(known + used, sizeof known - used, "%s%s", i ? ", " : "", info->name);
    }
    return fail(why, FAULT(NOT_FOUND), "the network has no state array named '%.255s': it has %s", name,
                known);
}

PB(StateArray) *state_read(struct arena *arena, const struct simulation *simulation,
                           const sk_array_info *info, struct fault *why) {
    void *values = arena_array(arena, info->count, sk_type_size(info->type), why);
    sk_error error;
    if (!values || !engine_ok(sk_network_read(simulation->engine, info->name, values, &error), &error, why))
        return NULL;
    PB(StateArray) *array = PB_NEW(arena, state_array);
    array->name = arena_text(arena, info->name);
    array->values = array_wrap(arena, type_from_engine(info->type), values, info->count);
    return array;
}

PB(StateArray) **state_read_all(struct arena *arena, const struct simulation *simulation, size_t *count,
                                struct fault *why) {
    sk_array_info info;
    for (*count = 0; sk_network_array(simulation->engine, *count, &info);)
        ++*count;
    PB(StateArray) **arrays = arena_record(arena, *count * sizeof *arrays);
    for (size_t i = 0; sk_network_array(simulation->engine, i, &info); i++)
        if (!(arrays[i] = state_read(arena, simulation, &info, why)))
            return NULL;
    return arrays;
}

bool state_check_shape(const PB(StateArray) *array, const sk_array_info *info, size_t count,
                       struct fault *why) {
    return array_check(array->values, 1U << type_from_engine(info->type), info->name, why) &&
           (array_count(array->values) == count || fail(why, FAULT(INVALID), "'%s' needs %zu values, not %zu",
                                                        info->name, count, array_count(array->values)));
}

bool state_write(struct simulation *simulation, PB(StateArray) *const *arrays, size_t count,
                 struct fault *why) {
    sk_array_info info;
    sk_error error;
    for (size_t i = 0; i < count; i++)
        if (!state_find(simulation, arrays[i]->name, &info, why) ||
            !state_check_shape(arrays[i], &info, info.count, why) ||
            (info.count &&
             !engine_ok(sk_network_check_array(simulation->engine, info.name, array_data(arrays[i]->values),
                                               info.count, &error),
                        &error, why)))
            return false;
    for (size_t i = 0; i < count; i++) {
        const PB(Array) *values = arrays[i]->values;
        if (array_data(values) &&
            !engine_ok(sk_network_write(simulation->engine, arrays[i]->name, array_data(values),
                                        array_count(values), &error),
                       &error, why))
            return false;
    }
    return true;
}

PB(Gains) *gains_read(struct arena *arena, const struct simulation *simulation, const char *array,
                      struct fault *why) {
    size_t count;
    const uint32_t *edges = sk_network_gain_edges(simulation->engine, &count);
    float *values = arena_array(arena, count, sizeof *values, why);
    PB(Gains) *gains = PB_NEW(arena, gains);
    sk_error error;
    if (!values || !(gains->edges = array_copy(arena, PB_TYPE(U32), edges, count, why)) ||
        (count && !engine_ok(sk_network_read(simulation->engine, array, values, &error), &error, why)))
        return NULL;
    gains->values = array_wrap(arena, PB_TYPE(F32), values, count);
    return gains;
}

bool gains_write(struct arena *scratch, struct simulation *simulation, const PB(Gains) *gains,
                 struct fault *why) {
    struct indices edges;
    sk_error error;
    return gains_check(scratch, simulation->graph, gains, &edges, why) &&
           (!edges.count || engine_ok(sk_network_set_gains(simulation->engine, edges.at,
                                                           array_data(gains->values), edges.count, &error),
                                      &error, why));
}
