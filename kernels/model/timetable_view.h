/* All that a trial's inputs will do, worked out before it starts, as a kernel reads it. It is one block of
 * bytes with no pointers, so it can be copied anywhere. A row is a neuron that some input names. */
#ifndef SPIKED_KERNELS_MODEL_TIMETABLE_VIEW_H
#define SPIKED_KERNELS_MODEL_TIMETABLE_VIEW_H

#include "kernels/model/input_view.h"

#define SK_TIMETABLE_ROWS 2048U
#define SK_TIMETABLE_BYTES (512U << 10)
#define SK_TIMETABLE_STEPS (1U << 31)

/* A model's combined inputs for one neuron; see sk_model.combine. */
typedef struct {
    uint64_t words[3];
} sk_row_record;

typedef struct {
    sk_row_record record;
    uint32_t row;
} sk_row_update;

/* A step from which some rows have other records. The first is at step 0, and has every row. Two more mark
 * the trial's end. */
typedef struct {
    uint32_t step, first_update;
} sk_turning_point;

typedef struct {
    double amount;
    uint32_t step;
} sk_timed_event;

typedef struct __attribute__((aligned(8))) {
    uint32_t row_count;
    uint32_t kinds; /* a bit for each sk_input_kind that it has */

    /* In bytes from its start. A row's events are in the order in which they apply. */
    uint32_t neurons_at, points_at, updates_at, event_starts_at, events_at, bytes;
} sk_timetable;

#define SK_TIMETABLE_PART(type, timetable, part) \
    ((const type *)((const char *)(timetable) + (timetable)->part))

SK_INLINE const uint32_t *sk_timetable_neurons(const sk_timetable *timetable) {
    return SK_TIMETABLE_PART(uint32_t, timetable, neurons_at);
}

SK_INLINE uint32_t sk_place_among(const uint32_t *ascending, uint32_t count, uint32_t neuron) {
    uint32_t low = 0;
    for (uint32_t high = count; low < high;) {
        uint32_t middle = (low + high) / 2;
        if (ascending[middle] < neuron)
            low = middle + 1;
        else
            high = middle;
    }
    return low < count && ascending[low] == neuron ? low : SK_NO_ROW;
}

typedef struct {
    const sk_timed_event *next, *end;
} sk_event_range;

/* A row's events from this step on. */
SK_INLINE sk_event_range sk_timetable_events(const sk_timetable *timetable, uint32_t row, uint32_t step) {
    const uint32_t *starts = SK_TIMETABLE_PART(uint32_t, timetable, event_starts_at);
    const sk_timed_event *events = SK_TIMETABLE_PART(sk_timed_event, timetable, events_at);
    uint32_t low = starts[row];
    for (uint32_t high = starts[row + 1]; low < high;) {
        uint32_t middle = (low + high) / 2;
        if (events[middle].step < step)
            low = middle + 1;
        else
            high = middle;
    }
    sk_event_range range = {events + low, events + starts[row + 1]};
    return range;
}

#endif
