#include "daemon/objects/timeline.h"

#include <string.h>
#include <sys/param.h>

#define DAEMON_BLOCK UINT32_MAX

static void add(struct timeline *timeline, sk_stamp span) {
    size_t name = 0;
    while (name < timeline->name_count && strcmp(timeline->names[name], span.phase) != 0)
        name++;
    if (timeline->count == TIMELINE_SPANS || name == TIMELINE_NAMES)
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
        add(network->timeline, (sk_stamp){name, DAEMON_BLOCK, 0, network->step, begin_ns, now_ns()});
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
    if (timeline->count == TIMELINE_SPANS)
        timeline_end(network);
}

void timeline_end(struct network *network) {
    if (network->timeline)
        tasks_wake(&network->timeline->waiting);
}

static void on_recorded(void *context) {
    struct timeline *timeline = context;
    timeline->network->timeline = NULL;
    task_end(timeline->task);
}

void timeline_record(struct network *network, struct timeline *timeline, uint32_t duration_ms,
                     struct task *task) {
    if (duration_ms > MAX_WAIT_MS) {
        task_fail(task, FAULT_LIMIT, "a timeline lasts at most %d ms", MAX_WAIT_MS);
    } else if (network->timeline) {
        task_fail(task, FAULT_CONFLICT, "network '%s' is already being traced", network->object.name);
    } else {
        network->timeline = timeline;
        timeline->task = task;
        timeline->network = network;
        timeline->name_count = timeline->count = 0;
        list_init(&timeline->waiting);
        task_wait(task_await(task, on_recorded, timeline), &timeline->waiting, duration_ms);
    }
}
