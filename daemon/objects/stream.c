#include "daemon/objects/stream.h"

#include <inttypes.h>
#include <sys/param.h>

#define DEFAULT_BUFFER_BYTES (64 * MIB)
enum { DEFAULT_LEASE_MS = 10000, ORPHAN_MS = 3000 /* without a read, once its network has been deleted */ };

static void charge_only(struct stream *stream, uint64_t bytes) {
    uint64_t kept = MIN(bytes, stream->charged_bytes);
    sk_account_refund(&stream->object.owner->host_memory, stream->charged_bytes - kept);
    stream->charged_bytes = kept;
}

static void empty(struct stream *stream) {
    spike_buffer_drop_before(&stream->buffer, stream->buffer.tail.step);
    charge_only(stream, 0);
}

void stream_settle(struct stream *stream) {
    charge_only(stream, spike_buffer_bytes(&stream->buffer));
    if (stream->orphaned)
        timer_start(stream->timer, ORPHAN_MS);
}

uint64_t stream_lease_left_ms(const struct stream *stream) {
    uint64_t silent_ms = (now_ns() - stream->read_ns) / NS_PER_MS;
    return stream->lease_ms - MIN(silent_ms, stream->lease_ms);
}

static void on_timer(void *context) {
    struct stream *stream = context;
    struct network *network = stream_network(stream);
    if (stream->orphaned && !stream->subscriber)
        empty(stream);
    if (is_linked(&stream->lossless) && spike_buffer_bytes(&stream->buffer) >= stream->buffer_bytes &&
        !stream_lease_left_ms(stream))
        stream_lose_hold(stream);
    if (network)
        network_advance(network);
}

static void halt(struct object *object) {
    struct stream *stream = (struct stream *)object;
    struct network *network = stream_network(stream);
    tasks_wake(&stream->readers);
    if (!object->listed)
        stream_end(stream);
    if (network)
        network_advance(network);
}

static void retire(struct object *object) {
    timer_free(((struct stream *)object)->timer);
}

static void destroy(struct object *object) {
    struct stream *stream = (struct stream *)object;
    empty(stream);
    arena_release(stream->arena);
}

struct stream *stream_new(struct registry *registry, struct user *owner, uint64_t buffer_bytes,
                          uint64_t lease_ms) {
    static const struct object_type type = {
        .kind = KIND_STREAM, .halt = halt, .retire = retire, .destroy = destroy};
    struct stream *stream = object_new(registry, &type, sizeof *stream, owner);
    stream->arena = arena_new(&owner->host_memory);
    stream->buffer_bytes = buffer_bytes ? buffer_bytes : DEFAULT_BUFFER_BYTES;
    stream->lease_ms = lease_ms ? lease_ms : DEFAULT_LEASE_MS;
    stream->timer = timer_new(on_timer, stream);
    list_init(&stream->readers);
    return stream;
}

bool stream_reserve(struct stream *stream, struct fault *why) {
    if (stream->buffer_bytes > MAX_STREAM_BYTES || stream->lease_ms > MAX_LEASE_MS)
        return fail(why, FAULT_LIMIT, "a stream's buffer is at most %" PRIu64 " bytes, and its lease %d ms",
                    MAX_STREAM_BYTES, MAX_LEASE_MS);
    if (!charge(&stream->object.owner->host_memory, stream->buffer_bytes, why))
        return false;
    stream->charged_bytes = stream->buffer_bytes;
    return true;
}

/* ---- Reading ---- */

struct reading {
    struct task *task;
    struct stream *stream;
    struct stream_read *read;
    uint64_t published_step;
    bool waited;
};

/* The mark of a cursor that is at or before the buffer's head, or NULL. */
static const struct mark *find_mark(const struct stream *stream, const struct stream_read *read) {
    const struct cursors *cursors = read->acknowledges ? &stream->controllers : &stream->onlookers;
    const struct mark *fixed[] = {&stream->buffer.head, &stream->acknowledged, &stream->first};
    for (size_t i = 0; i < sizeof fixed / sizeof *fixed; i++)
        if (fixed[i]->step == read->cursor)
            return fixed[i];
    for (size_t i = 0; i < MIN(cursors->count, MAX_CURSORS); i++)
        if (cursors->marks[i].step == read->cursor)
            return &cursors->marks[i];
    return NULL;
}

static bool accept_cursor(struct stream *stream, const struct stream_read *read, struct fault *why) {
    struct spike_buffer *buffer = &stream->buffer;
    uint64_t cursor = read->cursor,
             earliest = read->acknowledges ? stream->acknowledged.step : stream->first.step;
    if (cursor < earliest || cursor > buffer->tail.step)
        return fail(why, FAULT_INVALID,
                    "the cursor is step %" PRIu64 ", but the stream's unread steps are from %" PRIu64
                    " to %" PRIu64,
                    cursor, earliest, buffer->tail.step);
    if (cursor < buffer->head.step && !find_mark(stream, read))
        return fail(why, FAULT_INVALID,
                    "step %" PRIu64 " has been dropped, and is not a cursor that the stream gave out lately",
                    cursor);
    if (read->acknowledges) {
        spike_buffer_drop_before(buffer, cursor);
        stream->acknowledged = *find_mark(stream, read);
        stream->read_ns = now_ns();
    }
    if (!stream->subscriber)
        stream_settle(stream);
    return true;
}

static void gather(struct stream *stream, struct stream_read *read) {
    const struct spike_buffer *buffer = &stream->buffer;
    struct cursors *cursors = read->acknowledges ? &stream->controllers : &stream->onlookers;
    struct mark begin, end;
    uint64_t max_bytes = read->max_bytes ? MIN(read->max_bytes, FULL_REPLY_BYTES) : CHUNK_BYTES;
    spike_buffer_read(buffer, MAX(read->cursor, buffer->head.step), max_bytes, read->arena, &read->spikes,
                      &begin, &end);
    read->first_step = begin.step;
    read->next_step = end.step;
    read->missed_spikes = begin.step > read->cursor ? begin.spikes - find_mark(stream, read)->spikes : 0;
    read->ended = !stream->subscriber && end.step == buffer->tail.step;
    if (end.step > read->cursor)
        cursors->marks[cursors->count++ % MAX_CURSORS] = end;
}

static void continue_reading(void *context) {
    struct reading *reading = context;
    struct stream *stream = reading->stream;
    struct task *task = reading->task;
    if (!accept_cursor(stream, reading->read, &task->fault)) {
        task_end(task);
        return;
    }
    uint64_t tail = stream->buffer.tail.step;
    bool may_wait = stream->subscriber && !task->abandoned && !stream->object.registry->stopping;
    bool first = !reading->waited;
    reading->waited = true;
    if (may_wait && (tail < reading->published_step || (first && reading->read->cursor == tail))) {
        task_wait(task_await(task, continue_reading, reading), &stream->readers,
                  tail < reading->published_step ? MAX_WAIT_MS : reading->read->wait_ms);
    } else {
        gather(stream, reading->read);
        task_end(task);
    }
}

void stream_read(struct stream *stream, struct stream_read *read, struct task *task) {
    struct network *network = stream_network(stream);
    struct reading *reading = TASK_NEW(task, struct reading);
    *reading = (struct reading){
        .task = task, .stream = stream, .read = read, .published_step = stream_published_step(stream)};
    continue_reading(reading);
    if (network)
        network_advance(network); /* which may have been waiting for room */
}
