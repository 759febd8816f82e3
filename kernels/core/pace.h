/* Tells which of the trials that run one after another are running away, from the time that they take. It
 * decides only their order. A trial that is put off starts again, so it is put off only while that wastes
 * little. */
#ifndef SPIKED_KERNELS_CORE_PACE_H
#define SPIKED_KERNELS_CORE_PACE_H

#include <stdbool.h>
#include <stdint.h>

#define SK_PACE_WINDOW_NS 10000000

/* It owns nothing, and begins as zeros. */
typedef struct {
    uint64_t finished;
    double log_ns; /* summed over the finished trials */

    /* Of the trial in hand. */
    uint64_t spent_ns, window_ns, window_step;
} sk_pace;

/* The calling thread's processor time, which other work on the machine leaves alone. */
uint64_t sk_pace_clock(void);

void sk_pace_begin(sk_pace *pace);
void sk_pace_finish(sk_pace *pace);

/* Records a slice that reached `step` of `steps`. Returns the time that the trial still needs if it is worth
 * putting off, or else 0. */
double sk_pace_record(sk_pace *pace, uint64_t slice_ns, uint64_t step, uint64_t steps);

/* Whether a trial of this length is far slower than those that have finished; true if none has. */
bool sk_pace_is_slow(const sk_pace *pace, double ns);

#endif
