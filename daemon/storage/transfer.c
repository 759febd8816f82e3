/* Export and import, and the files in transit that carry them. A file is an object of its maker's, in host
 * memory. Its bytes never change once it is complete; until then one request at a time adds to them. */
#include "daemon/network/network.h"
#include "daemon/storage/calls.h"
#include "daemon/storage/snapshots.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#define MAX_FILE_BYTES (MAX_BODY_BYTES + 64 * KIB)
#define MAX_READ_FILES 4 /* of one user: files whose end has been read, and that only wait for a retry */

struct file {
    struct object object;
    struct arena *arena; /* charged to the owner */
    uint8_t *data;
    uint64_t bytes, filled;
    bool filling, read;
};

static void destroy_file(struct object *object) {
    arena_release(((struct file *)object)->arena);
}

static const struct object_type file_type = {
    .kind = KIND_FILE, .idle_ms = UPLOAD_IDLE_MS, .destroy = destroy_file};

static void drop_read_files(struct server *server, const struct tenant *owner) {
    const struct shelf *files = &server->registry.shelves[KIND_FILE];
    for (size_t i = files->count, kept = 0; i-- > 0;)
        if (files->objects[i]->owner == owner && ((struct file *)files->objects[i])->read &&
            ++kept > MAX_READ_FILES)
            object_remove(files->objects[i]);
}

static struct file *begin_file(struct call *call) {
    drop_read_files(call->server, call->caller);
    struct file *file = object_new(call->server, &file_type, sizeof *file, call->caller);
    file->arena = arena_new(&call->caller->host_memory);
    return call_create(call, &file->object, "") ? file : NULL;
}

static bool allocate(struct file *file, uint64_t bytes, struct fault *why) {
    file->bytes = bytes;
    return (file->data = arena_array(file->arena, bytes, 1, why)) != NULL;
}

static void reply_with_file(struct call *call, struct file *file) {
    if (call->created)
        object_reveal(call->created);
    PB(File) *reply = CALL_RESULT(call, FILE);
    reply->id = file->object.id;
    reply->bytes = file->bytes;
    call_finish(call);
}

/* ---- Export ---- */

static void reply_exported(struct call *call) {
    struct file *file = (struct file *)call->created;
    file->filled = file->bytes;
    reply_with_file(call, file);
}

static void pack_file(struct call *call, struct document *document) {
    struct file *file = (struct file *)call->created;
    document->entry = NULL;
    if (document_pack(call->scratch, DOCUMENT_NETWORK, document, &call->fault) &&
        allocate(file, container_bytes(&document->container), &call->fault))
        container_pack(&document->container, file->data);
}

static void pack_captured(struct call *call) {
    pack_file(call, &(struct document){.body = call->state});
}

static void pack_saved(struct call *call) {
    struct document document;
    if (snapshot_read(call->scratch, call->state, &document, &call->fault))
        pack_file(call, &document);
}

static void capture_present(struct call *call) {
    call->state = simulation_capture(call->scratch, call_network(call)->simulation, &call->fault);
}

static void capture_recording(struct call *call) {
    const struct network *network = call_network(call);
    call->state =
        recording_capture(call->scratch, network->recording, network->simulation->step, &call->fault);
}

static void let_go_and_pack(struct call *call) {
    hold_release(&call->hold);
    call_work(call, EFFORT_LONG, pack_captured, reply_exported);
}

void handle_export_network(struct call *call) {
    const PB(Export) *request = call->request->export_network;
    if (!begin_file(call)) {
        call_finish(call);
    } else if (request->what_case == PB_ENUM(EXPORT__WHAT_SNAPSHOT)) {
        hold_release(&call->hold);
        if ((call->state = snapshot_locate(call, request->snapshot)))
            call_work(call, EFFORT_LONG, pack_saved, reply_exported);
        else
            call_finish(call);
    } else if (request->what_case != PB_ENUM(EXPORT__WHAT_RECORDING)) {
        call_work(call, EFFORT_BRIEF, capture_present, let_go_and_pack);
    } else if (call_network(call)->recording) {
        call_work(call, EFFORT_BRIEF, capture_recording, let_go_and_pack);
    } else {
        call_refuse(call, FAULT(CONFLICT), "network '%s' has no recording", call->object->name);
    }
}

/* ---- Files ---- */

static bool check_complete(const struct file *file, struct fault *why) {
    return file->filled == file->bytes ||
           fail(why, FAULT(CONFLICT), "only %" PRIu64 " of the file's %" PRIu64 " bytes have arrived",
                file->filled, file->bytes);
}

void handle_read_file(struct call *call) {
    struct file *file = (struct file *)call->object;
    uint64_t offset = call->request->read_file->offset;
    if (offset > file->bytes) {
        fail(&call->fault, FAULT(INVALID), "offset %" PRIu64 " is past the file's %" PRIu64 " bytes", offset,
             file->bytes);
    } else if (check_complete(file, &call->fault)) {
        PB(FileData) *reply = CALL_RESULT(call, FILE_DATA);
        reply->data = (ProtobufCBinaryData){MIN(file->bytes - offset, CHUNK_BYTES), file->data + offset};
        arena_keep(call->reply->arena, file->arena);
        file->read |= offset + reply->data.len == file->bytes;
    }
    call_finish(call);
}

static bool check_piece(const struct file *file, const PB(WriteFile) *piece, struct fault *why) {
    if (file->filling)
        return fail(why, FAULT(CONFLICT), "another piece of this file is still being written");
    if (piece->offset > file->filled)
        return fail(why, FAULT(INVALID), "a piece at offset %" PRIu64 " leaves a gap after %" PRIu64 " bytes",
                    piece->offset, file->filled);
    return piece->data.len <= file->bytes - piece->offset ||
           fail(why, FAULT(INVALID), "a piece runs past the file's %" PRIu64 " bytes", file->bytes);
}

/* A piece may be sent again, so only what is new is taken. */
static void copy_piece(struct call *call) {
    const PB(WriteFile) *piece = call->request->write_file;
    struct file *file = call->state;
    size_t known = file->filled - piece->offset;
    memcpy(file->data + file->filled, piece->data.data + known, piece->data.len - known);
}

static void count_piece(struct call *call) {
    struct file *file = call->state;
    file->filled = call->request->write_file->offset + call->request->write_file->data.len;
    file->filling = false;
    reply_with_file(call, file);
}

static struct file *begin_import(struct call *call, uint64_t bytes) {
    if (bytes == 0)
        fail(&call->fault, FAULT(INVALID), "the file is empty");
    else if (bytes > MAX_FILE_BYTES)
        fail(&call->fault, FAULT(LIMIT), "the file has %" PRIu64 " bytes, and the limit is %" PRIu64, bytes,
             MAX_FILE_BYTES);
    struct file *file = failed(&call->fault) ? NULL : begin_file(call);
    return file && allocate(file, bytes, &call->fault) ? file : NULL;
}

void handle_write_file(struct call *call) {
    const PB(WriteFile) *piece = call->request->write_file;
    struct file *file = call->state =
        call->object ? (struct file *)call->object : begin_import(call, piece->bytes);
    if (!file || !check_piece(file, piece, &call->fault)) {
        call_finish(call);
    } else if (piece->offset + piece->data.len <= file->filled) {
        reply_with_file(call, file);
    } else {
        file->filling = true;
        call_work(call, effort_if(piece->data.len > LOOP_BYTES), copy_piece, count_piece);
    }
}

/* ---- Import ---- */

static void parse_file(struct call *call) {
    const struct file *file = (const struct file *)call->object;
    struct document document;
    if (document_parse(call->scratch, DOCUMENT_NETWORK, (section){file->data, file->bytes}, &document,
                       &call->fault))
        call->state = document.body;
    else
        fail_within(&call->fault, "the file cannot be imported");
}

/* The one named; or else one with this digest, the caller's own before any that is shared. */
static struct object *choose_graph(struct call *call, const char *digest) {
    if (call->request->import_network->graph)
        return call_authorise(call, KIND_GRAPH, call->request->import_network->graph, ACCESS_READ);
    const struct shelf *graphs = &call->server->registry.shelves[KIND_GRAPH];
    struct object *chosen = NULL;
    for (size_t i = 0; i < graphs->count && !(chosen && chosen->owner == call->caller); i++) {
        struct object *graph = graphs->objects[i];
        if (!graph->hidden && object_access(graph, call->caller) >= ACCESS_READ &&
            strcmp(((struct graph *)graph)->digest, digest) == 0)
            chosen = graph;
    }
    if (!chosen)
        fail(&call->fault, FAULT(NOT_FOUND), "upload the file's graph first: none here has its digest, %.64s",
             digest);
    return chosen;
}

static void reply_imported(struct call *call) {
    PB(Imported) *reply = call->reply->response.imported;
    reply->network = object_ref(call->reply->arena, call->created);
    reply->network->epoch = ((struct network *)call->created)->epoch;
    object_remove(call->object);
    call_finish(call);
}

static void create_imported(struct call *call) {
    const PB(StoredNetwork) *stored = call->state;
    PB(Imported) *reply = CALL_RESULT(call, IMPORTED);
    reply->step = stored->step;
    reply->end_step = MAX(stored->step, stored->end_step);
    struct graph *graph = (struct graph *)choose_graph(call, stored->graph_digest);
    if (graph && call_create(call, &network_new(call->server, call->caller, graph)->object,
                             call->request->import_network->name))
        network_create(call, stored, reply_imported);
    else
        call_finish(call);
}

void handle_import_network(struct call *call) {
    if (check_complete((struct file *)call->object, &call->fault))
        call_work(call, EFFORT_LONG, parse_file, create_imported);
    else
        call_finish(call);
}
