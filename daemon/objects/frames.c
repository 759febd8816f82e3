/* A clock's ring of frames, each in an arena that it shares with the replies that carry it. */
#include "daemon/objects/clock.h"

#include <sys/param.h>

enum { MAX_FRAMES_PER_READ = 1024 };

static void drop_oldest(struct clock *clock) {
    struct frame *frame = &clock->frames[clock->oldest_frame++ % MAX_FRAMES];
    clock->frame_bytes -= arena_bytes(frame->arena);
    arena_release(frame->arena);
}

void frames_add(struct clock *clock, struct frame frame) {
    clock->frame_bytes += arena_bytes(frame.arena);
    while (clock->oldest_frame < clock->periods &&
           (clock->frame_bytes > FRAME_BUFFER_BYTES || clock->periods - clock->oldest_frame == MAX_FRAMES))
        drop_oldest(clock);
    clock->frames[clock->periods++ % MAX_FRAMES] = frame;
}

void frames_clear(struct clock *clock) {
    while (clock->oldest_frame < clock->periods)
        drop_oldest(clock);
}

static void gather(const struct network *network, struct frames_read *read) {
    const struct clock *clock = network->clock;
    if (!clock || clock->epoch != network->epoch || read->period >= clock->periods)
        return;
    uint64_t first = read->latest ? clock->periods - 1 : MAX(read->period, clock->oldest_frame);
    size_t most = MIN(clock->periods - first, MAX_FRAMES_PER_READ), bytes = 0;
    read->skipped = first - read->period;
    read->encoded = arena_record(read->arena, most * sizeof *read->encoded);
    while (read->count < most && bytes < CHUNK_BYTES) {
        const struct frame *frame = &clock->frames[(first + read->count) % MAX_FRAMES];
        arena_include(read->arena, frame->arena); /* a reply may be held for a repeat */
        bytes += arena_bytes(frame->arena);
        read->encoded[read->count++] = frame->encoded;
    }
}

struct waiting {
    struct task *task;
    struct network *network;
    struct frames_read *read;
    uint64_t until_ns;
};

/* Every period wakes the readers, but one that wants a later period waits on. */
static void on_woken(void *context) {
    struct waiting *waiting = context;
    struct clock *clock = waiting->network->clock;
    uint64_t now = now_ns();
    if (clock && clock->state == CLOCK_RUNNING && waiting->read->period >= clock->periods &&
        now + NS_PER_MS < waiting->until_ns && !waiting->task->abandoned) {
        task_wait(task_await(waiting->task, on_woken, waiting), &clock->readers,
                  (waiting->until_ns - now) / NS_PER_MS);
        return;
    }
    gather(waiting->network, waiting->read);
    task_end(waiting->task);
}

void frames_read(struct network *network, struct frames_read *read, struct task *task) {
    struct clock *clock = network->clock;
    struct waiting *waiting = TASK_NEW(task, struct waiting);
    *waiting = (struct waiting){task, network, read, now_ns() + MIN(read->wait_ms, MAX_WAIT_MS) * NS_PER_MS};
    if (clock_is_on(clock) && read->period >= clock->periods)
        task_wait(task_await(task, on_woken, waiting), &clock->readers, read->wait_ms);
    else
        on_woken(waiting);
}
