/* Tells which sequential trials are far slower than the rest. It decides only their order. A deferred trial
 * starts again, so a trial is deferred only while that wastes little. */
#ifndef SPIKED_KERNELS_RUNTIME_TRIAL_TIMER_H
#define SPIKED_KERNELS_RUNTIME_TRIAL_TIMER_H

#include <stdbool.h>
#include <stdint.h>

#define SK_TIMER_WINDOW_NS 10000000

/* It owns nothing, and begins as zeros. */
typedef struct {
    uint64_t finished;
    double log_ns; /* summed over the finished trials */

    /* Of the trial in hand. */
    uint64_t spent_ns, window_ns, window_step;
} sk_trial_timer;

/* The calling thread's processor time, which other work on the machine leaves alone. */
uint64_t sk_timer_clock(void);

void sk_timer_begin(sk_trial_timer *timer);
void sk_timer_finish(sk_trial_timer *timer);

/* Records a slice that reached `step` of `steps`. Returns the time that the trial still needs if it is worth
 * deferring, or else 0. */
double sk_timer_record(sk_trial_timer *timer, uint64_t slice_ns, uint64_t step, uint64_t steps);

/* Whether a trial of this length is far slower than those that have finished; true if none has. */
bool sk_timer_is_slow(const sk_trial_timer *timer, double ns);

#endif
