/* A stream owns a list of pieces, one for each slice, which it shares with the replies that carry them.
 *
 * Its steps fall in three ranges: acknowledged, then dropped, then buffered. */
#include "daemon/network/stream.h"

#include "daemon/rpc/handlers.h"

#include <inttypes.h>
#include <sys/param.h>

#define DEFAULT_BUFFER_BYTES (64 * MIB)
enum { DEFAULT_LEASE_MS = 10000, MAX_MARKS = 16, PIECE_OVERHEAD = 1024, MIN_PIECES = 4096 };

struct piece {
    struct link link;
    struct arena *arena;
    struct spike_block block;
};

/* A step, and how many of the stream's spikes came before it. */
struct mark {
    uint64_t step, spikes;
};

struct stream {
    struct object object;
    struct arena *arena;
    struct network *network; /* NULL once it has ended */
    struct link link;        /* in the network's streams */
    struct spike_filter filter;
    uint64_t buffer_bytes, lease_ms, read_ns;
    bool lossless, lease_expired;
    struct timer *lease;
    struct link readers;

    struct link pieces;
    size_t piece_count;
    struct mark acknowledged, head, tail;
    struct mark marks[MAX_MARKS]; /* where the latest replies ended, and so where a cursor may be */
    size_t mark_count;
};

static struct stream *stream_at(const struct link *link) {
    return CONTAINER_OF(link, struct stream, link);
}

/* ---- The buffer ---- */

/* Many small pieces cost memory of their own, which counts too. */
static uint64_t buffered_bytes(const struct stream *stream) {
    uint64_t values = stream->tail.step - stream->head.step + stream->tail.spikes - stream->head.spikes;
    return values * sizeof(uint32_t) + (MAX(stream->piece_count, MIN_PIECES) - MIN_PIECES) * PIECE_OVERHEAD;
}

/* The longest start of a block that has at most so many steps and values. */
static struct spike_block block_start(struct spike_block block, uint64_t steps, uint64_t values) {
    if (block.steps <= steps && block.steps + block.count <= values)
        return block;
    size_t kept = 0, count = 0;
    while (kept < MIN(steps, block.steps) && kept + 1 + count + block.per_step[kept] <= values)
        count += block.per_step[kept++];
    block.steps = kept;
    block.count = count;
    return block;
}

static struct piece *first_piece(const struct stream *stream) {
    return CONTAINER_OF(stream->pieces.next, struct piece, link);
}

static void drop_before(struct stream *stream, uint64_t step) {
    while (stream->head.step < step) {
        struct piece *piece = first_piece(stream);
        struct spike_block *block = &piece->block,
                           gone = block_start(*block, step - stream->head.step, UINT64_MAX);
        stream->head.step += gone.steps;
        stream->head.spikes += gone.count;
        *block = (struct spike_block){stream->head.step, block->steps - gone.steps, block->count - gone.count,
                                      block->per_step + gone.steps, block->neurons + gone.count};
        if (!block->steps) {
            link_remove(&piece->link);
            stream->piece_count--;
            arena_release(piece->arena);
        }
    }
}

/* Drops the oldest steps, but never the newest. */
static void fit_buffer(struct stream *stream) {
    while (buffered_bytes(stream) > stream->buffer_bytes && stream->head.step + 1 < stream->tail.step) {
        uint64_t excess = (buffered_bytes(stream) - stream->buffer_bytes) / sizeof(uint32_t);
        uint64_t steps = MAX(block_start(first_piece(stream)->block, UINT64_MAX, excess).steps, 1);
        drop_before(stream, MIN(stream->head.step + steps, stream->tail.step - 1));
    }
}

/* ---- The network's side ---- */

static void end(struct stream *stream) {
    link_remove(&stream->link);
    stream->network = NULL;
    calls_wake(&stream->readers);
}

void streams_end(struct network *network) {
    while (!list_empty(&network->streams))
        end(stream_at(network->streams.next));
}

static void publish(struct stream *stream, const sk_result *result, bool clocked) {
    struct arena *arena = arena_new(NULL);
    struct piece *piece = arena_record(arena, sizeof *piece);
    *piece = (struct piece){.arena = arena, .block = slice_spikes(result)};
    struct fault why;
    if (!spike_block_copy(arena, &stream->filter, &piece->block, &why)) {
        log_warning("a stream has ended", log_text("reason", why.message));
        arena_release(arena);
        end(stream);
        return;
    }
    list_append(&stream->pieces, &piece->link);
    stream->piece_count++;
    stream->tail.step += piece->block.steps;
    stream->tail.spikes += piece->block.count;
    if (!stream->lossless || clocked)
        fit_buffer(stream);
    calls_wake(&stream->readers);
}

void streams_publish(struct network *network, const sk_result *result) {
    LIST_EACH(at, &network->streams) {
        if (result->steps)
            publish(stream_at(at), result, network->run->clocked);
    }
}

static uint64_t room(const struct stream *stream) {
    return stream->lossless ? stream->buffer_bytes - MIN(buffered_bytes(stream), stream->buffer_bytes)
                            : UINT64_MAX / 2;
}

uint64_t streams_room(const struct network *network) {
    uint64_t least = UINT64_MAX / 2;
    LIST_EACH(at, &network->streams) {
        least = MIN(least, room(stream_at(at)));
    }
    return least;
}

bool streams_block(struct network *network) {
    bool blocked = false;
    LIST_EACH(at, &network->streams) {
        struct stream *stream = stream_at(at);
        if (room(stream))
            continue;
        uint64_t waited_ms = (now_ns() - stream->read_ns) / NS_PER_MS;
        timer_start(stream->lease, stream->lease_ms - MIN(waited_ms, stream->lease_ms));
        blocked = true;
    }
    return blocked;
}

static void on_lease_expired(void *context) {
    struct stream *stream = context;
    stream->lossless = false;
    stream->lease_expired = true;
    if (stream->network)
        network_advance(stream->network);
}

void streams_regrant(struct network *network) {
    LIST_EACH(at, &network->streams) {
        struct stream *stream = stream_at(at);
        enum access access = object_access(&network->object, stream->object.owner);
        if (access < ACCESS_CONTROL && stream->lossless) {
            stream->lossless = false;
            stream->lease_expired = true;
        }
        if (access < ACCESS_READ)
            end(stream);
    }
    network_advance(network);
}

/* ---- The object ---- */

static void halt(struct object *object) {
    struct stream *stream = (struct stream *)object;
    struct network *network = stream->network;
    calls_wake(&stream->readers);
    if (object->listed || !network)
        return;
    end(stream);
    network_advance(network);
}

static void retire(struct object *object) {
    timer_free(((struct stream *)object)->lease);
}

static void destroy(struct object *object) {
    struct stream *stream = (struct stream *)object;
    drop_before(stream, stream->tail.step);
    arena_release(stream->arena);
}

static void parse_filter(struct call *call) {
    struct stream *stream = (struct stream *)call->created;
    if (arena_charge(stream->arena, stream->buffer_bytes, &call->fault))
        spike_filter_parse(stream->arena, call_network(call)->graph, call->request->subscribe->neurons,
                           &stream->filter, &call->fault);
}

static void attach(struct call *call) {
    struct stream *stream = (struct stream *)call->created;
    struct network *network = stream->network = call_network(call);
    stream->read_ns = now_ns();
    stream->acknowledged = stream->head = stream->tail = (struct mark){network->simulation->step, 0};
    list_append(&network->streams, &stream->link);
    object_reveal(&stream->object);
    if (!network->object.listed)
        end(stream);
    PB(Stream) *reply = CALL_RESULT(call, STREAM);
    reply->id = stream->object.id;
    reply->epoch = network->epoch;
    reply->step = stream->head.step;
    call_finish(call);
}

void handle_subscribe(struct call *call) {
    static const struct object_type type = {
        .kind = KIND_STREAM, .idle_ms = STREAM_IDLE_MS, .halt = halt, .retire = retire, .destroy = destroy};
    const PB(Subscribe) *request = call->request->subscribe;
    if (request->lossless && !call_authorise(call, KIND_NETWORK, request->network, ACCESS_CONTROL)) {
        call_finish(call);
        return;
    }
    if (request->buffer_bytes > MAX_STREAM_BYTES || request->lease_ms > MAX_LEASE_MS) {
        call_refuse(call, FAULT(LIMIT), "a stream's buffer is at most %" PRIu64 " bytes, and its lease %d ms",
                    MAX_STREAM_BYTES, MAX_LEASE_MS);
        return;
    }
    struct stream *stream = object_new(call->server, &type, sizeof *stream, call->caller);
    stream->arena = arena_new(&call->caller->host_memory);
    stream->buffer_bytes = request->buffer_bytes ? request->buffer_bytes : DEFAULT_BUFFER_BYTES;
    stream->lease_ms = request->lease_ms ? request->lease_ms : DEFAULT_LEASE_MS;
    stream->lossless = request->lossless;
    stream->lease = timer_new(call->server->loop, on_lease_expired, stream);
    list_init(&stream->pieces);
    list_init(&stream->readers);
    if (call_create(call, &stream->object, ""))
        call_work(call, effort_if(request->neurons != NULL), parse_filter, attach);
    else
        call_finish(call);
}

/* ---- Reading ---- */

/* Moves `acknowledged` to the cursor. Among dropped steps, only a mark can tell how many spikes came before.
 */
static bool acknowledge(struct stream *stream, uint64_t cursor, struct fault *why) {
    if (cursor < stream->acknowledged.step || cursor > stream->tail.step)
        return fail(why, FAULT(INVALID),
                    "the cursor is step %" PRIu64 ", but the stream's unread steps are from %" PRIu64
                    " to %" PRIu64,
                    cursor, stream->acknowledged.step, stream->tail.step);
    drop_before(stream, cursor);
    if (cursor == stream->head.step)
        stream->acknowledged = stream->head;
    for (size_t i = 0; i < MIN(stream->mark_count, MAX_MARKS); i++)
        if (stream->marks[i].step == cursor)
            stream->acknowledged = stream->marks[i];
    return stream->acknowledged.step == cursor ||
           fail(why, FAULT(INVALID),
                "step %" PRIu64 " has been dropped, and is not a cursor that the stream gave out", cursor);
}

static struct mark gather(const struct stream *stream, struct arena *arena, uint64_t max_bytes,
                          struct spike_ropes *spikes) {
    struct mark end = stream->head;
    uint64_t values = max_bytes / sizeof(uint32_t);
    size_t pieces = 0;
    LIST_EACH(at, &stream->pieces) {
        const struct piece *piece = CONTAINER_OF(at, struct piece, link);
        if (!pieces)
            values = MAX(values, 1 + (uint64_t)piece->block.per_step[0]);
        struct spike_block block = block_start(piece->block, UINT64_MAX, values);
        arena_keep(arena, piece->arena);
        spike_ropes_append(arena, spikes, &block);
        end = (struct mark){end.step + block.steps, end.spikes + block.count};
        values -= block.steps + block.count;
        if (block.steps < piece->block.steps || ++pieces == LOOP_ENTRIES)
            break;
    }
    return end;
}

static void reply_data(struct call *call) {
    const PB(ReadStream) *request = call->request->read_stream;
    struct stream *stream = (struct stream *)call->object;
    stream->read_ns = now_ns();
    if (!acknowledge(stream, request->step, &call->fault)) {
        call_finish(call);
        return;
    }
    struct spike_ropes spikes = {0};
    uint64_t max_bytes = request->max_bytes ? MIN(request->max_bytes, FULL_REPLY_BYTES) : CHUNK_BYTES;
    struct mark end = gather(stream, call->reply->arena, max_bytes, &spikes);
    stream->marks[stream->mark_count++ % MAX_MARKS] = end;

    PB(StreamData) *data = CALL_RESULT(call, STREAM_DATA);
    data->spikes =
        spikes_message(call->reply->arena, stream->head.step, &spikes, &call->reply->ropes, &call->fault);
    data->next_step = end.step;
    data->missed_steps = stream->head.step - stream->acknowledged.step;
    data->missed_spikes = stream->head.spikes - stream->acknowledged.spikes;
    data->lease_expired = stream->lease_expired;
    data->ended = !stream->network && end.step == stream->tail.step;
    call_finish(call);
}

void handle_read_stream(struct call *call) {
    const PB(ReadStream) *request = call->request->read_stream;
    struct stream *stream = (struct stream *)call->object;
    if (!acknowledge(stream, request->step, &call->fault)) {
        call_finish(call);
        return;
    }
    stream->read_ns = now_ns();
    timer_stop(stream->lease);
    if (stream->network)
        network_advance(stream->network);
    bool waits = stream->network && request->step == stream->tail.step;
    call_wait(call, &stream->readers, waits ? request->wait_ms : 0, reply_data);
}
