/* The pending list is in the order of landing, and holds a reference to each change. A request is accepted
 * only if every change, old and new, will make sense when its turn comes. */
#include "daemon/simulation/simulation.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static struct change *change_at(const struct link *link) {
    return CONTAINER_OF(link, struct change, link);
}

static uint64_t step_of(const struct change *change) {
    return change->message->at_step;
}

enum effort changes_effort(const struct simulation *simulation, PB(InputChange) *const *given, size_t count) {
    enum { ENTRIES_PER_CHANGE = 64 };
    const struct inputs *inputs = &simulation->inputs;
    size_t entries = count * ENTRIES_PER_CHANGE;
    bool walks = inputs->pending_reshapes > 0;
    for (size_t i = 0; i < count && entries <= LOOP_ENTRIES; i++) {
        if (given[i]->change_case == CHANGE(UPDATE)) {
            if (given[i]->update->content_case == SPIKED__V1__INPUT_UPDATE__CONTENT_VALUES)
                entries += array_count(given[i]->update->values) / 4;
            size_t slot = input_find(&inputs->present, given[i]->update->name);
            if (slot < inputs->present.count)
                entries += inputs->present.slots[slot].definition->input.neuron_count / 4;
        } else if (given[i]->change_case != CHANGE(REWARD)) {
            walks = true;
            if (given[i]->change_case == CHANGE(DEFINE))
                entries += neurons_count(simulation->graph, given[i]->define->neurons) +
                           protobuf_c_message_get_packed_size(&given[i]->base) / 16;
        }
    }
    return effort_if(count && entries + (walks ? inputs->pending_count : 0) > LOOP_ENTRIES);
}

/* ---- Preparing ---- */

/* The inputs as they will be, at some point of a walk through the future. */
struct forecast {
    const struct simulation *simulation;
    struct input_table table;
    struct fault *why;
};

static bool check_room(const struct forecast *forecast, const struct change *definition, size_t slot) {
    if (slot == SK_MAX_INPUTS)
        return fail(forecast->why, FAULT(LIMIT), "a network has at most %d inputs", SK_MAX_INPUTS);
    size_t entries = definition->input.neuron_count, values = definition->input.value_count;
    for (size_t i = 0; i < forecast->table.count; i++) {
        const sk_input *other = &forecast->table.slots[i].definition->input;
        entries += i == slot ? 0 : other->neuron_count;
        values += i == slot ? 0 : other->value_count;
    }
    return input_totals_check(entries, values, forecast->why);
}

/* An image has already been sampled, so it fits only the definition that it was sent for. */
static bool still_fits(const struct change *update, const struct change *definition, bool redefined) {
    return update->kind == definition->kind && update->input.neuron_count == definition->input.neuron_count &&
           !(redefined && update->kind == INPUT_KIND(VISION));
}

/* `given` is NULL for a change that is already pending. */
static bool foresee(struct forecast *forecast, struct change *change, const PB(InputChange) *given) {
    PB(InputChange__ChangeCase) what = change->message->change_case;
    if (what == CHANGE(REWARD))
        return true;
    size_t slot = input_find(&forecast->table, change_name(change));
    const struct change *definition =
        slot < forecast->table.count ? forecast->table.slots[slot].definition : NULL;
    if (what == CHANGE(DEFINE)) {
        if (!check_room(forecast, change, slot))
            return false;
    } else if (given) {
        if (!definition)
            return fail(forecast->why, FAULT(NOT_FOUND), "there is no input named '%s' at step %" PRIu64,
                        change_name(change), step_of(change));
        if (what == CHANGE(UPDATE) &&
            !change_bind(forecast->simulation, change, given->update, definition, forecast->why))
            return false;
    } else if (!definition ||
               (what == CHANGE(UPDATE) && !still_fits(change, definition, !definition->accepted))) {
        return fail(forecast->why, FAULT(CONFLICT),
                    "a change to input '%s' is pending at step %" PRIu64 ", and would no longer apply",
                    change_name(change), step_of(change));
    }
    input_table_apply(&forecast->table, change);
    return true;
}

static bool foresee_all(const struct simulation *simulation, const struct change_set *set,
                        PB(InputChange) *const *given, struct fault *why) {
    const struct inputs *inputs = &simulation->inputs;
    struct forecast forecast;
    forecast.simulation = simulation;
    forecast.why = why;
    input_table_copy(&forecast.table, &inputs->present);
    bool reshapes = false;
    for (size_t i = 0; i < set->count; i++)
        reshapes |= change_reshapes(set->changes[i]);

    const struct link *end = &inputs->pending, *at = reshapes || inputs->pending_reshapes ? end->next : end;
    for (size_t i = 0; i < set->count; i++) {
        struct change *change = set->changes[i];
        for (; at != end && step_of(change_at(at)) <= step_of(change); at = at->next)
            if (!foresee(&forecast, change_at(at), NULL))
                return false;
        if (!foresee(&forecast, change, given[change->position]))
            return false;
    }
    for (; reshapes && at != end; at = at->next)
        if (!foresee(&forecast, change_at(at), NULL))
            return false;
    return true;
}

static int compare_changes(const void *one, const void *other) {
    const struct change *a = *(struct change *const *)one, *b = *(struct change *const *)other;
    if (step_of(a) != step_of(b))
        return step_of(a) < step_of(b) ? -1 : 1;
    return (a->position > b->position) - (a->position < b->position);
}

static void release_set(void *context) {
    struct change_set *set = context;
    for (size_t i = 0; i < set->count; i++)
        change_release(set->changes[i]);
}

struct change_set *changes_prepare(struct arena *arena, const struct simulation *simulation,
                                   PB(InputChange) *const *given, size_t count, bool apply_late,
                                   struct fault *why) {
    struct change_set *set = arena_record(arena, sizeof *set);
    if (!count)
        return set;
    if (!(set->changes = arena_array(arena, count, sizeof *set->changes, why)))
        return NULL;
    arena_defer(arena, release_set, set);
    for (size_t i = 0; i < count; i++) {
        uint64_t step = given[i]->when_case ? given[i]->at_step : simulation->step;
        if (step < simulation->step) {
            if (!apply_late) {
                fail(why, FAULT(LATE),
                     "a change is for step %" PRIu64 ", but the network is at step %" PRIu64, step,
                     simulation->step);
                return NULL;
            }
            step = simulation->step;
            set->late++;
        }
        if (!(set->changes[i] = change_new(simulation, given[i], step, why)))
            return NULL;
        set->changes[set->count++]->position = i;
    }
    qsort(set->changes, count, sizeof *set->changes, compare_changes);
    return foresee_all(simulation, set, given, why) ? set : NULL;
}

/* ---- The list ---- */

/* A link at or before the place for this step, sought from the nearer end. */
static struct link *near_place(struct link *pending, uint64_t step) {
    if (list_empty(pending) ||
        2 * step < step_of(change_at(pending->next)) + step_of(change_at(pending->prev)))
        return pending;
    struct link *place = pending->prev;
    while (place != pending && step_of(change_at(place)) > step)
        place = place->prev;
    return place;
}

void changes_accept(struct inputs *inputs, const struct change_set *set) {
    struct link *place = set->count ? near_place(&inputs->pending, step_of(set->changes[0])) : NULL;
    for (size_t i = 0; i < set->count; i++) {
        struct change *change = change_retain(set->changes[i]);
        while (place->next != &inputs->pending && step_of(change_at(place->next)) <= step_of(change))
            place = place->next;
        link_after(place, &change->link);
        place = &change->link;
        change->accepted = true;
        inputs->pending_count++;
        inputs->pending_reshapes += change_reshapes(change);
    }
}

void pending_remove(struct inputs *inputs, struct change *change) {
    link_remove(&change->link);
    inputs->pending_count--;
    inputs->pending_reshapes -= change_reshapes(change);
    change_release(change);
}

void changes_withdraw(struct inputs *inputs, const struct change_set *set) {
    for (size_t i = 0; i < set->count; i++)
        if (is_linked(&set->changes[i]->link))
            pending_remove(inputs, set->changes[i]);
}

void pending_clear(struct inputs *inputs) {
    LIST_EACH (at, &inputs->pending) {
        pending_remove(inputs, change_at(at));
    }
}
