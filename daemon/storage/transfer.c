#include "daemon/storage/transfer.h"

#include "daemon/codec/network.h"
#include "daemon/storage/files.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#define MAX_READ_FILES 4 /* of one user: files whose end has been read, and that only wait for a retry */
#define MAX_READ_BYTES (1024 * MIB)

static void destroy(struct object *object) {
    arena_release(((struct file *)object)->arena);
}

static void drop_read_files(struct registry *registry, const struct user *owner) {
    const struct shelf *files = &registry->shelves[KIND_FILE];
    for (size_t i = files->count, kept = 0, bytes = 0; i-- > 0;) {
        const struct file *file = (struct file *)files->objects[i];
        if (file->object.owner == owner && file->read &&
            (++kept > MAX_READ_FILES || (bytes += file->bytes) > MAX_READ_BYTES))
            object_remove(files->objects[i]);
    }
}

struct file *file_new(struct registry *registry, struct user *owner) {
    static const struct object_type type = {.kind = KIND_FILE, .destroy = destroy};
    drop_read_files(registry, owner);
    struct file *file = object_new(registry, &type, sizeof *file, owner);
    file->arena = arena_new(&owner->host_memory);
    return file;
}

bool file_allocate(struct file *file, uint64_t bytes, struct fault *why) {
    if (bytes == 0)
        return fail(why, FAULT_INVALID, "the file is empty");
    if (bytes > MAX_FILE_BYTES)
        return fail(why, FAULT_LIMIT, "the file has %" PRIu64 " bytes, and the limit is %" PRIu64, bytes,
                    MAX_FILE_BYTES);
    file->bytes = bytes;
    return (file->data = arena_array(file->arena, bytes, 1, why)) != NULL;
}

void file_reveal(struct file *file, bool complete) {
    file->filled = complete ? file->bytes : 0;
    file->object.hidden = false;
    object_expire_after(&file->object, UPLOAD_IDLE_MS);
}

bool file_check_complete(const struct file *file, struct fault *why) {
    return file->filled == file->bytes ||
           fail(why, FAULT_CONFLICT, "only %" PRIu64 " of the file's %" PRIu64 " bytes have arrived",
                file->filled, file->bytes);
}

bool file_read(struct file *file, uint64_t offset, size_t *bytes, struct fault *why) {
    if (offset > file->bytes)
        return fail(why, FAULT_INVALID, "offset %" PRIu64 " is past the file's %" PRIu64 " bytes", offset,
                    file->bytes);
    if (!file_check_complete(file, why))
        return false;
    *bytes = MIN(file->bytes - offset, CHUNK_BYTES);
    file->read |= offset + *bytes == file->bytes;
    return true;
}

/* ---- Writing ---- */

struct piece {
    struct task *task;
    struct file *file;
    const uint8_t *data; /* what is new of it */
    size_t bytes;
};

static void copy_piece(void *context) {
    const struct piece *piece = context;
    memcpy(piece->file->data + piece->file->filled, piece->data, piece->bytes);
}

static void count_piece(void *context) {
    const struct piece *piece = context;
    piece->file->filled += piece->bytes;
    piece->file->filling = false;
    task_end(piece->task);
}

void file_write(struct file *file, uint64_t offset, const void *data, size_t bytes, struct task *task) {
    if (file->filling)
        fail(&task->fault, FAULT_CONFLICT, "another piece of this file is still being written");
    else if (offset > file->filled)
        fail(&task->fault, FAULT_INVALID,
             "a piece at offset %" PRIu64 " leaves a gap after %" PRIu64 " bytes", offset, file->filled);
    else if (bytes > file->bytes - offset)
        fail(&task->fault, FAULT_INVALID, "a piece runs past the file's %" PRIu64 " bytes", file->bytes);
    if (failed(&task->fault) || offset + bytes <= file->filled) {
        task_end(task);
        return;
    }
    size_t known = file->filled - offset;
    struct piece *piece = TASK_NEW(task, struct piece);
    *piece = (struct piece){task, file, (const uint8_t *)data + known, bytes - known};
    file->filling = true;
    task_work(task, effort_if(bytes > LOOP_BYTES), copy_piece, count_piece, piece);
}

const PB(StoredNetwork) *file_parse(struct arena *arena, const struct file *file, struct fault *why) {
    struct document document;
    if (!document_parse(arena, DOCUMENT_NETWORK, (struct section){file->data, file->bytes}, &document, why)) {
        fail_within(why, "the file cannot be imported");
        return NULL;
    }
    ((PB(StoredNetwork) *)document.body)->clock = NULL;
    return document.body;
}

/* ---- Exporting ---- */

struct exporting {
    struct task *task;
    struct network *network;
    struct file *file;
    const struct snapshot *snapshot;
    struct file_name name;
    PB(StoredNetwork) *stored;
};

/* Stored files are replaced whole, so reading one needs no gate. */
static void pack(void *context) {
    struct exporting *exporting = context;
    struct arena *arena = exporting->task->arena;
    struct fault *why = &exporting->task->fault;
    struct document document = {.kind = DOCUMENT_NETWORK, .body = exporting->stored};
    struct container container;
    if (exporting->snapshot)
        document.body = snapshot_encode(arena, exporting->network->graph, exporting->snapshot, why);
    else if (*exporting->name.text)
        snapshot_read(arena, storage_of(&exporting->network->object)->folder, exporting->name.text, &document,
                      why);
    document.entry = NULL;
    if (!failed(why) && document_lay_out(arena, &document, &container, why) &&
        file_allocate(exporting->file, container_bytes(&container), why))
        container_pack(&container, exporting->file->data);
}

static void on_packed(void *context) {
    struct exporting *exporting = context;
    file_reveal(exporting->file, true);
    task_end(exporting->task);
}

static void let_go_and_pack(void *context) {
    struct exporting *exporting = context;
    network_release(exporting->task);
    if (failed(&exporting->task->fault))
        task_end(exporting->task);
    else
        task_work(exporting->task, EFFORT_LONG, pack, on_packed, exporting);
}

static void capture(void *context) {
    struct exporting *exporting = context;
    exporting->snapshot =
        network_capture(exporting->task->arena, exporting->network, &exporting->task->fault);
}

void network_export(struct network *network, enum export_of what, const char *label, struct file *file,
                    struct task *task) {
    struct exporting *exporting = TASK_NEW(task, struct exporting);
    *exporting = (struct exporting){.task = task, .network = network, .file = file};
    if (what == EXPORT_RECORDING) {
        recording_read(network, &exporting->stored, task_await(task, let_go_and_pack, exporting));
    } else if (what == EXPORT_SNAPSHOT) {
        exporting->name = snapshot_locate(network, label, &task->fault);
        let_go_and_pack(exporting);
    } else {
        task_work(task, EFFORT_BRIEF, capture, let_go_and_pack, exporting);
    }
}
