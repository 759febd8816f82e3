#include "daemon/objects/network.h"

#include "daemon/objects/clock.h"
#include "daemon/objects/stream.h"
#include "daemon/objects/timeline.h"

#include <inttypes.h>
#include <string.h>

static void halt(struct object *object) {
    struct network *network = (struct network *)object;
    network->halted = true;
    sk_cancel_set(&network->cancel);
    clock_halt(network);
    timeline_end(network);
    if (!object->listed)
        streams_lose_network(network);
    if (network->run && object->listed)
        fail(&network->run->failure, FAULT_UNAVAILABLE, "the server is stopping");
    if (network->run)
        run_cut_short(network, object->listed ? RUN_FAILED : RUN_CANCELLED);
    network_advance(network);
}

static void retire(struct object *object) {
    struct network *network = (struct network *)object;
    network->graph->networks--;
    task_close(&network->landing);
}

void network_clear(struct network *network) {
    if (network->engine)
        sk_network_destroy(network->engine);
    network->engine = NULL;
    inputs_clear(&network->inputs);
    for (size_t slot = 0; slot < SK_MAX_READOUTS; slot++) {
        change_release(network->readouts[slot]);
        network->readouts[slot] = NULL;
    }
    parked_state_clear(&network->parked);
}

void parked_state_clear(struct parked_state *parked) {
    change_release(parked->gains);
    change_release(parked->learning);
    change_release(parked->state);
    *parked = (struct parked_state){0};
}

static void destroy(struct object *object) {
    struct network *network = (struct network *)object;
    clock_free(network->clock);
    change_release(network->clock_setting);
    network_clear(network);
    if (network->model)
        arena_release(network->model->arena);
}

static struct object *basis(struct object *object) {
    return &((struct network *)object)->graph->object;
}

struct network *network_new(struct registry *registry, struct user *owner, struct graph *graph) {
    static const struct object_type type = {
        .kind = KIND_NETWORK, .halt = halt, .retire = retire, .destroy = destroy, .basis = basis};
    struct network *network = object_new(registry, &type, sizeof *network, owner);
    network->graph = graph;
    object_retain(&graph->object);
    graph->networks++;
    network->epoch = 1;
    network->device_memory.name = "the network";
    network->saved_step = network->restored_step = NEVER;
    task_open(&network->landing, NULL);
    list_init(&network->prompt_holds);
    list_init(&network->ordered_holds);
    list_init(&network->subscribers);
    list_init(&network->lossless_streams);
    return network;
}

void network_begin_epoch(struct network *network) {
    network->epoch++;
    network->restored_step = NEVER;
    streams_end(network);
}

bool network_check_epoch(const struct network *network, uint64_t epoch, struct fault *why) {
    return !epoch || epoch == network->epoch ||
           fail(why, FAULT_STALE_EPOCH,
                "network '%s' has been reset, or restored by a request or a restart: it is in epoch %" PRIu64
                ", not %" PRIu64 ", and at step %" PRIu64,
                network->object.name, network->epoch, epoch, (uint64_t)network->step);
}

bool network_check_unclocked(const struct network *network, struct fault *why) {
    return !clock_is_on(network->clock) ||
           fail(why, FAULT_CONFLICT, "network '%s' is on a clock: stop the clock first",
                network->object.name);
}

int readout_slot(struct change *const *readouts, const char *name) {
    for (int slot = 0; slot < SK_MAX_READOUTS; slot++)
        if (readouts[slot] && strcmp(readouts[slot]->name, name) == 0)
            return slot;
    return -1;
}

const struct network_status *network_status(struct arena *arena, const struct network *network) {
    if (network->status) {
        arena_keep(arena, network->status_arena);
        return network->status;
    }
    const struct input_table *table = &network->inputs.present;
    struct network_status *status = arena_record(arena, sizeof *status);
    *status = (struct network_status){.seed = network->seed,
                                      .step = network->step,
                                      .spikes = network->spikes,
                                      .pending_changes = network->inputs.pending_count,
                                      .gain_edges = network->gain_edges,
                                      .learning_edges = network->learning_edges,
                                      .rule = network->rule,
                                      .frozen = network->frozen,
                                      .parked = !network->engine,
                                      .device = network->device ? network->device->index : 0,
                                      .inputs = arena_record(arena, table->count * sizeof *status->inputs),
                                      .input_count = table->count};
    for (size_t i = 0; i < table->count; i++) {
        const struct definition *definition = table->at[i].definition->definition;
        status->inputs[i] = (struct input_status){
            arena_text(arena, table->at[i].definition->name), definition->kind,
            definition->kind == INPUT_NOISE ? network->graph->wiring.neurons : definition->input.neuron_count,
            table->at[i].expires_at <= status->step};
    }
    for (size_t slot = 0; slot < SK_MAX_READOUTS; slot++)
        status->readout_count += network->readouts[slot] != NULL;
    status->readouts = arena_record(arena, status->readout_count * sizeof *status->readouts);
    for (size_t slot = 0, i = 0; slot < SK_MAX_READOUTS; slot++)
        if (network->readouts[slot])
            status->readouts[i++] =
                (struct readout_status){arena_text(arena, network->readouts[slot]->name),
                                        network->readouts[slot]->readout->spec, network->matrix_bytes[slot]};
    return status;
}
