/* The chores that write. Each captures its object, writes on a worker, and settles the dossier on the loop.
 */
#include "daemon/job/job.h"
#include "daemon/network/network.h"
#include "daemon/storage/dossier.h"
#include "daemon/storage/folder.h"

uint64_t object_version(const struct object *object) {
    switch (object->type->kind) {
    case KIND_NETWORK:
        return ((const struct network *)object)->version;
    case KIND_JOB:
        return ((const struct job *)object)->version;
    default:
        return 0;
    }
}

static PB(FileEntry) *begin_entry(struct chore *chore) {
    PB(FileEntry) *entry = chore->document.entry = PB_NEW(chore->arena, file_entry);
    entry->id = chore->object->id;
    entry->name = chore->object->name;
    entry->owner = (char *)chore->object->owner->name;
    entry->unix_time_ms = unix_time_ms();
    entry->label = (char *)chore->label;
    return entry;
}

/* Writes the document, and changes the owner's use by its size less that of the file it displaces. */
static uint64_t write_charged(struct chore *chore, file_name name, uint64_t displaced, const char *keep_as) {
    struct dossier *dossier = chore->dossier;
    uint64_t bytes = container_bytes(&chore->document.container);
    uint64_t growth = bytes > displaced ? bytes - displaced : 0;
    if (chore->exempt)
        dossier_force_charge(dossier, growth);
    else if (growth && !charge(&dossier->owner->disk, growth, chore->why))
        return 0;
    int failure = folder_write(dossier->storage->folder, name.text, &chore->document.container, keep_as);
    sk_account_refund(&dossier->owner->disk, failure ? growth : displaced + growth - bytes);
    return disk_ok(failure, "write", name.text, chore->why) ? bytes : 0;
}

static void count_written(const struct chore *chore) {
    for (size_t i = 0; i < 2; i++) {
        chore->dossier->storage->files_written += chore->written[i] != 0;
        chore->dossier->storage->bytes_written += chore->written[i];
    }
}

static void write_object(void *context) {
    static const enum document_kind kinds[KIND_COUNT] = {
        [KIND_GRAPH] = DOCUMENT_GRAPH, [KIND_NETWORK] = DOCUMENT_NETWORK, [KIND_JOB] = DOCUMENT_JOB};
    struct chore *chore = context;
    struct dossier *dossier = chore->dossier;
    if (!document_pack(chore->arena, kinds[dossier->kind], &chore->document, chore->why))
        return;
    /* A network keeps the snapshot before, in case the latest is ever damaged. */
    file_name previous = name_of(dossier->id, SUFFIX_PREVIOUS);
    bool keeps = dossier->kind == KIND_NETWORK;
    chore->written[0] =
        write_charged(chore, snapshot_name(dossier, ""),
                      keeps ? dossier->previous_bytes : dossier->latest.bytes, keeps ? previous.text : NULL);
    if (chore->written[0] && *chore->label) {
        const struct snapshot *old = dossier_snapshot(dossier, chore->label, NULL);
        chore->written[1] =
            write_charged(chore, snapshot_name(dossier, chore->label), old ? old->bytes : 0, NULL);
    }
}

static void note(struct snapshot *snapshot, const struct chore *chore, uint64_t bytes) {
    snapshot->bytes = bytes;
    snapshot->unix_time_ms = chore->document.entry->unix_time_ms;
    if (chore->dossier->kind == KIND_NETWORK)
        snapshot->step = ((const PB(StoredNetwork) *)chore->document.body)->step;
}

static void settle_object(void *context) {
    struct chore *chore = context;
    struct dossier *dossier = chore->dossier;
    if (chore->written[0]) {
        uint64_t before = dossier->latest.bytes;
        note(&dossier->latest, chore, chore->written[0]);
        dossier->saved_version = chore->version;
        if (dossier->kind == KIND_NETWORK) {
            dossier->previous_bytes = before;
            ((struct network *)chore->object)->saved_step = dossier->latest.step;
        }
    }
    if (chore->written[1]) {
        struct snapshot *old = dossier_snapshot(dossier, chore->label, NULL);
        note(old ? old : dossier_add_snapshot(dossier, chore->label), chore, chore->written[1]);
    }
    count_written(chore);
    dossier->erased |= dossier->latest.bytes == 0; /* it could not be created */
    chore_finish(chore);
}

static void write_if_captured(void *context) {
    struct chore *chore = context;
    hold_release(&chore->hold);
    server_check_device(chore->object->server, chore->why, NULL);
    if (failed(chore->why))
        settle_object(chore);
    else
        chore_work(chore, write_object, settle_object);
}

static void capture_network(void *context) {
    struct chore *chore = context;
    chore->document.body =
        simulation_capture(chore->arena, ((struct network *)chore->object)->simulation, chore->why);
}

static void on_held(struct hold *hold) {
    struct chore *chore = CONTAINER_OF(hold, struct chore, hold);
    chore->version = object_version(chore->object);
    if (failed(chore->why))
        settle_object(chore);
    else
        work_start(chore->object->server, NULL, EFFORT_BRIEF, capture_network, write_if_captured, chore);
}

static void save_network(struct chore *chore, struct network *network) {
    struct dossier *dossier = chore->dossier;
    chore->document.entry->graph = object_ref(chore->arena, &network->graph->object);
    chore->hold = (struct hold){.flags = HOLD_PROMPT, .why = chore->why, .granted = on_held};
    if (dossier->labelled_count == MAX_SNAPSHOTS && !dossier_snapshot(dossier, chore->label, NULL))
        fail(chore->why, FAULT(LIMIT), "a network may have %d labelled snapshots", MAX_SNAPSHOTS);
    /* Nobody else is using a network that is still hidden, or any at the very end. */
    if (failed(chore->why) || chore->object->hidden || dossier->storage->phase == STORAGE_LAST_SWEEP)
        on_held(&chore->hold);
    else
        hold_request(&chore->hold, network);
}

static void save_graph(struct chore *chore, struct graph *graph) {
    const sk_wiring *wiring = &graph->wiring;
    section *sections = chore->document.container.sections;
    sections[SECTION_INDPTR] =
        (section){wiring->indptr, (wiring->neurons + (size_t)1) * sizeof *wiring->indptr};
    sections[SECTION_TARGETS] = (section){wiring->targets, wiring->edges * sizeof *wiring->targets};
    sections[SECTION_WEIGHTS] = (section){wiring->weights, wiring->edges * sizeof *wiring->weights};
    sections[SECTION_IDS] = (section){graph->ids, wiring->neurons * sizeof *graph->ids};
    chore->document.entry->graph_digest = graph->digest;
    chore->document.body = &graph->labels;
    write_if_captured(chore);
}

static void save_job(struct chore *chore, struct job *job) {
    if (chore->dossier->latest.bytes && chore->dossier->saved_version == job->version) {
        chore_finish(chore);
        return;
    }
    chore->document.entry->graph = job->graph_ref;
    chore->document.body = job_capture(chore->arena, job, chore->why);
    chore->version = job->version;
    write_if_captured(chore);
}

void save_object(struct chore *chore) {
    begin_entry(chore);
    if (chore->dossier->erased) {
        fail(chore->why, FAULT(NOT_FOUND), "the %s has been deleted", kind_name(chore->dossier->kind));
        chore_finish(chore);
    } else if (chore->dossier->kind == KIND_NETWORK) {
        save_network(chore, (struct network *)chore->object);
    } else if (chore->dossier->kind == KIND_JOB) {
        save_job(chore, (struct job *)chore->object);
    } else {
        save_graph(chore, (struct graph *)chore->object);
    }
}

static void write_grants(void *context) {
    struct chore *chore = context;
    struct dossier *dossier = chore->dossier;
    if (!dossier->erased && document_pack(chore->arena, DOCUMENT_GRANTS, &chore->document, chore->why))
        chore->written[0] =
            write_charged(chore, name_of(dossier->id, SUFFIX_GRANTS), dossier->grants_bytes, NULL);
}

static void settle_grants(void *context) {
    struct chore *chore = context;
    if (chore->written[0])
        chore->dossier->grants_bytes = chore->written[0];
    count_written(chore);
    chore_finish(chore);
}

void save_grants(struct chore *chore) {
    PB(StoredGrants) *stored = chore->document.body = PB_NEW(chore->arena, stored_grants);
    stored->grants = object_grants(chore->arena, chore->object, &stored->n_grants);
    begin_entry(chore);
    chore_work(chore, write_grants, settle_grants);
}
