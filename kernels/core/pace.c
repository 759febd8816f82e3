#include "kernels/core/pace.h"

#include <math.h>
#include <time.h>

#define SLOW_FACTOR 4   /* over the geometric mean of the finished trials */
#define WASTE_FACTOR 16 /* of the time still needed over the time thrown away */

uint64_t sk_pace_clock(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

void sk_pace_begin(sk_pace *pace) {
    pace->spent_ns = pace->window_ns = pace->window_step = 0;
}

void sk_pace_finish(sk_pace *pace) {
    pace->finished++;
    pace->log_ns += log1p((double)pace->spent_ns);
}

bool sk_pace_is_slow(const sk_pace *pace, double ns) {
    return pace->finished == 0 || ns > SLOW_FACTOR * exp(pace->log_ns / (double)pace->finished);
}

double sk_pace_record(sk_pace *pace, uint64_t slice_ns, uint64_t step, uint64_t steps) {
    pace->spent_ns += slice_ns;
    pace->window_ns += slice_ns;
    if (pace->window_ns < SK_PACE_WINDOW_NS)
        return 0;
    bool is_first = pace->window_step == 0; /* which includes setting up */
    double needed_ns = (double)pace->window_ns / (double)(step - pace->window_step) * (double)(steps - step);
    pace->window_ns = 0;
    pace->window_step = step;
    bool worth_it = !is_first && needed_ns > WASTE_FACTOR * (double)pace->spent_ns;
    return worth_it && sk_pace_is_slow(pace, needed_ns) ? needed_ns : 0;
}
