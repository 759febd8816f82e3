/* Calls that read and write a network's state arrays and gains. */
#include "daemon/network/network.h"
#include "daemon/rpc/handlers.h"

#include <string.h>

enum { MAX_ARRAYS = 64 };

static bool selects(const PB(Neurons) *neurons) {
    return neurons && neurons->by_case;
}

static bool check_request(struct call *call, size_t arrays, const PB(Neurons) *neurons,
                          struct indices *chosen) {
    if (arrays > MAX_ARRAYS)
        return fail(&call->fault, FAULT(LIMIT), "the request names %zu arrays, and the limit is %d", arrays,
                    MAX_ARRAYS);
    return neurons_resolve(call->scratch, call_network(call)->graph, neurons, chosen, &call->fault);
}

/* The whole of an array with one value for each neuron, in the call's scratch memory. */
static PB(StateArray) *read_per_neuron(struct call *call, const sk_array_info *info) {
    if (info->per_neuron)
        return state_read(call->scratch, call_network(call)->simulation, info, &call->fault);
    fail(&call->fault, FAULT(INVALID),
         "'%s' does not have one value for each neuron, so neurons cannot be chosen from it", info->name);
    return NULL;
}

/* ---- Reading ---- */

static PB(StateArray) *read_chosen(struct call *call, const sk_array_info *info, struct indices chosen) {
    struct arena *arena = call->reply->arena;
    size_t size = sk_type_size(info->type);
    const PB(StateArray) *whole = read_per_neuron(call, info);
    char *values = whole ? arena_array(arena, chosen.count, size, &call->fault) : NULL;
    if (!values)
        return NULL;
    for (size_t i = 0; i < chosen.count; i++)
        memcpy(values + i * size, whole->values->data.data + chosen.at[i] * size, size);
    PB(StateArray) *array = PB_NEW(arena, state_array);
    array->name = arena_text(arena, info->name);
    array->values = array_wrap(arena, whole->values->type, values, chosen.count);
    return array;
}

static void read_state(struct call *call) {
    const PB(ReadState) *request = call->request->read_state;
    const struct simulation *simulation = call_network(call)->simulation;
    PB(State) *state = call->state;
    struct indices chosen;
    if (!check_request(call, request->n_names, request->neurons, &chosen))
        return;
    state->arrays = arena_record(call->reply->arena, MAX_ARRAYS * sizeof *state->arrays);
    sk_array_info info;
    for (size_t i = 0; i < MAX_ARRAYS; i++) {
        bool found = request->n_names ? i < request->n_names &&
                                            state_find(simulation, request->names[i], &info, &call->fault)
                                      : sk_network_array(simulation->engine, i, &info);
        if (!found)
            return;
        if (selects(request->neurons) && !request->n_names && !info.per_neuron)
            continue;
        PB(StateArray) *array = selects(request->neurons)
                                    ? read_chosen(call, &info, chosen)
                                    : state_read(call->reply->arena, simulation, &info, &call->fault);
        if (!array)
            return;
        state->arrays[state->n_arrays++] = array;
    }
}

void handle_read_state(struct call *call) {
    PB(State) *state = call->state = CALL_RESULT(call, STATE);
    state->epoch = call_network(call)->epoch;
    state->step = call_network(call)->simulation->step;
    call_work(call, EFFORT_BRIEF, read_state, call_finish);
}

static void read_gains(struct call *call) {
    PB(Response) *response = &call->reply->response;
    response->result_case = SPIKED__V1__RESPONSE__RESULT_GAINS;
    response->gains = gains_read(call->reply->arena, call_network(call)->simulation, "gains", &call->fault);
}

void handle_read_gains(struct call *call) {
    call_work(call, EFFORT_BRIEF, read_gains, call_finish);
}

/* ---- Writing ---- */

static PB(StateArray) *with_chosen(struct call *call, const PB(StateArray) *given, struct indices chosen) {
    sk_array_info info;
    PB(StateArray) *whole = state_find(call_network(call)->simulation, given->name, &info, &call->fault)
                                ? read_per_neuron(call, &info)
                                : NULL;
    if (!whole || !state_check_shape(given, &info, chosen.count, &call->fault))
        return NULL;
    size_t size = sk_type_size(info.type);
    for (size_t i = 0; i < chosen.count; i++)
        memcpy(whole->values->data.data + chosen.at[i] * size, given->values->data.data + i * size, size);
    return whole;
}

static void write_state(struct call *call) {
    const PB(WriteState) *request = call->request->write_state;
    struct indices chosen;
    if (!check_request(call, request->n_arrays, request->neurons, &chosen))
        return;
    PB(StateArray) *arrays[MAX_ARRAYS];
    for (size_t i = 0; i < request->n_arrays; i++)
        if (!(arrays[i] = selects(request->neurons) ? with_chosen(call, request->arrays[i], chosen)
                                                    : request->arrays[i]))
            return;
    state_write(call_network(call)->simulation, arrays, request->n_arrays, &call->fault);
}

static void write_gains(struct call *call) {
    gains_write(call->scratch, call_network(call)->simulation, call->request->write_gains->gains,
                &call->fault);
}

static void on_written(struct call *call) {
    network_note_engine(call_network(call));
    call_finish(call);
}

void handle_write_state(struct call *call) {
    network_edit(call, write_state, on_written);
}

void handle_write_gains(struct call *call) {
    network_edit(call, write_gains, on_written);
}
