/* Writes graphs, jobs and grants. Each is captured on the loop, written on a worker, and noted on the loop.
 */
#include "daemon/codec/graph.h"
#include "daemon/codec/job.h"
#include "daemon/storage/files.h"
#include "daemon/storage/folder.h"

struct saving {
    struct task *task;
    struct files *files;
    bool exempt, narrower;
    struct document document;
    uint64_t version, written;
};

static struct saving *begin(struct object *object, struct task *task, bool exempt) {
    struct saving *saving = TASK_NEW(task, struct saving);
    *saving = (struct saving){.task = task, .files = object->files, .exempt = exempt};
    return saving;
}

/* ---- Graphs and jobs ---- */

static void capture_graph(struct arena *arena, const struct graph *graph, struct document *document) {
    document->kind = DOCUMENT_GRAPH;
    document->entry->graph_digest = (char *)graph->digest;
    document->body = labels_encode(arena, graph);
    document->arrays = arena_record(arena, PART_IDS * sizeof *document->arrays);
    for (enum graph_part part = PART_INDPTR; part <= PART_IDS; part++) {
        struct graph_array array = graph_array(graph, part);
        document->arrays[document->array_count++] = (struct section){array.values, array.count * array.size};
    }
}

static void write_main(void *context) {
    struct saving *saving = context;
    struct files *files = saving->files;
    if (files->object->type->kind == KIND_GRAPH)
        capture_graph(saving->task->arena, (struct graph *)files->object, &saving->document);
    saving->written = files_write(files, &saving->document,
                                  (struct writing){main_name(files), files->main_bytes, NULL, saving->exempt},
                                  &saving->task->fault);
}

static void note_main(void *context) {
    struct saving *saving = context;
    saving->files->main_bytes = saving->written;
    saving->files->saved_version = saving->version;
    task_end(saving->task);
}

static void save_main(void *context) {
    struct saving *saving = context;
    struct files *files = saving->files;
    struct task *task = saving->task;
    saving->version = files->object->version;
    saving->document.entry = files_entry(task->arena, files);
    bool changed = !files->main_bytes || files->saved_version != saving->version;
    if (changed && files->object->type->kind == KIND_JOB) {
        saving->document.kind = DOCUMENT_JOB;
        saving->document.entry->graph = job_graph_encode(task->arena, (struct job *)files->object);
        saving->document.body = checkpoint_encode(task->arena, (struct job *)files->object, &task->fault);
    }
    if (changed && !failed(&task->fault))
        task_work(task, EFFORT_LONG, write_main, note_main, saving);
    else
        task_end(task);
}

static void save(struct object *object, struct task *task, bool exempt) {
    if (object->type->kind == KIND_NETWORK)
        checkpoint_save((struct network *)object, exempt, task);
    else
        files_enter(object->files, task, false, save_main, begin(object, task, exempt));
}

void object_create(struct object *object, struct task *task) {
    if (storage_of(object)->folder < 0) {
        task_end(task);
        return;
    }
    files_new(object);
    save(object, task, false);
}

void object_save(struct object *object, struct task *task) {
    save(object, task, true);
}

static void release_object(void *object) {
    object_release(object);
}

struct ending {
    struct task *task;
    struct object *job;
};

static void save_ended(void *context) {
    struct ending *ending = context;
    object_save(ending->job, ending->task);
}

/* It goes through the graph's gate too, or a crash could leave a running job that has no graph. */
void job_save_ended(struct object *job, struct object *graph) {
    struct task *task = storage_task(job, NULL);
    struct ending *ending = TASK_NEW(task, struct ending);
    *ending = (struct ending){task, job};
    arena_defer(task->arena, release_object, object_retain(graph));
    files_enter(graph->files, task, false, save_ended, ending);
}

/* ---- Grants ---- */

/* With no room for a new file, taking access away writes over the old one, or else removes that. */
static void narrow_without_room(struct saving *saving, struct file_name name) {
    struct files *files = saving->files;
    struct arena *arena = saving->task->arena;
    struct fault ignored;
    struct container container;
    uint8_t *data = document_lay_out(arena, &saving->document, &container, &ignored)
                        ? arena_array(arena, container_bytes(&container), 1, &ignored)
                        : NULL;
    if (data)
        container_pack(&container, data);
    if (data && folder_overwrite(files->storage->folder, name.text, data, container_bytes(&container)) == 0)
        saving->written = container_bytes(&container);
    else if (folder_remove(files->storage->folder, name.text) != 0)
        return;
    sk_account_refund(&files->object->owner->disk, files->grants_bytes);
    charge_anyway(&files->object->owner->disk, saving->written);
    fault_clear(&saving->task->fault);
}

static void write_grants(void *context) {
    struct saving *saving = context;
    struct files *files = saving->files;
    struct file_name name = name_of(files->object->id, SUFFIX_GRANTS);
    saving->written =
        files_write(files, &saving->document, (struct writing){name, files->grants_bytes, NULL, true},
                    &saving->task->fault);
    if (!saving->written && saving->narrower)
        narrow_without_room(saving, name);
}

static void note_grants(void *context) {
    struct saving *saving = context;
    saving->files->grants_bytes = saving->written;
    saving->files->grants_stale = !saving->written;
    task_end(saving->task);
}

static void capture_grants(void *context) {
    struct saving *saving = context;
    struct arena *arena = saving->task->arena;
    PB(StoredGrants) *stored = PB_NEW(arena, stored_grants);
    stored->grants = grants_encode(arena, saving->files->object, &stored->n_grants);
    saving->document = (struct document){
        .kind = DOCUMENT_GRANTS, .entry = files_entry(arena, saving->files), .body = stored};
    task_work(saving->task, EFFORT_LONG, write_grants, note_grants, saving);
}

void grants_save(struct object *object, bool narrower, struct task *task) {
    struct saving *saving = begin(object, task, true);
    saving->narrower = narrower;
    if (storage_of(object)->folder < 0)
        task_end(task);
    else
        files_enter(object->files, task, false, capture_grants, saving);
}
