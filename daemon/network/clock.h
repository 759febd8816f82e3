/* A clock runs its network one period after another, and keeps the latest frames. It belongs to the network,
 * and stays, with its frames, after it has stopped. */
#ifndef SPIKED_DAEMON_NETWORK_CLOCK_H
#define SPIKED_DAEMON_NETWORK_CLOCK_H

#include "daemon/network/run.h"

#define CLOCK_STATE(state) SPIKED__V1__CLOCK_STATE__CLOCK_STATE_##state
#define MAX_FRAMES 16384
#define FRAME_BUFFER_BYTES (32 * MIB)

struct frame {
    struct arena *arena;
    PB(Frame) *message;
};

struct clock {
    struct arena *arena;
    PB(OutputQuery) *outputs; /* as they were asked for, or NULL */
    struct query query;
    PB(ClockState) state;
    struct fault failure;
    uint64_t epoch;
    uint32_t period_steps, silence_ms;
    double period_ns, load;
    uint64_t origin_ns, origin_period; /* periods are counted from the start or the latest resumption */
    uint64_t periods, missed_deadlines, late_inputs;
    struct timer *silence;
    struct run run;

    struct frame frames[MAX_FRAMES]; /* period p is at p % MAX_FRAMES */
    uint64_t oldest_frame;
    size_t frame_bytes;
    struct link readers;
};

/* These accept NULL. */
bool clock_is_on(const struct clock *clock);
bool clock_reads(const struct clock *clock, int readout_slot);
PB(ClockInfo) *clock_describe(struct arena *arena, const struct clock *clock);
void clock_free(struct clock *clock); /* it has stopped */

/* These do nothing if the clock is off. */
void clock_hear(struct network *network, const PB(ChangeInputs) *request);
void clock_stop(struct network *network);

/* frames.c. Adding takes the frame, as that of period clock->periods, and counts the period. */
void frames_add(struct clock *clock, struct frame frame);
void frames_clear(struct clock *clock);

/* rehearsal.c. Times some periods on a copy of the call's network, and then calls `then`. It goes on for
 * longer while a step costs more than `comfortable_ns`. */
void rehearse(struct call *call, const sk_slice *period, double comfortable_ns, double *ns_per_step,
              call_step then);

#endif
