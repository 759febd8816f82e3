/* Finds each step's timed events without visiting every row. A row waits in the list of its next event's
 * step, modulo the number of lists. The calendar borrows the inputs, and lasts for one slice. */
#ifndef SPIKED_KERNELS_CPU_CALENDAR_H
#define SPIKED_KERNELS_CPU_CALENDAR_H

#include "kernels/core/plan.h"

#define SK_CALENDAR_DAYS 1024
#define SK_CALENDAR_END UINT32_MAX

typedef struct {
    uint32_t event, next_row;
} sk_calendar_entry;

typedef struct {
    const sk_inputs *inputs;    /* NULL if there are no events */
    sk_calendar_entry *entries; /* one for each row */
    uint32_t first_row[SK_CALENDAR_DAYS];
} sk_calendar;

static inline void sk_calendar_file(sk_calendar *calendar, uint32_t row, uint32_t event) {
    if (event == calendar->inputs->event_start[row + 1])
        return;
    uint32_t *first = &calendar->first_row[calendar->inputs->event_steps[event] % SK_CALENDAR_DAYS];
    calendar->entries[row] = (sk_calendar_entry){event, *first};
    *first = row;
}

static inline void sk_calendar_open(sk_calendar *calendar, const sk_plan *plan, uint64_t step,
                                    sk_calendar_entry *entries) {
    calendar->inputs = plan->event_count ? &plan->inputs : NULL;
    calendar->entries = entries;
    if (!calendar->inputs)
        return;
    for (size_t day = 0; day < SK_CALENDAR_DAYS; day++)
        calendar->first_row[day] = SK_CALENDAR_END;
    for (uint32_t row = 0; row < plan->inputs.row_count; row++)
        sk_calendar_file(calendar, row, sk_first_event(&plan->inputs, row, step));
}

/* Call it for each step in turn. One neuron's events come in their order. */
static inline void sk_calendar_deliver(sk_calendar *calendar, uint64_t step,
                                       void (*deliver)(void *context, uint32_t neuron, double amount),
                                       void *context) {
    const sk_inputs *inputs = calendar->inputs;
    if (!inputs)
        return;
    uint32_t row = calendar->first_row[step % SK_CALENDAR_DAYS];
    calendar->first_row[step % SK_CALENDAR_DAYS] = SK_CALENDAR_END;
    while (row != SK_CALENDAR_END) {
        sk_calendar_entry entry = calendar->entries[row];
        for (; entry.event < inputs->event_start[row + 1] && inputs->event_steps[entry.event] == step;
             entry.event++)
            deliver(context, inputs->neurons[row], inputs->event_amounts[entry.event]);
        sk_calendar_file(calendar, row, entry.event);
        row = entry.next_row;
    }
}

#endif
