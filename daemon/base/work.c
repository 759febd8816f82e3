/* Work runs on libuv's threads. Each record here lasts from work_start until its `done`. */
#include "daemon/base/work.h"

#include "daemon/base/arena.h"

#include <stdlib.h>
#include <uv.h>

struct work {
    uv_work_t request;
    struct link link;
    struct work_queue *queue;
    callback run, done;
    void *context;
};

static size_t under_way;

static void submit(struct work *work);

static void on_worker(uv_work_t *request) {
    struct work *work = request->data;
    work->run(work->context);
}

static void on_loop(uv_work_t *request, int status) {
    (void)status; /* work is never cancelled */
    struct work *work = request->data;
    struct work_queue *queue = work->queue;
    if (queue) {
        queue->running--;
        if (!list_empty(&queue->waiting))
            submit(CONTAINER_OF(list_shift(&queue->waiting), struct work, link));
    }
    under_way--;
    work->done(work->context);
    free(work);
}

static void submit(struct work *work) {
    if (work->queue)
        work->queue->running++;
    work->request.data = work;
    uv_queue_work(uv_default_loop(), &work->request, on_worker, on_loop);
}

void work_queue_init(struct work_queue *queue, size_t limit) {
    *queue = (struct work_queue){.limit = limit};
    list_init(&queue->waiting);
}

void work_start(struct work_queue *queue, enum effort effort, callback run, callback done, void *context) {
    if (effort == EFFORT_TRIVIAL) {
        run(context);
        done(context);
        return;
    }
    struct work *work = new_record(sizeof *work);
    *work = (struct work){.queue = queue, .run = run, .done = done, .context = context};
    under_way++;
    if (queue && queue->running >= queue->limit)
        list_append(&queue->waiting, &work->link);
    else
        submit(work);
}

size_t work_under_way(void) {
    return under_way;
}
