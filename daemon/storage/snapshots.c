/* The calls on snapshots. The network's dossier owns them. */
#include "daemon/storage/snapshots.h"

#include "daemon/log/log.h"
#include "daemon/network/network.h"
#include "daemon/storage/calls.h"

static struct dossier *dossier_of(struct call *call) {
    if (!call->server->storage)
        fail(&call->fault, FAULT(STORAGE),
             "this server has no state folder: start it with --state, or export the network instead");
    else if (!call->object->dossier)
        fail(&call->fault, FAULT(NOT_FOUND), "the network has been deleted");
    return call->object->dossier;
}

static void describe(struct arena *arena, const struct snapshot *snapshot, PB(SnapshotInfo) *info) {
    info->label = arena_text(arena, snapshot->label);
    info->step = snapshot->step;
    info->bytes = snapshot->bytes;
    info->unix_time_ms = snapshot->unix_time_ms;
}

static void on_saved(void *context) {
    struct call *call = context;
    if (!failed(&call->fault))
        describe(call->reply->arena,
                 dossier_snapshot(call->object->dossier, call->request->save_snapshot->label, NULL),
                 CALL_RESULT(call, SNAPSHOT));
    call_finish(call);
}

void handle_save_snapshot(struct call *call) {
    const char *label = call->request->save_snapshot->label;
    if (dossier_of(call) && (!*label || name_check(label, "a snapshot's label", &call->fault)))
        chore_submit(&(struct chore){.object = call->object,
                                     .begin = save_object,
                                     .label = label,
                                     .why = &call->fault,
                                     .done = on_saved,
                                     .context = call});
    else
        call_finish(call);
}

void handle_list_snapshots(struct call *call) {
    const struct dossier *dossier = call->object->dossier;
    struct arena *arena = call->reply->arena;
    PB(SnapshotList) *list = CALL_RESULT(call, SNAPSHOTS);
    list->n_snapshots = dossier ? 1 + dossier->labelled_count : 0;
    list->snapshots = arena_record(arena, list->n_snapshots * sizeof *list->snapshots);
    for (size_t i = 0; i < list->n_snapshots; i++)
        describe(arena, i ? &dossier->labelled[i - 1] : &dossier->latest,
                 list->snapshots[i] = PB_NEW(arena, snapshot_info));
    call_finish(call);
}

void handle_delete_snapshot(struct call *call) {
    const char *label = call->request->delete_snapshot->label;
    if (!dossier_of(call))
        call_finish(call);
    else if (!*label)
        call_refuse(
            call, FAULT(INVALID),
            "the snapshot with no label is what a restart restores, so it goes only with its network");
    else
        chore_submit(&(struct chore){.object = call->object,
                                     .begin = erase_snapshot,
                                     .label = label,
                                     .why = &call->fault,
                                     .done = call_finish_later,
                                     .context = call});
}

struct snapshot_source *snapshot_locate(struct call *call, const char *label) {
    struct dossier *dossier = dossier_of(call);
    if (!dossier || !dossier_snapshot(dossier, label, &call->fault))
        return NULL;
    struct snapshot_source *source = arena_record(call->scratch, sizeof *source);
    *source = (struct snapshot_source){dossier->storage->folder, snapshot_name(dossier, label)};
    return source;
}

bool snapshot_read(struct arena *arena, const struct snapshot_source *source, struct document *document,
                   struct fault *why) {
    if (document_read(arena, DOCUMENT_NETWORK, source->folder, source->name.text, document, why))
        return true;
    if (why->code == FAULT(STORAGE))
        log_error("a snapshot cannot be read", log_text("file", source->name.text),
                  log_text("cause", why->message));
    return fail_within(why, "the snapshot's file %s", source->name.text);
}

struct restoration {
    const struct snapshot_source *source;
    struct simulation *simulation; /* the new one, until it takes the place of the old */
};

static void discard(void *context) {
    struct restoration *restoration = ((struct call *)context)->state;
    simulation_free(restoration->simulation);
    restoration->simulation = NULL;
}

static void build_from_file(struct call *call) {
    struct restoration *restoration = call->state;
    struct network *network = call_network(call);
    struct arena *arena = arena_new(NULL);
    struct document document;
    if (snapshot_read(arena, restoration->source, &document, &call->fault))
        restoration->simulation =
            simulation_build(network->graph, network->object.owner, document.body, &call->fault);
    arena_release(arena);
}

static void reply_restored(void *call) {
    network_reply(call);
}

/* The new simulation stays parked until it is used, so that a restore needs no spare device memory. */
static void install(struct call *call) {
    struct restoration *restoration = call->state;
    struct network *network = call_network(call);
    restoration->simulation = network_install(network, restoration->simulation);
    network->restored_step = network->simulation->step;
    work_start(call->server, NULL, EFFORT_BRIEF, discard, reply_restored, call);
}

void handle_restore_snapshot(struct call *call) {
    struct restoration *restoration = call->state = arena_record(call->scratch, sizeof *restoration);
    if (network_check_unclocked(call_network(call), &call->fault) &&
        (restoration->source = snapshot_locate(call, call->request->restore_snapshot->label)))
        call_work(call, EFFORT_LONG, build_from_file, install);
    else
        call_finish(call);
}
