#include "kernels/runtime/trial_timer.h"

#include <math.h>
#include <time.h>

#define SLOW_FACTOR 4   /* over the geometric mean of the finished trials */
#define WASTE_FACTOR 16 /* of the time still needed over the time thrown away */

uint64_t sk_timer_clock(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

void sk_timer_begin(sk_trial_timer *timer) {
    timer->spent_ns = timer->window_ns = timer->window_step = 0;
}

void sk_timer_finish(sk_trial_timer *timer) {
    timer->finished++;
    timer->log_ns += log1p((double)timer->spent_ns);
}

bool sk_timer_is_slow(const sk_trial_timer *timer, double ns) {
    return timer->finished == 0 || ns > SLOW_FACTOR * exp(timer->log_ns / (double)timer->finished);
}

double sk_timer_record(sk_trial_timer *timer, uint64_t slice_ns, uint64_t step, uint64_t steps) {
    timer->spent_ns += slice_ns;
    timer->window_ns += slice_ns;
    if (timer->window_ns < SK_TIMER_WINDOW_NS)
        return 0;
    bool is_first = timer->window_step == 0; /* which includes setting up */
    double needed_ns =
        (double)timer->window_ns / (double)(step - timer->window_step) * (double)(steps - step);
    timer->window_ns = 0;
    timer->window_step = step;
    bool worth_it = !is_first && needed_ns > WASTE_FACTOR * (double)timer->spent_ns;
    return worth_it && sk_timer_is_slow(timer, needed_ns) ? needed_ns : 0;
}
