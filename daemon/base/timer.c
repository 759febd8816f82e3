#include "daemon/base/timer.h"

#include "daemon/base/arena.h"

#include <stdlib.h>
#include <time.h>

struct timer {
    uv_timer_t handle;
    void (*ring)(void *context);
    void *context;
};

uint64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

uint64_t unix_time_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / NS_PER_MS;
}

struct timer *timer_new(void (*ring)(void *context), void *context) {
    struct timer *timer = new_record(sizeof *timer);
    uv_timer_init(uv_default_loop(), &timer->handle);
    timer->handle.data = timer;
    timer->ring = ring;
    timer->context = context;
    return timer;
}

static void on_ring(uv_timer_t *handle) {
    struct timer *timer = handle->data;
    timer->ring(timer->context);
}

void timer_start(struct timer *timer, uint64_t ms) {
    uv_timer_start(&timer->handle, on_ring, ms, 0);
}

void timer_stop(struct timer *timer) {
    uv_timer_stop(&timer->handle);
}

bool timer_running(const struct timer *timer) {
    return uv_is_active((const uv_handle_t *)&timer->handle);
}

static void on_closed(uv_handle_t *handle) {
    free(handle->data);
}

void timer_free(struct timer *timer) {
    if (timer)
        uv_close((uv_handle_t *)&timer->handle, on_closed);
}
