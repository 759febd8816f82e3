#include "kernels/model/timetable.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/base/carve.h"

#define MOST_WORK (1U << 17) /* entries and rows that are gone through, which is about a millisecond */
#define WORK_OF_A_CHANGE 32
#define MOST_POINTS (MOST_WORK / WORK_OF_A_CHANGE)
#define MOST_UPDATES (SK_TIMETABLE_BYTES / sizeof(sk_row_update))
#define MOST_EVENTS (SK_TIMETABLE_BYTES / sizeof(sk_timed_event))

typedef struct {
    sk_timed_event event;
    uint32_t row, rank;
} ranked_event;

/* Only what is used of its arrays is ever touched. */
typedef struct {
    const sk_network *network;
    size_t work;
    uint32_t kinds, row_count, point_count, update_count, event_count;
    sk_row_record plain, records[SK_TIMETABLE_ROWS];
    uint32_t neurons[SK_TIMETABLE_ROWS];
    sk_turning_point points[MOST_POINTS + 2];
    sk_row_update updates[MOST_UPDATES];
    ranked_event events[MOST_EVENTS];
} draft;

static bool afford(draft *d, size_t work) {
    return (d->work += work) <= MOST_WORK;
}

/* The trial's first inputs count as change 0, and its end as the one after the last. */
static sk_trial_change change_of(const sk_trial *trial, size_t number, uint32_t steps) {
    return number == 0                    ? (sk_trial_change){.inputs = trial->inputs, trial->input_count}
           : number > trial->change_count ? (sk_trial_change){.step = steps}
                                          : trial->changes[number - 1];
}

static bool add_row(draft *d, uint32_t neuron) {
    if (sk_place_among(d->neurons, d->row_count, neuron) != SK_NO_ROW)
        return true;
    if (d->row_count == SK_TIMETABLE_ROWS)
        return false;
    uint32_t place = d->row_count++;
    for (; place && d->neurons[place - 1] > neuron; place--)
        d->neurons[place] = d->neurons[place - 1];
    d->neurons[place] = neuron;
    return true;
}

static bool add_rows(draft *d, sk_trial_change change) {
    for (size_t i = 0; i < change.input_count; i++) {
        const sk_input *input = &change.inputs[i];
        d->kinds |= 1U << input->kind;
        if (!afford(d, 1 + input->neuron_count + input->value_count / 16))
            return false;
        for (size_t k = 0; k < input->neuron_count; k++)
            if (!add_row(d, input->neurons[k]))
                return false;
    }
    return true;
}

static bool add_events(draft *d, const sk_input *input, uint64_t first, uint64_t end) {
    for (size_t k = 0; input->kind == SK_EVENTS && !input->muted && k < input->neuron_count; k++) {
        if (input->steps[k] < first || input->steps[k] >= end)
            continue;
        if (d->event_count == MOST_EVENTS)
            return false;
        double amount = sk_value_at(input->value_type, input->values, input->value_count == 1 ? 0 : k);
        d->events[d->event_count] =
            (ranked_event){{amount, (uint32_t)input->steps[k]},
                           sk_place_among(d->neurons, d->row_count, input->neurons[k]),
                           d->event_count};
        d->event_count++;
    }
    return true;
}

static bool add_point(draft *d, const sk_inputs *inputs, uint32_t step) {
    uint32_t first = d->update_count;
    if (!afford(d, WORK_OF_A_CHANGE + d->row_count))
        return false;
    for (uint32_t row = 0; row < d->row_count; row++) {
        uint32_t combined = sk_row_of(inputs->index, d->neurons[row]);
        sk_row_record record =
            combined == SK_NO_ROW ? d->plain : ((const sk_row_record *)inputs->combined)[combined];
        if (step && memcmp(&record, &d->records[row], sizeof record) == 0)
            continue;
        if (d->update_count == MOST_UPDATES)
            return false;
        d->updates[d->update_count++] = (sk_row_update){d->records[row] = record, row};
    }
    if (!step || d->update_count > first)
        d->points[d->point_count++] = (sk_turning_point){step, first};
    return true;
}

static bool follow(draft *d, sk_input_set *set, sk_trial_change change, uint64_t end) {
    if (sk_input_set_replace(set, &d->network->params, change.inputs, change.input_count, &(sk_error){0}) !=
        SK_OK)
        return false;
    for (size_t i = 0; i < change.input_count; i++)
        if (!add_events(d, &change.inputs[i], change.step, end))
            return false;
    for (uint64_t step = change.step, lasts; step < end; step += sk_min(lasts, end - step)) {
        if (!afford(d, sk_input_set_refresh_cost(set, step) / 16))
            return false;
        lasts = sk_input_set_refresh(set, step);
        if (!add_point(d, &set->host, (uint32_t)step))
            return false;
    }
    return true;
}

static int compare_events(const void *one, const void *other) {
    const ranked_event *a = one, *b = other;
    return a->row != b->row ? (a->row > b->row) - (a->row < b->row)
           : a->event.step != b->event.step
               ? (a->event.step > b->event.step) - (a->event.step < b->event.step)
               : (a->rank > b->rank) - (a->rank < b->rank);
}

static uint32_t place(sk_carver *carver, size_t bytes) {
    uint32_t at = (uint32_t)carver->used;
    sk_carve(carver, bytes);
    return at;
}

static bool write_out(draft *d, uint32_t steps, sk_timetable *timetable) {
    for (int k = 0; k < 2; k++)
        d->points[d->point_count++] = (sk_turning_point){steps, d->update_count};
    sk_carver carver = {.alignment = 8, .used = sizeof *timetable};
    *timetable = (sk_timetable){.row_count = d->row_count, .kinds = d->kinds};
    timetable->neurons_at = place(&carver, d->row_count * sizeof *d->neurons);
    timetable->points_at = place(&carver, d->point_count * sizeof *d->points);
    timetable->updates_at = place(&carver, d->update_count * sizeof *d->updates);
    timetable->event_starts_at = place(&carver, (d->row_count + 1) * sizeof(uint32_t));
    timetable->events_at = place(&carver, d->event_count * sizeof(sk_timed_event));
    if ((timetable->bytes = (uint32_t)carver.used) > SK_TIMETABLE_BYTES)
        return false;
    char *bytes = (char *)timetable;
    memcpy(bytes + timetable->neurons_at, d->neurons, d->row_count * sizeof *d->neurons);
    memcpy(bytes + timetable->points_at, d->points, d->point_count * sizeof *d->points);
    memcpy(bytes + timetable->updates_at, d->updates, d->update_count * sizeof *d->updates);
    qsort(d->events, d->event_count, sizeof *d->events, compare_events);
    for (uint32_t row = 0, k = 0; row <= d->row_count; row++) {
        ((uint32_t *)(bytes + timetable->event_starts_at))[row] = k;
        for (; k < d->event_count && d->events[k].row == row; k++)
            ((sk_timed_event *)(bytes + timetable->events_at))[k] = d->events[k].event;
    }
    return true;
}

bool sk_timetable_make(const sk_network *network, const sk_trial *trial, uint32_t steps,
                       sk_timetable *timetable) {
    draft *d = network->model->combined_bytes == sizeof(sk_row_record) ? malloc(sizeof *d) : NULL;
    if (!d)
        return false;
    memset(d, 0, offsetof(draft, records));
    d->network = network;
    network->model->combine(&network->constants, &(sk_inputs){0}, NULL, 0, &d->plain);
    sk_input_set set = {
        .model = network->model, .constants = &network->constants, .neurons = network->graph->wiring.neurons};
    bool fits = trial->change_count < MOST_POINTS;
    for (size_t k = 0; fits && k <= trial->change_count; k++)
        fits = add_rows(d, change_of(trial, k, steps));
    for (size_t k = 0; fits && k <= trial->change_count; k++)
        fits = follow(d, &set, change_of(trial, k, steps), change_of(trial, k + 1, steps).step);
    fits = fits && write_out(d, steps, timetable);
    sk_input_set_free(&set);
    free(d);
    return fits;
}
