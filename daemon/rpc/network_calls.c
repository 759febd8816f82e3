/* Calls that make, describe, read and edit networks. */
#include "daemon/codec/graph.h"
#include "daemon/codec/network.h"
#include "daemon/objects/timeline.h"
#include "daemon/rpc/access.h"
#include "daemon/storage/transfer.h"

#include <sys/param.h>

#define CALL(name) SPIKED__V1__REQUEST__CALL_##name

void handle_describe_network(struct call *call) {
    CALL_RESULT(call, NETWORK, network_encode(call->reply->arena, (struct network *)call_subject(call)));
    call_finish(call);
}

void handle_list_networks(struct call *call) {
    PB(NetworkList) *list = CALL_RESULT(call, NETWORKS, NULL);
    struct object **networks = access_list(call, KIND_NETWORK, &list->n_networks);
    PB_LIST(call->reply->arena, list, networks, list->n_networks);
    for (size_t i = 0; i < list->n_networks; i++)
        list->networks[i] = network_encode(call->reply->arena, (struct network *)networks[i]);
    call_finish(call);
}

/* ---- Making. Each way goes through the stored form, so the new network shares nothing with its source ----
 */

struct making {
    const PB(StoredNetwork) *stored;
    struct snapshot *snapshot;
    call_step reply;
};

static bool is_new(const struct call *call) {
    return call->request->call_case == CALL(CREATE_NETWORK);
}

static void decode_snapshot(struct call *call) {
    struct making *making = call->state;
    making->snapshot = snapshot_decode(
        call->task.arena, ((struct network *)call->created)->graph, call->task.user, making->stored,
        is_new(call) ? call->request_arena : NULL, !is_new(call), &call->task.fault);
}

static void create(struct call *call) {
    const struct making *making = call->state;
    network_create((struct network *)call->created, making->snapshot, !is_new(call),
                   call_then(call, making->reply));
}

static struct making *begin_making(struct call *call, struct graph *graph, const char *name,
                                   call_step reply) {
    struct making *making = call->state = TASK_NEW(&call->task, struct making);
    making->reply = reply;
    return call_create(call, &network_new(call->rpc->registry, call->task.user, graph)->object, name) ? making
                                                                                                      : NULL;
}

static void decode_and_create(struct call *call) {
    network_release(&call->task);
    call_work(call, EFFORT_BRIEF, decode_snapshot, create);
}

void handle_create_network(struct call *call) {
    struct graph *graph = (struct graph *)call->object;
    struct making *making =
        begin_making(call, graph, call->request->create_network->name, handle_describe_network);
    if (making) {
        making->stored = first_snapshot(call->task.arena, graph, call->request->create_network);
        decode_and_create(call);
    }
}

static void capture(struct call *call) {
    const PB(ForkNetwork) *request = call->request->fork_network;
    struct snapshot *snapshot = network_capture(call->task.arena, call_network(call), &call->task.fault);
    if (!snapshot)
        return;
    snapshot->seed = request->has_seed_case ? request->seed : snapshot->seed;
    ((struct making *)call->state)->stored =
        snapshot_encode(call->task.arena, call_network(call)->graph, snapshot, &call->task.fault);
}

void handle_fork_network(struct call *call) {
    if (begin_making(call, call_network(call)->graph, call->request->fork_network->name,
                     handle_describe_network))
        call_work(call, EFFORT_BRIEF, capture, decode_and_create);
}

static void reply_imported(struct call *call) {
    const PB(StoredNetwork) *stored = ((struct making *)call->state)->stored;
    PB(Imported) *reply = CALL_RESULT(call, IMPORTED, NULL);
    reply->step = stored->step;
    reply->end_step = MAX(stored->step, stored->end_step);
    reply->network = ref_encode(call->reply->arena, call->created);
    reply->network->epoch = ((struct network *)call->created)->epoch;
    object_remove(call->object);
    call_finish(call);
}

static void parse_file(struct call *call) {
    struct arena *arena = arena_new(&call->task.user->host_memory);
    call->state = (void *)file_parse(arena, (struct file *)call->object, &call->task.fault);
    arena_keep(call->task.arena, arena);
    arena_release(arena);
}

static void on_parsed(struct call *call) {
    const PB(StoredNetwork) *stored = call->state;
    struct graph *graph = access_import_graph(call, stored->graph_digest);
    struct making *making;
    if (!graph) {
        call_finish(call);
    } else if ((making = begin_making(call, graph, call->request->import_network->name, reply_imported))) {
        making->stored = stored;
        decode_and_create(call);
    }
}

void handle_import_network(struct call *call) {
    if (file_check_complete((struct file *)call->object, &call->task.fault))
        call_work(call, EFFORT_LONG, parse_file, on_parsed);
    else
        call_finish(call);
}

/* ---- Reading ---- */

static void reply_state(struct call *call) {
    const struct state *state = call->state;
    PB(State) *reply = CALL_RESULT(call, STATE, NULL);
    reply->epoch = call_network(call)->epoch;
    reply->step = call_network(call)->step;
    reply->arrays = state_encode(call->reply->arena, state);
    reply->n_arrays = state->count;
    call_finish(call);
}

static void choose_neurons(struct call *call) {
    struct state *state = call->state;
    state->chosen = neurons_given(call->request->read_state->neurons);
    neurons_decode(call->task.arena, call_network(call)->graph, call->request->read_state->neurons,
                   &state->neurons, &call->task.fault);
}

static void read_state(struct call *call) {
    const PB(ReadState) *request = call->request->read_state;
    network_read_state(call_network(call), request->names, request->n_names, call->reply->arena, call->state,
                       call_then(call, reply_state));
}

void handle_read_state(struct call *call) {
    const PB(ReadState) *request = call->request->read_state;
    call->state = TASK_NEW(&call->task, struct state);
    if (request->n_names > MAX_FIELDS)
        call_refuse(call, FAULT_LIMIT, "the request names %zu arrays, and the limit is %d", request->n_names,
                    MAX_FIELDS);
    else
        call_work(call, effort_if(neurons_count(call_network(call)->graph, request->neurons) > LOOP_ENTRIES),
                  choose_neurons, read_state);
}

static void reply_gains(struct call *call) {
    CALL_RESULT(call, GAINS, gains_encode(call->reply->arena, call->state));
    call_finish(call);
}

void handle_read_gains(struct call *call) {
    call->state = TASK_NEW(&call->task, struct gains);
    network_read_gains(call_network(call), call->reply->arena, call->state, call_then(call, reply_gains));
}

static void reply_timeline(struct call *call) {
    const struct timeline *timeline = call->state;
    struct arena *arena = call->reply->arena;
    PB(Timeline) *reply = CALL_RESULT(call, TIMELINE, NULL);
    reply->n_names = timeline->name_count;
    reply->names = (char **)timeline->names;
    reply->name = array_wrap(arena, PB_TYPE(U8), timeline->name, timeline->count);
    reply->block = array_wrap(arena, PB_TYPE(U32), timeline->block, timeline->count);
    reply->sm = array_wrap(arena, PB_TYPE(U32), timeline->sm, timeline->count);
    reply->step = array_wrap(arena, PB_TYPE(U64), timeline->step, timeline->count);
    reply->begin_ns = array_wrap(arena, PB_TYPE(U64), timeline->begin_ns, timeline->count);
    reply->end_ns = array_wrap(arena, PB_TYPE(U64), timeline->end_ns, timeline->count);
    call_finish(call);
}

void handle_trace_timeline(struct call *call) {
    if ((call->state = arena_array(call->reply->arena, 1, sizeof(struct timeline), &call->task.fault)))
        timeline_record(call_network(call), call->state, call->request->trace_timeline->duration_ms,
                        call_then(call, reply_timeline));
    else
        call_finish(call);
}

/* ---- Edits ---- */

static struct change *decode(const struct decoder *decoder, const PB(Request) *request) {
    switch (request->call_case) {
    case CALL(WRITE_STATE):
        return state_decode(decoder, request->write_state->arrays, request->write_state->n_arrays,
                            request->write_state->neurons);
    case CALL(WRITE_GAINS):
        return gains_decode(decoder, request->write_gains->gains);
    case CALL(SET_LEARNING):
        return learning_decode(decoder, request->set_learning);
    case CALL(SET_READOUT):
        return set_readout_decode(decoder, request->set_readout);
    default:
        return reset_decode(decoder, request->reset_network);
    }
}

static void decode_edit(struct call *call) {
    struct decoder decoder = network_decoder(call_network(call), &call->task.fault);
    decoder.source = call->request_arena;
    call->state = changes_of(call->task.arena, decode(&decoder, call->request));
}

static void copy_learning_edges(struct call *call) {
    struct fault ignored; /* the change has been made, so the reply must not be an error */
    size_t count;
    const uint32_t *edges = sk_network_learning_edges(call_network(call)->engine, &count);
    call->reply->response.learning->edges =
        array_copy(call->reply->arena, PB_TYPE(U32), edges, count, &ignored);
}

static void reply_edited(struct call *call) {
    struct arena *arena = call->reply->arena;
    if (call->request->call_case == CALL(SET_LEARNING)) {
        CALL_RESULT(call, LEARNING, learning_info_encode(arena, network_status(arena, call_network(call))));
        call_work(call, EFFORT_BRIEF, copy_learning_edges, call_finish);
    } else if (call->request->call_case == CALL(SET_READOUT) ||
               call->request->call_case == CALL(RESET_NETWORK)) {
        handle_describe_network(call);
    } else {
        call_finish(call);
    }
}

static void apply_edit(struct call *call) {
    network_apply(call_network(call), call->state, (struct apply_options){0}, call_then(call, reply_edited));
}

void handle_edit(struct call *call) {
    call_work(call, effort_if(call->request->call_case != CALL(RESET_NETWORK)), decode_edit, apply_edit);
}
