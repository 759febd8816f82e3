#include "daemon/objects/snapshot.h"

#include <string.h>

/* ---- Between the device and the host ---- */

static bool copy_edges(struct change *change, const uint32_t *edges, size_t count, struct indices *copy,
                       struct fault *why) {
    *copy = (struct indices){arena_copy(change->arena, edges, count, sizeof *edges, why), count};
    return copy->at != NULL;
}

static bool capture_engine(const struct network *network, sk_account *payer, struct parked_state *parked,
                           struct fault *why) {
    *parked = (struct parked_state){0};
    size_t gain_count, learning_count;
    const uint32_t *gain_edges = sk_network_gain_edges(network->engine, &gain_count);
    const uint32_t *learning_edges = sk_network_learning_edges(network->engine, &learning_count);
    if ((parked->gains = change_new(CHANGE_GAINS, NULL, 0, payer, why)) &&
        (parked->learning = change_new(CHANGE_LEARNING, NULL, sizeof(struct learning), payer, why)) &&
        (parked->state = change_new(CHANGE_STATE, NULL, sizeof(struct state), payer, why))) {
        struct learning *learning = parked->learning->learning =
            arena_record(parked->learning->arena, sizeof *learning);
        *learning = (struct learning){
            .chooses = learning_count > 0, .rule = network->rule, .frozen = network->frozen};
        parked->state->state = arena_record(parked->state->arena, sizeof(struct state));
        if (copy_edges(parked->gains, gain_edges, gain_count, &parked->gains->gains.edges, why) &&
            copy_edges(parked->learning, learning_edges, learning_count, &learning->edges, why) &&
            state_read(network, NULL, 0, SK_SAVE, parked->state->arena, parked->state->state, why))
            return true;
    }
    parked_state_clear(parked);
    return false;
}

bool network_park(struct network *network, struct fault *why) {
    if (!capture_engine(network, &network->object.owner->host_memory, &network->parked, why))
        return false;
    sk_network_destroy(network->engine);
    network->engine = NULL;
    return true;
}

static bool fill_engine(struct network *network, struct fault *why) {
    const struct parked_state *parked = &network->parked;
    if ((parked->gains && !edit_engine(network, parked->gains, true, why)) ||
        (parked->learning && !edit_engine(network, parked->learning, true, why)))
        return false;
    for (size_t slot = 0; slot < SK_MAX_READOUTS; slot++)
        if (network->readouts[slot] && !edit_engine(network, network->readouts[slot], true, why))
            return false;
    sk_network_seek(network->engine, network->step, network->seed);
    return (!parked->state || edit_engine(network, parked->state, true, why)) &&
           inputs_load(&network->inputs, network->engine, why);
}

static void note_parked(struct network *network) {
    const struct parked_state *parked = &network->parked;
    network->gain_edges = parked->gains ? parked->gains->gains.edges.count : 0;
    network->learning_edges = parked->learning ? parked->learning->learning->edges.count : 0;
}

static bool load(struct network *network, struct device *device, bool is_new, struct fault *why) {
    sk_graph *graph = graph_place(network->graph, device, why);
    if (!graph)
        return false;
    network->device = device;
    network->device_memory.parent = &network->object.owner->shares[device->index].memory;
    sk_network_spec spec = {.params = network->model->params,
                            .seed = network->seed,
                            .first_step = network->first_step,
                            .firsts = network->model->firsts,
                            .first_count = network->model->first_count,
                            .cancel = is_new ? &network->cancel : NULL,
                            .state_follows = !is_new};
    sk_error error;
    sk_network *engine;
    if (!engine_ok(sk_network_create(graph, &spec, &network->device_memory, &engine, &error), &error, why))
        return false;
    network->engine = engine;
    if (fill_engine(network, why)) {
        parked_state_clear(&network->parked);
        return true;
    }
    sk_network_destroy(engine);
    network->engine = NULL;
    note_parked(network);
    return false;
}

bool network_load(struct network *network, struct device *device, struct fault *why) {
    return load(network, device, false, why);
}

/* ---- Capturing and filling ---- */

static struct change *keep(struct arena *arena, struct change *change) {
    return change_give(arena, change_retain(change));
}

struct snapshot *network_capture(struct arena *arena, const struct network *network, struct fault *why) {
    /* Not charged: whatever was accepted must be possible to save. */
    struct parked_state captured = {0};
    if (network->engine && !capture_engine(network, NULL, &captured, why))
        return NULL;
    const struct parked_state *parked = network->engine ? &captured : &network->parked;
    struct snapshot *snapshot = arena_record(arena, sizeof *snapshot);
    snapshot->parked = (struct parked_state){keep(arena, parked->gains), keep(arena, parked->learning),
                                             keep(arena, parked->state)};
    parked_state_clear(&captured);

    arena_keep(arena, network->model->arena);
    snapshot->model = network->model;
    snapshot->seed = network->seed;
    snapshot->first_step = network->first_step;
    snapshot->step = network->step;
    snapshot->spikes = network->spikes;
    snapshot->clock_setting = keep(arena, network->clock_setting);
    for (size_t slot = 0; slot < SK_MAX_READOUTS; slot++)
        snapshot->readouts[slot] = keep(arena, network->readouts[slot]);
    input_table_copy(&snapshot->inputs, &network->inputs.present);
    for (size_t i = 0; i < snapshot->inputs.count; i++) {
        keep(arena, snapshot->inputs.at[i].definition);
        keep(arena, snapshot->inputs.at[i].update);
    }
    return (snapshot->pending = pending_list(arena, &network->inputs, why)) ? snapshot : NULL;
}

bool network_fill(struct network *network, const struct snapshot *snapshot, bool stored, struct fault *why) {
    arena_retain(snapshot->model->arena);
    network->model = snapshot->model;
    network->seed = snapshot->seed;
    network->first_step = snapshot->first_step;
    network->step = network->journaled_step = snapshot->step;
    network->spikes = snapshot->spikes;
    const struct parked_state *parked = &snapshot->parked;
    network->parked = (struct parked_state){change_retain(parked->gains), change_retain(parked->learning),
                                            change_retain(parked->state)};
    network->rule = parked->learning->learning->rule;
    network->frozen = parked->learning->learning->frozen;
    note_parked(network);
    for (size_t slot = 0; slot < SK_MAX_READOUTS; slot++)
        network->readouts[slot] = change_retain(snapshot->readouts[slot]);
    for (size_t i = 0; i < snapshot->inputs.count; i++)
        inputs_adopt(&network->inputs, &snapshot->inputs.at[i], snapshot->step);

    struct input_rules rules = {network->graph, &network->model->params, stored};
    sk_input list[SK_MAX_INPUTS];
    input_table_list(&snapshot->inputs, snapshot->step, list);
    return poisson_rates_check(list, snapshot->inputs.count, &rules, why) &&
           (!snapshot->pending || pending_add(&network->inputs, snapshot->pending, &rules, why));
}

/* ---- Creating ---- */

struct creation {
    struct task *task;
    struct network *network, *source;
    const struct snapshot *snapshot;
    bool stored;
    struct device *device;
};

static void fill_and_load(void *context) {
    struct creation *creation = context;
    struct network *network = creation->network;
    if (network->model || network_fill(network, creation->snapshot, creation->stored, &creation->task->fault))
        load(network, creation->device, !creation->stored, &creation->task->fault);
}

static void cancel_creation(void *network) {
    sk_cancel_set(&((struct network *)network)->cancel);
}

static void on_loaded(void *context) {
    struct creation *creation = context;
    creation->task->on_abandon.then = NULL;
    creation->network->used_ns = now_ns();
    if (failed(&creation->task->fault))
        task_end(creation->task);
    else
        object_publish(&creation->network->object, creation->task);
}

void network_create(struct network *network, const struct snapshot *snapshot, bool stored,
                    struct task *task) {
    struct creation *creation = TASK_NEW(task, struct creation);
    *creation = (struct creation){.task = task,
                                  .network = network,
                                  .snapshot = snapshot,
                                  .stored = stored,
                                  .device = scheduler_roomiest(network->object.registry->scheduler)};
    task->on_abandon = (struct continuation){cancel_creation, network};
    network_work(network, creation->device, task_await(task, on_loaded, creation),
                 making_effort(&snapshot->model->params), fill_and_load, creation);
}

/* ---- Replacing ---- */

/* The model stays: it is the same, and the loop reads it at any time. */
static void move_future(void *context) {
    struct creation *creation = context;
    struct network *network = creation->network, *source = creation->source;
    network_clear(network);
    network->seed = source->seed;
    network->step = network->journaled_step = source->step;
    network->spikes = source->spikes;
    network->rule = source->rule;
    network->frozen = source->frozen;
    network->inputs = source->inputs;
    network->parked = source->parked;
    memcpy(network->readouts, source->readouts, sizeof network->readouts);
    note_parked(network);
    source->inputs = (struct inputs){0};
    source->parked = (struct parked_state){0};
    memset(source->readouts, 0, sizeof source->readouts);
}

static void on_moved(void *context) {
    struct creation *creation = context;
    network_begin_epoch(creation->network);
    creation->network->restored_step = creation->network->step;
    task_end(creation->task);
}

void network_replace(struct network *network, struct network *source, struct task *task) {
    struct creation *creation = TASK_NEW(task, struct creation);
    *creation = (struct creation){.task = task, .network = network, .source = source};
    network_work(network, NULL, task_await(task, on_moved, creation), EFFORT_BRIEF, move_future, creation);
}
