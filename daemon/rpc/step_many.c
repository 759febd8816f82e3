/* StepMany. Each network has a task of its own, which goes the way of a Step's call, twice: first to check
 * its row, and then to run it. On a GPU their runs share slices. None holds its network, or delays its
 * deletion, while it waits for another. */
#include "daemon/base/timer.h"
#include "daemon/codec/many.h"
#include "daemon/codec/network.h"
#include "daemon/objects/cohort.h"
#include "daemon/rpc/access.h"
#include "daemon/rpc/routes.h"
#include "daemon/storage/storage.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define BURST_NS (NS_PER_MS / 2) /* of starting rows, before the loop serves others */
#define MAX_ROWS_UNDER_WAY 256   /* without cohorts the scheduler looks at each that waits, for every slice */

/* It exists only while it is under way, so those that end at once reuse the same memory. */
struct row {
    struct link link;
    struct many *many;
    size_t number;
    struct network *network; /* NULL if it has been deleted */
    struct task task;
    struct step step;
    struct changes *reset;
};

struct many {
    struct call *call;
    const PB(StepMany) *request;
    struct graph *graph;
    struct link rows;
    struct timer *pause;     /* between bursts */
    struct cohorts *cohorts; /* NULL if the networks cannot share slices */
    size_t count, started, under_way;
    struct query counts;
    struct widths widths;
    bool has_widths, starting;
    PB(ManyResult) *result; /* NULL while the rows are being checked */
    struct fault failure;   /* of the first row that failed */
    size_t failed_row;
};

static void on_row_ended(struct many *many);

/* ---- One row ---- */

static void end_row(void *context) {
    struct row *row = context;
    struct many *many = row->many;
    struct fault *why = &row->task.fault;
    size_t number = row->number;
    if (many->result)
        row_encode(many->result, number, row->network, failed(why) ? NULL : &row->step.run, why);
    if (failed(why) && (!failed(&many->failure) || number < many->failed_row)) {
        many->failure = *why;
        many->failed_row = number;
        fail_within(&many->failure, "network %zu ('%s')", number,
                    row->network ? row->network->object.name : "");
    }
    network_release(&row->task);
    object_release((struct object *)row->network);
    task_close(&row->task);
    link_remove(&row->link);
    free(row);
    on_row_ended(many);
}

static void step_row(void *context) {
    struct row *row = context;
    row->step.received_ns = row->many->call->received_ns;
    row->step.run.cohorts = row->many->cohorts;
    if (!failed(&row->task.fault) && row->many->result)
        network_step(row->network, &row->step, &row->task);
    else if (!failed(&row->task.fault) && step_check(row->network, row->step.steps, &row->task.fault))
        network_apply(row->network, row->step.changes, (struct apply_options){.checks_only = true},
                      &row->task);
    else
        task_end(&row->task);
}

static void reset_row(void *context) {
    struct row *row = context;
    struct many *many = row->many;
    struct widths widths = row_widths(row->network, &row->step.query);
    if (!many->has_widths)
        many->widths = widths;
    many->has_widths = true;
    if (memcmp(&widths, &many->widths, sizeof widths) != 0)
        task_fail(&row->task, FAULT_INVALID, "its readouts differ in size from another network's");
    else if (row->reset)
        network_apply(row->network, row->reset, (struct apply_options){.checks_only = !many->result},
                      task_await(&row->task, step_row, row));
    else
        step_row(row);
}

static void decode_row(void *context) {
    struct row *row = context;
    struct many *many = row->many;
    struct decoder decoder = network_decoder(row->network, &row->task.fault);
    row_decode(&decoder, row->task.arena, many->request, row->number, &many->counts, &row->step, &row->reset);
}

static void prepare_to_share(void *context) {
    struct row *row = context;
    sk_network_prepare_to_share(row->network->engine);
}

static void on_held(void *context) {
    struct row *row = context;
    struct network *network = row->network;
    const PB(StepMany) *request = row->many->request;
    if (failed(&row->task.fault) ||
        !network_check_epoch(network, request->networks[row->number]->epoch, &row->task.fault))
        task_end(&row->task);
    else if (row->many->cohorts && !sk_network_is_ready_to_share(network->engine))
        task_work(&row->task, EFFORT_LONG, prepare_to_share, on_held, row);
    else
        task_work(&row->task, row_effort(request), decode_row, reset_row, row);
}

static void on_replayed(void *context) {
    struct row *row = context;
    if (failed(&row->task.fault))
        task_end(&row->task);
    else
        network_hold(row->network, HOLD_IN_ORDER | HOLD_ENGINE, task_await(&row->task, on_held, row));
}

static void start_row(struct many *many, size_t number) {
    const struct task *whole = &many->call->task;
    uint64_t id = many->request->networks[number]->id;
    struct object *found = object_by_id(many->call->rpc->registry, KIND_NETWORK, id);
    struct row *row = new_record(sizeof *row);
    row->many = many;
    row->number = number;
    row->network = (struct network *)(found ? object_retain(found) : NULL);
    list_append(&many->rows, &row->link);
    task_open(&row->task, whole->user);
    row->task.abandoned = whole->abandoned;
    many->under_way++;
    task_await(&row->task, end_row, row);
    if (found)
        network_replay(row->network, task_await(&row->task, on_replayed, row));
    else
        task_fail(&row->task, FAULT_NOT_FOUND, "it has been deleted");
}

/* ---- All of them ---- */

static void on_abandoned(void *context) {
    struct many *many = context;
    many->under_way++;
    struct link left;
    for (list_move(&many->rows, &left); !list_empty(&left);) {
        struct row *row = CONTAINER_OF(list_shift(&left), struct row, link);
        list_append(&many->rows, &row->link);
        task_abandon(&row->task);
    }
    on_row_ended(many);
}

static bool can_start_row(const struct many *many) {
    return many->started < many->count &&
           many->under_way < (many->cohorts ? SK_MAX_MEMBERS : MAX_ROWS_UNDER_WAY);
}

static void start_more(void *context) {
    struct many *many = context;
    many->starting = true;
    if (many->cohorts)
        cohorts_gather(many->cohorts, true);
    for (uint64_t until = now_ns() + BURST_NS; can_start_row(many) && now_ns() < until;)
        start_row(many, many->started++);
    if (can_start_row(many)) {
        timer_start(many->pause, 0);
        return;
    }
    if (many->cohorts)
        cohorts_gather(many->cohorts, false);
    many->starting = false;
    if (!many->under_way) {
        many->call->task.on_abandon.then = NULL;
        task_end(&many->call->task);
    }
}

static void on_row_ended(struct many *many) {
    many->under_way--;
    if (!many->starting)
        start_more(many);
}

/* An operation on the call's task, which ends when every row has. */
static void start_rows(struct many *many, callback then) {
    many->started = 0;
    task_await(&many->call->task, then, many)->on_abandon = (struct continuation){on_abandoned, many};
    start_more(many);
}

/* ---- The call ---- */

static void finish(void *context) {
    struct many *many = context;
    struct call *call = many->call;
    if (many->result) {
        CALL_RESULT(call, MANY, many->result);
        if (failed(&many->failure))
            many->result->failure = error_encode(call->reply->arena, &many->failure);
    } else if (failed(&many->failure)) {
        call->task.fault = many->failure;
    }
    object_release((struct object *)many->graph);
    cohorts_release(many->cohorts);
    timer_free(many->pause);
    call_finish(call);
}

static void make_result(void *context) {
    struct many *many = context;
    many->result = many_result_new(many->call->reply->arena, many->request, &many->counts, &many->widths,
                                   &many->call->task.fault);
}

static void run_rows(void *context) {
    struct many *many = context;
    if (many->result)
        start_rows(many, finish);
    else
        finish(many);
}

static void on_checked(void *context) {
    struct many *many = context;
    size_t width = many->counts.neurons.count + many->counts.group_count;
    for (size_t i = 0; i < SK_COUNT_OF(many->widths.at); i++)
        width += many->widths.at[i];
    if (failed(&many->failure))
        finish(many);
    else
        task_work(task_await(&many->call->task, run_rows, many),
                  effort_if(many->count * width * sizeof(uint64_t) > LOOP_PACK_BYTES), make_result, NULL,
                  many);
}

static void check_rows(void *context) {
    struct many *many = context;
    if (failed(&many->call->task.fault))
        finish(many);
    else
        start_rows(many, on_checked);
}

static void decode_counts(void *context) {
    struct many *many = context;
    many_counts_decode(many->call->task.arena, many->graph, many->request, &many->counts,
                       &many->call->task.fault);
}

static int compare_ids(const void *one, const void *other) {
    uint64_t a = *(const uint64_t *)one, b = *(const uint64_t *)other;
    return (a > b) - (a < b);
}

static bool find_networks(struct many *many) {
    struct task *task = &many->call->task;
    size_t count = many->request->n_networks;
    uint64_t *ids = arena_record(task->arena, count * sizeof *ids);
    for (; many->count < count; many->count++) {
        struct network *network = access_network(many->call, many->request->networks[many->count]);
        if (!network)
            return false;
        if (!many->graph)
            many->graph = (struct graph *)object_retain(&network->graph->object);
        if (network->graph != many->graph)
            return fail(&task->fault, FAULT_INVALID, "networks 0 and %zu are on different graphs",
                        many->count);
        ids[many->count] = network->object.id;
    }
    qsort(ids, count, sizeof *ids, compare_ids);
    for (size_t i = 1; i < count; i++)
        if (ids[i] == ids[i - 1])
            return fail(&task->fault, FAULT_INVALID, "the network with id %" PRIu64 " is named twice",
                        ids[i]);
    return true;
}

void handle_step_many(struct call *call) {
    struct many *many = TASK_NEW(&call->task, struct many);
    many->call = call;
    list_init(&many->rows);
    many->pause = timer_new(start_more, many);
    many->request = call->request->step_many;
    if (!many_check(many->request, &call->task.fault) || !find_networks(many)) {
        finish(many);
        return;
    }
    if (many->count > 1 && sk_device_shares_slices(call->rpc->registry->scheduler->devices->engine))
        many->cohorts = cohorts_new();
    PB(OutputQuery) outputs = SPIKED__V1__OUTPUT_QUERY__INIT;
    outputs.counts = many->request->counts;
    task_work(task_await(&call->task, check_rows, many), query_effort(many->graph, &outputs), decode_counts,
              NULL, many);
}
