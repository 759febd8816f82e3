/* Work runs on libuv's threads. Each record here lasts from work_start until its `done`. */
#include "daemon/server/server.h"

#include <stdlib.h>

enum { BRIEF_WORK_PER_TENANT = 8, LONG_WORK_PER_TENANT = 3 };

struct work {
    uv_work_t request;
    struct link link;
    struct server *server;
    struct work_queue *turns; /* its tenant's, or NULL */
    callback run, done;
    void *context;
};

static void queue(struct work *work);

static void on_worker(uv_work_t *request) {
    struct work *work = request->data;
    work->run(work->context);
}

static void on_loop(uv_work_t *request, int status) {
    (void)status; /* work is never cancelled */
    struct work *work = request->data;
    struct work_queue *turns = work->turns;
    if (turns) {
        turns->running--;
        if (!list_empty(&turns->waiting))
            queue(CONTAINER_OF(list_shift(&turns->waiting), struct work, link));
    }
    work->server->open_work--;
    work->done(work->context);
    free(work);
}

static void queue(struct work *work) {
    if (work->turns)
        work->turns->running++;
    work->request.data = work;
    uv_queue_work(work->server->loop, &work->request, on_worker, on_loop);
}

void work_start(struct server *server, struct tenant *tenant, enum effort effort, callback run, callback done,
                void *context) {
    if (effort == EFFORT_TRIVIAL) {
        run(context);
        done(context);
        return;
    }
    struct work *work = new_record(sizeof *work);
    *work = (struct work){.server = server,

                          .run = run,
                          .done = done,
                          .context = context};
    server->open_work++;
    if (tenant)
        work->turns = effort == EFFORT_LONG ? &tenant->long_work : &tenant->brief_work;
    if (tenant &&
        work->turns->running >= (effort == EFFORT_LONG ? LONG_WORK_PER_TENANT : BRIEF_WORK_PER_TENANT))
        list_append(&work->turns->waiting, &work->link);
    else
        queue(work);
}
