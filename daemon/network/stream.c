/* A stream owns a bounded buffer of spikes. A read by a caller with control frees the steps before its
 * cursor; steps that are dropped unread are counted, so that a reader learns exactly what it missed. */
#include "daemon/network/stream.h"

#include "daemon/network/spike_buffer.h"
#include "daemon/rpc/handlers.h"

#include <inttypes.h>
#include <sys/param.h>

#define DEFAULT_BUFFER_BYTES (64 * MIB)
enum { DEFAULT_LEASE_MS = 10000, MAX_CURSORS = 64 };

/* Where the latest replies ended. Among dropped steps, only these can tell how many spikes came before. */
struct cursors {
    struct mark marks[MAX_CURSORS];
    size_t count;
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

    struct spike_buffer buffer;
    struct mark first, acknowledged;
    struct cursors controllers, onlookers; /* apart, so that onlookers cannot crowd the others out */
};

static struct stream *stream_at(const struct link *link) {
    return CONTAINER_OF(link, struct stream, link);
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
    struct fault why;
    if (!spike_buffer_add(&stream->buffer, &stream->filter, result, &why)) {
        log_warning("a stream has ended", log_text("reason", why.message));
        end(stream);
        return;
    }
    if (!stream->lossless || clocked)
        spike_buffer_fit(&stream->buffer, stream->buffer_bytes);
    calls_wake(&stream->readers);
}

void streams_publish(struct network *network, const sk_result *result) {
    LIST_EACH (at, &network->streams) {
        if (result->steps)
            publish(stream_at(at), result, network->run->clocked);
    }
}

static uint64_t room(const struct stream *stream) {
    return stream->lossless
               ? stream->buffer_bytes - MIN(spike_buffer_bytes(&stream->buffer), stream->buffer_bytes)
               : UINT64_MAX / 2;
}

uint64_t streams_room(const struct network *network) {
    uint64_t least = UINT64_MAX / 2;
    LIST_EACH (at, &network->streams) {
        least = MIN(least, room(stream_at(at)));
    }
    return least;
}

static uint64_t lease_left_ms(const struct stream *stream) {
    return stream->lease_ms - MIN((now_ns() - stream->read_ns) / NS_PER_MS, stream->lease_ms);
}

bool streams_block(struct network *network) {
    bool blocked = false;
    LIST_EACH (at, &network->streams) {
        struct stream *stream = stream_at(at);
        if (room(stream))
            continue;
        timer_start(stream->lease, lease_left_ms(stream));
        blocked = true;
    }
    return blocked;
}

static void on_lease_timer(void *context) {
    struct stream *stream = context;
    if (!room(stream) && !lease_left_ms(stream)) {
        stream->lossless = false;
        stream->lease_expired = true;
    }
    if (stream->network)
        network_advance(stream->network);
}

void streams_regrant(struct network *network) {
    LIST_EACH (at, &network->streams) {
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
    spike_buffer_drop_before(&stream->buffer, stream->buffer.tail.step);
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
    spike_buffer_init(&stream->buffer, network->simulation->step);
    stream->first = stream->acknowledged = stream->buffer.head;
    list_append(&network->streams, &stream->link);
    object_reveal(&stream->object);
    if (!network->object.listed)
        end(stream);
    PB(Stream) *reply = CALL_RESULT(call, STREAM);
    reply->id = stream->object.id;
    reply->epoch = network->epoch;
    reply->step = stream->first.step;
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
    stream->lease = timer_new(call->server->loop, on_lease_timer, stream);
    list_init(&stream->readers);
    if (call_create(call, &stream->object, ""))
        call_work(call, effort_if(request->neurons != NULL), parse_filter, attach);
    else
        call_finish(call);
}

/* ---- Reading ---- */

static bool has_control(const struct call *call) {
    return object_access(call->object, call->caller) >= ACCESS_CONTROL;
}

/* The mark of a cursor that is at or before the buffer's head, or NULL. */
static const struct mark *find_mark(const struct stream *stream, const struct cursors *cursors,
                                    uint64_t step) {
    const struct mark *fixed[] = {&stream->buffer.head, &stream->acknowledged, &stream->first};
    for (size_t i = 0; i < sizeof fixed / sizeof *fixed; i++)
        if (fixed[i]->step == step)
            return fixed[i];
    for (size_t i = 0; i < MIN(cursors->count, MAX_CURSORS); i++)
        if (cursors->marks[i].step == step)
            return &cursors->marks[i];
    return NULL;
}

static struct cursors *cursors_of(const struct call *call) {
    struct stream *stream = (struct stream *)call->object;
    return has_control(call) ? &stream->controllers : &stream->onlookers;
}

static bool accept_cursor(struct call *call) {
    struct stream *stream = (struct stream *)call->object;
    struct spike_buffer *buffer = &stream->buffer;
    uint64_t cursor = call->request->read_stream->step;
    uint64_t earliest = has_control(call) ? stream->acknowledged.step : stream->first.step;
    if (cursor < earliest || cursor > buffer->tail.step)
        return fail(&call->fault, FAULT(INVALID),
                    "the cursor is step %" PRIu64 ", but the stream's unread steps are from %" PRIu64
                    " to %" PRIu64,
                    cursor, earliest, buffer->tail.step);
    if (cursor < buffer->head.step && !find_mark(stream, cursors_of(call), cursor))
        return fail(&call->fault, FAULT(INVALID),
                    "step %" PRIu64 " has been dropped, and is not a cursor that the stream gave out lately",
                    cursor);
    if (has_control(call)) {
        spike_buffer_drop_before(buffer, cursor);
        stream->acknowledged = *find_mark(stream, &stream->controllers, cursor);
        stream->read_ns = now_ns();
    }
    return true;
}

static void reply_data(struct call *call) {
    const PB(ReadStream) *request = call->request->read_stream;
    struct stream *stream = (struct stream *)call->object;
    const struct spike_buffer *buffer = &stream->buffer;
    struct cursors *cursors = cursors_of(call);
    struct spike_ropes spikes = {.compact = request->compact_spikes};
    struct mark begin, end;
    uint64_t max_bytes = request->max_bytes ? MIN(request->max_bytes, FULL_REPLY_BYTES) : CHUNK_BYTES;
    spike_buffer_read(buffer, MAX(request->step, buffer->head.step), max_bytes, call->reply->arena, &spikes,
                      &begin, &end);

    PB(StreamData) *data = CALL_RESULT(call, STREAM_DATA);
    data->spikes = spikes_message(call->reply->arena, begin.step, &spikes, &call->reply->ropes, &call->fault);
    data->next_step = end.step;
    data->missed_steps = begin.step - request->step;
    data->missed_spikes =
        data->missed_steps ? begin.spikes - find_mark(stream, cursors, request->step)->spikes : 0;
    data->lease_expired = stream->lease_expired;
    data->ended = !stream->network && end.step == buffer->tail.step;
    if (end.step > request->step)
        cursors->marks[cursors->count++ % MAX_CURSORS] = end;
    call_finish(call);
}

static void on_woken(struct call *call) {
    (accept_cursor(call) ? reply_data : call_finish)(call);
}

void handle_read_stream(struct call *call) {
    const PB(ReadStream) *request = call->request->read_stream;
    struct stream *stream = (struct stream *)call->object;
    struct network *network = stream->network;
    if (!accept_cursor(call))
        call_finish(call);
    else if (network && request->step == stream->buffer.tail.step)
        call_wait(call, &stream->readers, request->wait_ms, on_woken);
    else
        reply_data(call);
    if (network)
        network_advance(network);
}
