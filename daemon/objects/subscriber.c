/* A subscriber: one user's streams of one network, and the spikes that wait to be filtered for them.
 *
 * The loop copies a slice's spikes once. Each subscriber filters them on its user's workers, so nobody's
 * streams cost anyone else time. A network waits only for the subscribers that have control of it. */
#include "daemon/objects/stream.h"

#include <stdlib.h>
#include <sys/param.h>

#define MAX_BACKLOG_BYTES (32 * MIB)
enum { STREAM_COST = 256 /* of handing a block to one stream, in spikes tested */ };

/* Spikes, and a reference to the arena that holds them. */
struct shared_block {
    struct link link;
    struct arena *arena;
    struct spike_block block;
    bool clocked;
};

struct delivery {
    struct stream *stream; /* retained */
    struct arena *arena;   /* NULL if there was no memory */
    struct spike_block block;
};

struct subscriber {
    struct link link;
    struct network *network; /* NULL once it gives no more */
    struct user *user;
    bool may_hold_up;
    struct link streams, backlog;
    uint64_t backlog_bytes, published_step;

    struct shared_block *filtering; /* or NULL */
    struct delivery *deliveries;
    size_t delivery_count, delivery_capacity;
    bool running; /* continue_filtering is, further up the stack */
};

static struct stream *stream_at(const struct link *link) {
    return CONTAINER_OF(link, struct stream, link);
}

static struct subscriber *subscriber_at(const struct link *link) {
    return CONTAINER_OF(link, struct subscriber, link);
}

static uint64_t block_bytes(const struct spike_block *block) {
    return (block->steps + block->count) * sizeof(uint32_t);
}

struct network *stream_network(const struct stream *stream) {
    return stream->subscriber ? stream->subscriber->network : NULL;
}

uint64_t stream_published_step(const struct stream *stream) {
    return stream->subscriber ? stream->subscriber->published_step : 0;
}

static void detach(struct stream *stream) {
    link_remove(&stream->link);
    link_remove(&stream->lossless);
    stream->subscriber = NULL;
    stream_settle(stream);
    tasks_wake(&stream->readers);
}

static void free_block(struct subscriber *subscriber, struct shared_block *shared) {
    link_remove(&shared->link);
    subscriber->backlog_bytes -= block_bytes(&shared->block) + sizeof *shared;
    arena_release(shared->arena);
    free(shared);
}

/* ---- Filtering ---- */

static void filter(void *context) {
    struct subscriber *subscriber = context;
    for (size_t i = 0; i < subscriber->delivery_count; i++) {
        struct delivery *delivery = &subscriber->deliveries[i];
        const struct spike_filter *chosen = &delivery->stream->filter;
        struct fault ignored;
        delivery->block = subscriber->filtering->block;
        delivery->arena = chosen->bits ? arena_sized(NULL, 64) : arena_retain(subscriber->filtering->arena);
        if (chosen->bits && !spike_block_copy(delivery->arena, chosen, &delivery->block, &ignored)) {
            arena_release(delivery->arena);
            delivery->arena = NULL;
        }
    }
}

static void deliver(const struct delivery *delivery, bool clocked) {
    struct stream *stream = delivery->stream;
    if (!stream->subscriber) {
        arena_release(delivery->arena);
    } else if (!delivery->arena) {
        log_warning("a stream has ended", log_text("reason", "the host has no memory left"));
        detach(stream);
    } else {
        stream->uncounted |= delivery->block.first_step > stream->buffer.tail.step;
        spike_buffer_add(&stream->buffer, delivery->arena, delivery->block);
        if (!is_linked(&stream->lossless) || clocked)
            spike_buffer_fit(&stream->buffer, stream->buffer_bytes);
        tasks_wake(&stream->readers);
    }
    object_release(&stream->object);
}

static void continue_filtering(struct subscriber *subscriber);

static void on_filtered(void *context) {
    struct subscriber *subscriber = context;
    struct network *network = subscriber->running ? NULL : subscriber->network;
    for (size_t i = 0; i < subscriber->delivery_count; i++)
        deliver(&subscriber->deliveries[i], subscriber->filtering->clocked);
    free_block(subscriber, subscriber->filtering);
    subscriber->filtering = NULL;
    continue_filtering(subscriber);
    if (network)
        network_advance(network);
}

static void begin_filtering(struct subscriber *subscriber) {
    struct shared_block *shared = subscriber->filtering =
        CONTAINER_OF(list_shift(&subscriber->backlog), struct shared_block, link);
    size_t cost = 0;
    subscriber->delivery_count = 0;
    LIST_EACH (at, &subscriber->streams) {
        struct stream *stream = stream_at(at);
        if (shared->block.first_step < stream->first.step)
            continue;
        subscriber->deliveries = grow_records(subscriber->deliveries, subscriber->delivery_count,
                                              &subscriber->delivery_capacity, sizeof *subscriber->deliveries);
        subscriber->deliveries[subscriber->delivery_count++].stream = stream;
        object_retain(&stream->object);
        cost += STREAM_COST + (stream->filter.bits
                                   ? spike_filter_cost(&stream->filter, &shared->block) + shared->block.steps
                                   : 0);
    }
    work_start(&subscriber->user->brief_work, effort_if(cost > 2 * LOOP_ENTRIES), filter, on_filtered,
               subscriber);
}

/* It frees the subscriber once that has no streams, or will get no more spikes. */
static void continue_filtering(struct subscriber *subscriber) {
    if (subscriber->running)
        return;
    subscriber->running = true;
    while (!subscriber->filtering && !list_empty(&subscriber->backlog))
        begin_filtering(subscriber);
    while (!subscriber->filtering && !subscriber->network && !list_empty(&subscriber->streams))
        detach(stream_at(subscriber->streams.next));
    subscriber->running = false;
    if (subscriber->filtering || !list_empty(&subscriber->streams))
        return;
    link_remove(&subscriber->link);
    free(subscriber->deliveries);
    free(subscriber);
}

void streams_publish(struct network *network, const sk_result *result, bool clocked) {
    if (!result->steps || list_empty(&network->subscribers))
        return;
    struct arena *arena = arena_sized(NULL, 64);
    struct spike_block block = slice_spikes(result);
    struct fault why;
    if (!spike_block_copy(arena, &(struct spike_filter){0}, &block, &why)) {
        log_warning("a stream has ended", log_text("reason", why.message));
        streams_end(network);
    }
    LIST_EACH (at, &network->subscribers) {
        struct subscriber *subscriber = subscriber_at(at);
        while ((clocked || !subscriber->may_hold_up) && subscriber->backlog_bytes > MAX_BACKLOG_BYTES &&
               !list_empty(&subscriber->backlog))
            free_block(subscriber, CONTAINER_OF(subscriber->backlog.next, struct shared_block, link));
        struct shared_block *shared = new_record(sizeof *shared);
        *shared = (struct shared_block){.arena = arena_retain(arena), .block = block, .clocked = clocked};
        list_append(&subscriber->backlog, &shared->link);
        subscriber->backlog_bytes += block_bytes(&block) + sizeof *shared;
        subscriber->published_step = block.first_step + block.steps;
        continue_filtering(subscriber);
    }
    arena_release(arena);
}

/* ---- Holding the network up ---- */

static uint64_t left_of(uint64_t whole, uint64_t used) {
    return whole - MIN(used, whole);
}

uint64_t streams_room(const struct network *network) {
    uint64_t least = UINT64_MAX / 2;
    LIST_EACH (at, &network->subscribers) {
        if (subscriber_at(at)->may_hold_up)
            least = MIN(least, left_of(MAX_BACKLOG_BYTES, subscriber_at(at)->backlog_bytes));
    }
    LIST_EACH (at, &network->lossless_streams) {
        const struct stream *stream = CONTAINER_OF(at, struct stream, lossless);
        least = MIN(least, left_of(stream->buffer_bytes,
                                   spike_buffer_bytes(&stream->buffer) + stream->subscriber->backlog_bytes));
    }
    return least;
}

bool streams_block(struct network *network) {
    if (streams_room(network))
        return false;
    LIST_EACH (at, &network->lossless_streams) {
        struct stream *stream = CONTAINER_OF(at, struct stream, lossless);
        if (spike_buffer_bytes(&stream->buffer) >= stream->buffer_bytes)
            timer_start(stream->timer, stream_lease_left_ms(stream));
    }
    return true;
}

void stream_lose_hold(struct stream *stream) {
    stream->lease_expired |= is_linked(&stream->lossless);
    link_remove(&stream->lossless);
}

/* ---- Beginnings and ends ---- */

void stream_attach(struct stream *stream, struct network *network, bool lossless, bool may_hold_up) {
    struct subscriber *subscriber = NULL;
    LIST_EACH (at, &network->subscribers) {
        if (subscriber_at(at)->user == stream->object.owner)
            subscriber = subscriber_at(at);
    }
    if (!subscriber) {
        subscriber = new_record(sizeof *subscriber);
        *subscriber =
            (struct subscriber){.network = network, .user = stream->object.owner, .may_hold_up = may_hold_up};
        list_init(&subscriber->streams);
        list_init(&subscriber->backlog);
        list_append(&network->subscribers, &subscriber->link);
    }
    stream->subscriber = subscriber;
    stream->network_id = network->object.id;
    stream->read_ns = now_ns();
    spike_buffer_init(&stream->buffer, network->step);
    stream->first = stream->acknowledged = stream->buffer.head;
    list_append(&subscriber->streams, &stream->link);
    if (lossless)
        list_append(&network->lossless_streams, &stream->lossless);
    stream->object.hidden = false;
    object_expire_after(&stream->object, STREAM_IDLE_MS);
    if (!network->object.listed)
        streams_lose_network(network);
}

void stream_end(struct stream *stream) {
    struct subscriber *subscriber = stream->subscriber;
    if (!subscriber)
        return;
    detach(stream);
    continue_filtering(subscriber);
}

static void end_subscriber(struct subscriber *subscriber) {
    link_remove(&subscriber->link);
    subscriber->network = NULL;
    continue_filtering(subscriber);
}

void streams_review(struct network *network,
                    enum access (*review)(const struct object *, const struct user *)) {
    LIST_EACH (at, &network->subscribers) {
        struct subscriber *subscriber = subscriber_at(at);
        enum access access = review(&network->object, subscriber->user);
        subscriber->may_hold_up = access >= ACCESS_CONTROL;
        LIST_EACH (each, &subscriber->streams) {
            if (access < ACCESS_CONTROL)
                stream_lose_hold(stream_at(each));
        }
        if (access < ACCESS_READ)
            end_subscriber(subscriber);
    }
    network_advance(network);
}

/* A lossless stream goes on keeping all that it is given, but in a list that no network waits for. */
void streams_end(struct network *network) {
    struct link unheeded;
    list_move(&network->lossless_streams, &unheeded);
    link_remove(&unheeded);
    while (!list_empty(&network->subscribers))
        end_subscriber(subscriber_at(network->subscribers.next));
}

void streams_lose_network(struct network *network) {
    const struct shelf *shelf = &network->object.registry->shelves[KIND_STREAM];
    for (size_t i = 0; i < shelf->count; i++) {
        struct stream *stream = (struct stream *)shelf->objects[i];
        if (stream->network_id != network->object.id)
            continue;
        stream->orphaned = true;
        if (!stream->subscriber)
            stream_settle(stream);
    }
    streams_end(network);
}
