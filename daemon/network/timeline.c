#include "daemon/network/timeline.h"

#include "daemon/rpc/handlers.h"

#include <string.h>
#include <sys/param.h>

enum { MAX_SPANS = 1 << 19, MAX_NAMES = 256 };
#define DAEMON_BLOCK UINT32_MAX

struct timeline {
    struct link waiting;
    const char *names[MAX_NAMES];
    size_t name_count, count;
    uint8_t name[MAX_SPANS];
    uint32_t block[MAX_SPANS], sm[MAX_SPANS];
    uint64_t step[MAX_SPANS], begin_ns[MAX_SPANS], end_ns[MAX_SPANS];
};

static void add(struct timeline *timeline, sk_stamp span) {
    size_t name = 0;
    while (name < timeline->name_count && strcmp(timeline->names[name], span.phase) != 0)
        name++;
    if (timeline->count == MAX_SPANS || name == MAX_NAMES)
        return;
    timeline->names[name] = span.phase;
    timeline->name_count += name == timeline->name_count;
    size_t i = timeline->count++;
    timeline->name[i] = (uint8_t)name;
    timeline->block[i] = span.block;
    timeline->sm[i] = span.sm;
    timeline->step[i] = span.step;
    timeline->begin_ns[i] = span.begin_ns;
    timeline->end_ns[i] = span.end_ns;
}

void timeline_note(struct network *network, const char *name, uint64_t begin_ns) {
    if (network->timeline)
        add(network->timeline,
            (sk_stamp){name, DAEMON_BLOCK, 0, network->simulation->step, begin_ns, now_ns()});
}

void timeline_note_slice(struct network *network, const sk_result *result) {
    struct timeline *timeline = network->timeline;
    const struct runner *runner = &network->runner;
    if (!timeline)
        return;
    uint64_t queued_ns = MAX(runner->ready_ns, runner->due_ns);
    add(timeline, (sk_stamp){"queue", DAEMON_BLOCK, 0, result->first_step, queued_ns, runner->started_ns});
    add(timeline, (sk_stamp){"slice", DAEMON_BLOCK, 0, result->first_step, runner->started_ns, now_ns()});
    for (size_t i = 0; i < result->stamp_count; i++)
        add(timeline, result->stamps[i]);
    if (timeline->count == MAX_SPANS)
        timeline_end(network);
}

void timeline_end(struct network *network) {
    if (network->timeline)
        calls_wake(&network->timeline->waiting);
}

static void reply_timeline(struct call *call) {
    struct timeline *timeline = call_network(call)->timeline;
    struct arena *arena = call->reply->arena;
    call_network(call)->timeline = NULL;
    PB(Timeline) *reply = CALL_RESULT(call, TIMELINE);
    reply->n_names = timeline->name_count;
    reply->names = (char **)timeline->names;
    reply->name = array_wrap(arena, PB_TYPE(U8), timeline->name, timeline->count);
    reply->block = array_wrap(arena, PB_TYPE(U32), timeline->block, timeline->count);
    reply->sm = array_wrap(arena, PB_TYPE(U32), timeline->sm, timeline->count);
    reply->step = array_wrap(arena, PB_TYPE(U64), timeline->step, timeline->count);
    reply->begin_ns = array_wrap(arena, PB_TYPE(U64), timeline->begin_ns, timeline->count);
    reply->end_ns = array_wrap(arena, PB_TYPE(U64), timeline->end_ns, timeline->count);
    call_finish(call);
}

void handle_trace_timeline(struct call *call) {
    struct network *network = call_network(call);
    uint32_t duration_ms = call->request->trace_timeline->duration_ms;
    if (duration_ms > MAX_WAIT_MS) {
        call_refuse(call, FAULT(LIMIT), "a timeline lasts at most %d ms", MAX_WAIT_MS);
    } else if (network->timeline) {
        call_refuse(call, FAULT(CONFLICT), "network '%s' is already being traced", network->object.name);
    } else if (!(network->timeline =
                     arena_array(call->reply->arena, 1, sizeof *network->timeline, &call->fault))) {
        call_finish(call);
    } else {
        network->timeline->name_count = network->timeline->count = 0;
        list_init(&network->timeline->waiting);
        call_wait(call, &network->timeline->waiting, duration_ms, reply_timeline);
    }
}
