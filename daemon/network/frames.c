/* A clock's ring of frames, each in an arena that it shares with the replies that carry it. */
#include "daemon/network/clock.h"
#include "daemon/rpc/handlers.h"

#include <sys/param.h>

enum { MAX_FRAMES_PER_REPLY = 1024 };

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

static void gather(struct arena *arena, const struct clock *clock, const PB(ReadFrames) *request,
                   PB(Frames) *reply) {
    uint64_t first = request->latest ? clock->periods - 1 : MAX(request->period, clock->oldest_frame);
    size_t most = MIN(clock->periods - first, MAX_FRAMES_PER_REPLY), bytes = 0;
    reply->skipped = first - request->period;
    reply->frames = arena_record(arena, most * sizeof *reply->frames);
    while (reply->n_frames < most && bytes < CHUNK_BYTES) {
        const struct frame *frame = &clock->frames[(first + reply->n_frames) % MAX_FRAMES];
        arena_keep(arena, frame->arena);
        bytes += arena_bytes(frame->arena);
        reply->frames[reply->n_frames++] = frame->message;
    }
}

static void reply_frames(struct call *call) {
    const PB(ReadFrames) *request = call->request->read_frames;
    const struct network *network = call_network(call);
    const struct clock *clock = network->clock;
    PB(Frames) *reply = CALL_RESULT(call, FRAMES);
    reply->epoch = network->epoch;
    reply->clock = clock_describe(call->reply->arena, clock);
    reply->now_ns = now_ns();
    if (request->with_query && clock && clock->outputs) {
        arena_keep(call->reply->arena, clock->arena);
        reply->query = clock->outputs;
    }
    if (clock && clock->epoch == network->epoch && request->period < clock->periods)
        gather(call->reply->arena, clock, request, reply);
    call_finish(call);
}

/* Every period wakes the readers, but one that wants a later period waits on. */
static void on_woken(struct call *call) {
    const PB(ReadFrames) *request = call->request->read_frames;
    struct clock *clock = call_network(call)->clock;
    uint64_t waited_ms = (now_ns() - call->received_ns) / NS_PER_MS,
             wait_ms = MIN(request->wait_ms, MAX_WAIT_MS);
    if (clock->state == CLOCK_STATE(RUNNING) && request->period >= clock->periods && waited_ms < wait_ms &&
        !call->deserted)
        call_wait(call, &clock->readers, (uint32_t)(wait_ms - waited_ms), on_woken);
    else
        reply_frames(call);
}

void handle_read_frames(struct call *call) {
    const PB(ReadFrames) *request = call->request->read_frames;
    struct clock *clock = call_network(call)->clock;
    if (clock_is_on(clock) && request->period >= clock->periods)
        call_wait(call, &clock->readers, request->wait_ms, on_woken);
    else
        reply_frames(call);
}
