/* A clock runs its network one period after another, and keeps the latest frames. It belongs to the network,
 * and stays, with its frames, after it has stopped. */
#ifndef SPIKED_DAEMON_OBJECTS_CLOCK_H
#define SPIKED_DAEMON_OBJECTS_CLOCK_H

#include "daemon/objects/run.h"

#define MAX_FRAMES 16384
#define FRAME_BUFFER_BYTES (32 * MIB)

/* Clients see these numbers. */
enum clock_state { CLOCK_OFF, CLOCK_RUNNING, CLOCK_PAUSED, CLOCK_SILENT };

/* What one period produced. Times are CLOCK_MONOTONIC. */
struct period {
    uint64_t number, step, due_ns, ready_ns, missed_deadlines;
    struct outputs *outputs;
};

struct clock_setting {
    uint32_t period_steps, silence_ms;
    double speed;
    double load; /* the part of a lane that it needs, as measured when it was started */
    struct query query;
    /* These two are the codec's: the query as it was asked for, and what makes a period ready to send. */
    const void *request;
    void *(*encode)(const struct period *period, struct fault *why);
};

struct frame {
    struct arena *arena;
    void *encoded;
};

struct clock {
    struct change *change; /* holds the setting */
    const struct clock_setting *setting;
    enum clock_state state;
    bool admitted; /* a clock that a restart has brought back is admitted when it is resumed */
    struct fault failure;
    uint64_t epoch;
    double period_ns;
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
bool clock_reads(const struct clock *clock, uint32_t readout_slot);
void clock_free(struct clock *clock); /* it has stopped */

/* For a network that is held and loaded. The first is an operation, whose one change is a CHANGE_CLOCK. */
void clock_start(struct network *network, struct changes *changes, bool paused, struct task *task);
bool clock_pause(struct network *network, struct fault *why);
bool clock_resume(struct network *network, struct fault *why);
void clock_stop(struct network *network);

/* After a restart: puts the network on a paused clock, if it had one. */
void clock_bring_back(struct network *network);

/* These do nothing if the clock is off. After a halt, a restart brings it back. */
void clock_hear(struct network *network, size_t late_inputs);
void clock_halt(struct network *network);

/* ---- frames.c ---- */

/* Takes the frame, as that of period clock->periods, and counts the period. */
void frames_add(struct clock *clock, struct frame frame);
void frames_clear(struct clock *clock);

struct frames_read {
    uint64_t period, wait_ms;
    bool latest;
    struct arena *arena; /* keeps the frames */

    void **encoded;
    size_t count;
    uint64_t skipped;
};

/* An operation: a long poll. */
void frames_read(struct network *network, struct frames_read *read, struct task *task);

/* ---- clock_cost.c ---- */

/* An operation that times some periods on a copy of a held network. It goes on for longer while a step costs
 * more than `comfortable_ns`. */
void clock_measure(struct network *network, const struct clock_setting *setting, double comfortable_ns,
                   double *ns_per_step, struct task *task);

#endif
