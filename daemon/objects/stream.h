/* A stream: a bounded buffer of a network's spikes. It is an object of its own, which outlives the network.
 *
 * A read that acknowledges frees the steps before its cursor. Steps that are dropped unread are counted, so
 * that a reader learns what it missed. */
#ifndef SPIKED_DAEMON_OBJECTS_STREAM_H
#define SPIKED_DAEMON_OBJECTS_STREAM_H

#include "daemon/objects/network.h"
#include "daemon/objects/spike_buffer.h"

#define MAX_CURSORS 64

/* Where the latest reads ended. Among dropped steps, only these can tell how many spikes came before. */
struct cursors {
    struct mark marks[MAX_CURSORS];
    size_t count;
};

struct stream {
    struct object object;
    struct arena *arena;
    struct spike_filter filter;
    uint64_t network_id, buffer_bytes, charged_bytes, lease_ms, read_ns;
    struct subscriber *subscriber; /* NULL once it has ended */
    struct link link, lossless;    /* in its subscriber's streams; in its network's lossless ones, if it is */
    bool lease_expired, uncounted, orphaned;
    struct timer *timer; /* for the lease; or, once its network has gone, for its buffer */
    struct link readers;

    struct spike_buffer buffer;
    struct mark first, acknowledged;
    struct cursors controllers, onlookers; /* apart, so that onlookers cannot crowd the others out */
};

/* 0 stands for the default buffer or lease. The caller then reserves the buffer, and makes the filter. */
struct stream *stream_new(struct registry *registry, struct user *owner, uint64_t buffer_bytes,
                          uint64_t lease_ms);
bool stream_reserve(struct stream *stream, struct fault *why);

/* For a stream that has ended: charges only what it still holds, and gives an orphan's reader a while longer.
 */
void stream_settle(struct stream *stream);
uint64_t stream_lease_left_ms(const struct stream *stream);

struct stream_read {
    uint64_t cursor, wait_ms, max_bytes;
    bool acknowledges;
    struct arena *arena; /* keeps the spikes */

    struct spike_ropes spikes; /* the caller sets `compact` */
    uint64_t first_step, next_step, missed_spikes;
    bool ended;
};

/* An operation: a long poll. It sees every step that the network had run when it began. */
void stream_read(struct stream *stream, struct stream_read *read, struct task *task);

/* ---- The network's side (subscriber.c) ---- */

/* Reveals a listed stream, and has it get the held network's spikes from now on. */
void stream_attach(struct stream *stream, struct network *network, bool lossless, bool may_hold_up);
struct network *stream_network(const struct stream *stream); /* NULL once that gives it no more */
uint64_t
stream_published_step(const struct stream *stream); /* where its buffer will end, once it has caught up */
void stream_end(struct stream *stream);
void stream_lose_hold(struct stream *stream); /* the network no longer waits for it */

void streams_publish(struct network *network, const sk_result *result, bool clocked);

/* The bytes of spikes that there is room for, among all that the network waits for. */
uint64_t streams_room(const struct network *network);

/* Whether the network must wait. If so, it is advanced again when that is over. */
bool streams_block(struct network *network);

/* After the network's grants have changed. `review` gives a user's access to it. */
void streams_review(struct network *network,
                    enum access (*review)(const struct object *, const struct user *));

void streams_end(struct network *network); /* once they have what it has published */
void streams_lose_network(
    struct network *network); /* it has been deleted: they soon free their buffers too */

#endif
