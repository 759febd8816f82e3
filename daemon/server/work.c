/* Work runs on libuv's threads. Each record here lasts from work_start until its `done`. */
#include "daemon/server/server.h"

#include <stdlib.h>

enum { LONG_WORK_PER_TENANT = 3 };

struct work {
    uv_work_t request;
    struct link link;
    struct server *server;
    struct tenant *tenant; /* NULL unless it is long */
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
    struct tenant *tenant = work->tenant;
    if (tenant) {
        tenant->long_work--;
        if (!list_empty(&tenant->waiting_work))
            queue(CONTAINER_OF(list_shift(&tenant->waiting_work), struct work, link));
    }
    work->server->open_work--;
    work->done(work->context);
    free(work);
}

static void queue(struct work *work) {
    if (work->tenant)
        work->tenant->long_work++;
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
                          .tenant = effort == EFFORT_LONG ? tenant : NULL,
                          .run = run,
                          .done = done,
                          .context = context};
    server->open_work++;
    if (work->tenant && tenant->long_work >= LONG_WORK_PER_TENANT)
        list_append(&tenant->waiting_work, &work->link);
    else
        queue(work);
}
