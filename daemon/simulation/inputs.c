/* The present table holds a reference to each change in it. The staged table holds none. */
#include "daemon/simulation/recording.h"

#include <string.h>
#include <sys/param.h>

size_t input_find(const struct input_table *table, const char *name) {
    size_t slot = 0;
    while (slot < table->count && strcmp(table->slots[slot].definition->message->define->name, name) != 0)
        slot++;
    return slot;
}

void input_table_copy(struct input_table *to, const struct input_table *from) {
    to->count = from->count;
    memcpy(to->slots, from->slots, from->count * sizeof *from->slots);
}

void input_table_apply(struct input_table *table, struct change *change) {
    const PB(InputChange) *message = change->message;
    size_t place = input_find(table, change_name(change));
    struct input_slot *slot = &table->slots[place];
    if (message->change_case == CHANGE(REMOVE)) {
        memmove(slot, slot + 1, (--table->count - place) * sizeof *slot);
        return;
    }
    if (message->change_case == CHANGE(DEFINE)) {
        table->count += place == table->count;
        *slot = (struct input_slot){.definition = change};
    } else {
        slot->update = change;
    }
    slot->expires_at = message->expires_after ? message->at_step + message->expires_after : NEVER;
}

static void release_table(struct input_table *table) {
    for (size_t i = 0; i < table->count; i++) {
        change_release(table->slots[i].definition);
        change_release(table->slots[i].update);
    }
    table->count = 0;
}

static size_t value_count(const struct input_slot *slot) {
    return slot->update ? array_count(slot->update->message->update->values)
                        : slot->definition->input.value_count;
}

/* The pending change after `link` if it is due, or NULL. */
static struct change *due_after(const struct inputs *inputs, const struct link *link, uint64_t step) {
    if (link->next == &inputs->pending)
        return NULL;
    struct change *change = CONTAINER_OF(link->next, struct change, link);
    return change->message->at_step <= step ? change : NULL;
}

static bool is_reward(const struct change *change) {
    return change->message->change_case == CHANGE(REWARD);
}

uint64_t inputs_next_change(const struct inputs *inputs, uint64_t step) {
    uint64_t next = NEVER;
    LIST_EACH (at, &inputs->pending) {
        uint64_t at_step = CONTAINER_OF(at, struct change, link)->message->at_step;
        if (at_step > step) {
            next = at_step;
            break;
        }
    }
    for (size_t i = 0; i < inputs->present.count; i++)
        if (inputs->present.slots[i].expires_at > step)
            next = MIN(next, inputs->present.slots[i].expires_at);
    return next;
}

bool inputs_stage(struct inputs *inputs, uint64_t step) {
    struct input_table *staged = &inputs->staged;
    bool changed = false;
    inputs->reshaped = false;
    input_table_copy(staged, &inputs->present);
    for (struct change *change = due_after(inputs, &inputs->pending, step); change;
         change = due_after(inputs, &change->link, step)) {
        if (is_reward(change))
            continue;
        input_table_apply(staged, change);
        inputs->reshaped |= change_reshapes(change);
        changed = true;
    }
    for (size_t i = 0; i < staged->count; i++) {
        struct input_slot *slot = &staged->slots[i];
        bool toggled = slot->muted != (slot->expires_at <= step);
        slot->muted ^= toggled;
        changed |= toggled;
        inputs->reshaped = inputs->reshaped || (toggled && slot->definition->input.kind == SK_EVENTS) ||
                           value_count(slot) != value_count(&inputs->present.slots[i]);
    }
    return changed;
}

enum effort inputs_flush_effort(const struct inputs *inputs) {
    enum { UPDATES_PER_ENTRY = 8 }; /* copying values is so much cheaper than sorting entries */
    size_t entries = 0;
    for (size_t i = 0; i < inputs->staged.count; i++) {
        const struct input_slot *slot = &inputs->staged.slots[i];
        if (inputs->reshaped || slot->definition->input.kind != SK_EVENTS)
            entries += MAX(slot->definition->input.neuron_count, value_count(slot));
    }
    return effort_if(entries > LOOP_ENTRIES * (inputs->reshaped ? 1 : UPDATES_PER_ENTRY));
}

bool inputs_flush(const struct input_table *table, bool reshaped, sk_network *engine, struct fault *why) {
    sk_input list[SK_MAX_INPUTS];
    for (size_t i = 0; i < table->count; i++) {
        const struct input_slot *slot = &table->slots[i];
        list[i] = slot->definition->input;
        list[i].muted = slot->muted;
        list[i].value_count = value_count(slot);
        if (slot->update && !(list[i].values = change_values(slot->update, why)))
            return false;
    }
    if (!reshaped) {
        sk_network_update_inputs(engine, list, table->count);
        return true;
    }
    sk_error error;
    return engine_ok(sk_network_set_inputs(engine, list, table->count, &error), &error, why);
}

void inputs_commit(struct inputs *inputs, uint64_t step, struct recording *recording) {
    for (size_t i = 0; i < inputs->staged.count; i++) {
        change_retain(inputs->staged.slots[i].definition);
        change_retain(inputs->staged.slots[i].update);
    }
    release_table(&inputs->present);
    input_table_copy(&inputs->present, &inputs->staged);

    struct link *kept = &inputs->pending;
    for (struct change *change; (change = due_after(inputs, kept, step));) {
        if (is_reward(change)) {
            kept = &change->link;
        } else {
            recording_add(recording, change);
            pending_remove(inputs, change);
        }
    }
}

bool inputs_take_reward(struct inputs *inputs, uint64_t step, struct recording *recording, double *reward) {
    struct change *change = due_after(inputs, &inputs->pending, step);
    if (!change || !is_reward(change))
        return false;
    *reward = change->message->reward;
    recording_add(recording, change);
    pending_remove(inputs, change);
    return true;
}

void inputs_rewind(struct inputs *inputs, uint64_t from_step, uint64_t to_step) {
    pending_clear(inputs);
    for (struct input_slot *slot = inputs->present.slots;
         slot < inputs->present.slots + inputs->present.count; slot++)
        if (slot->expires_at != NEVER)
            slot->expires_at = to_step + (MAX(slot->expires_at, from_step) - from_step);
}

void inputs_clear(struct inputs *inputs) {
    pending_clear(inputs);
    release_table(&inputs->present);
}
