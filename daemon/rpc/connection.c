#include "daemon/rpc/connection.h"

#include <inttypes.h>
#include <string.h>

struct connection {
    struct presence presence; /* its arena holds the connection */
    struct assembly *assembly;
};

static void drop_assembly(struct connection *connection) {
    if (connection->assembly)
        arena_release(connection->assembly->arena);
    connection->assembly = NULL;
}

static void on_close(void *context) {
    struct connection *connection = context;
    drop_assembly(connection);
    connection->presence.left_ns = now_ns();
    arena_release(connection->presence.arena);
}

static struct connection *connection_of(const struct call *call) {
    struct peer *peer = call->exchange->peer;
    if (peer && !peer->context) {
        struct arena *arena = arena_sized(NULL, sizeof(struct connection) + sizeof(max_align_t));
        struct connection *connection = peer->context = arena_record(arena, sizeof *connection);
        connection->presence.arena = arena;
        peer->on_close = on_close;
    }
    return peer ? peer->context : NULL;
}

const struct presence *connection_presence(const struct call *call) {
    const struct connection *connection = connection_of(call);
    return connection ? &connection->presence : NULL;
}

/* ---- Pieces ---- */

struct copying {
    struct assembly *assembly;
    call_step whole;
};

static bool begin(struct connection *connection, size_t bytes, struct user *sender, struct fault *why) {
    drop_assembly(connection);
    struct arena *arena = arena_new(&sender->host_memory);
    struct assembly *assembly = connection->assembly = arena_record(arena, sizeof *assembly);
    *assembly = (struct assembly){
        .arena = arena, .sender = sender, .data = arena_array(arena, bytes, 1, why), .bytes = bytes};
    if (!assembly->data)
        drop_assembly(connection);
    return connection->assembly != NULL;
}

static bool check_piece(struct connection *connection, const PB(Piece) *piece, struct user *sender,
                        struct fault *why) {
    if (piece->total > MAX_REQUEST_BYTES)
        return fail(why, FAULT_LIMIT, "the request has %" PRIu64 " bytes, and the limit is %" PRIu64,
                    piece->total, MAX_REQUEST_BYTES);
    if (!piece->data.len || piece->offset > piece->total || piece->data.len > piece->total - piece->offset)
        return fail(why, FAULT_INVALID,
                    "a piece of %zu bytes at %" PRIu64 " is not part of a request of %" PRIu64,
                    piece->data.len, piece->offset, piece->total);
    if (piece->offset == 0 && !begin(connection, piece->total, sender, why))
        return false;
    const struct assembly *assembly = connection->assembly;
    return (assembly && !assembly->filling && piece->offset == assembly->filled &&
            piece->total == assembly->bytes && sender == assembly->sender) ||
           fail(why, FAULT_CONFLICT,
                "the piece at %" PRIu64 " does not follow the last one on this connection", piece->offset);
}

static void copy_piece(struct call *call) {
    const PB(Piece) *piece = call->request->piece;
    memcpy(((struct copying *)call->state)->assembly->data + piece->offset, piece->data.data,
           piece->data.len);
}

static void on_copied(struct call *call) {
    struct copying *copying = call->state;
    struct assembly *assembly = call->state = copying->assembly;
    assembly->filled += call->request->piece->data.len;
    assembly->filling = false;
    if (assembly->filled == assembly->bytes) {
        copying->whole(call);
    } else {
        arena_release(assembly->arena);
        call_finish(call);
    }
}

void connection_take_piece(struct call *call, call_step whole) {
    const PB(Piece) *piece = call->request->piece;
    struct connection *connection = connection_of(call);
    if (call->request->call_case)
        fail(&call->task.fault, FAULT_INVALID, "a request holds a call or a piece, not both");
    if (!connection || failed(&call->task.fault) ||
        !check_piece(connection, piece, call->task.user, &call->task.fault)) {
        call_finish(call);
        return;
    }
    struct copying *copying = call->state = TASK_NEW(&call->task, struct copying);
    *copying = (struct copying){connection->assembly, whole};
    arena_retain(copying->assembly->arena);
    copying->assembly->filling = true;
    if (piece->offset + piece->data.len == piece->total)
        drop_assembly(connection);
    call_work(call, effort_if(piece->data.len > LOOP_BYTES), copy_piece, on_copied);
}
