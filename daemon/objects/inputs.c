/* The present table holds a reference to each change in it. */
#include "daemon/objects/inputs.h"

#include <string.h>
#include <sys/param.h>

enum { MAX_LANDED_ON_LOOP = 256 };

size_t input_find(const struct input_table *table, const char *name) {
    size_t place = 0;
    while (place < table->count && strcmp(table->at[place].definition->name, name) != 0)
        place++;
    return place;
}

void input_table_copy(struct input_table *to, const struct input_table *from) {
    to->count = from->count;
    memcpy(to->at, from->at, from->count * sizeof *from->at);
}

/* Unless its origin was given, an input begins its cycle where it is told to. */
static void restart(struct input *input, uint64_t step) {
    const struct definition *definition = input->definition->definition;
    if (!definition->has_origin && definition->input.kind == SK_DRIVE && input->origin != step) {
        input->origin = step;
        input->identity = sk_unique_number();
    }
}

void input_table_apply(struct input_table *table, struct change *change) {
    size_t place = input_find(table, change->name);
    struct input *input = &table->at[place];
    if (change->kind == CHANGE_REMOVE) {
        memmove(input, input + 1, (--table->count - place) * sizeof *input);
        return;
    }
    if (change->kind == CHANGE_DEFINE) {
        const struct definition *definition = change->definition;
        table->count += place == table->count;
        *input = (struct input){.definition = change,
                                .origin = definition->has_origin ? definition->input.origin : change->step,
                                .identity = definition->input.identity};
    } else {
        input->update = change;
        if (change->update.values.count > MAX(change->update.neuron_count, 1))
            restart(input, change->step); /* it has several frames */
    }
    input->expires_at = change->expires_after ? change->step + change->expires_after : NEVER;
}

static sk_input engine_form(const struct input *input) {
    sk_input form = input->definition->definition->input;
    form.origin = form.kind == SK_DRIVE ? input->origin : 0;
    form.identity = input->identity;
    form.muted = input->muted;
    if (input->update) {
        const struct update *update = &input->update->update;
        form.values = update->values.data;
        form.value_count = update->values.count;
        form.value_type = update->values.type;
        form.revision = update->revision;
    }
    return form;
}

void input_table_list(const struct input_table *table, uint64_t step, sk_input *list) {
    for (size_t i = 0; i < table->count; i++) {
        list[i] = engine_form(&table->at[i]);
        list[i].muted = table->at[i].expires_at <= step;
    }
}

static void release_table(struct input_table *table) {
    for (size_t i = 0; i < table->count; i++) {
        change_release(table->at[i].definition);
        change_release(table->at[i].update);
    }
    table->count = 0;
}

static void keep(struct input *input, uint64_t step) {
    change_retain(input->definition);
    change_retain(input->update);
    input->muted = input->expires_at <= step;
}

void inputs_adopt(struct inputs *inputs, const struct input *input, uint64_t step) {
    struct input *own = &inputs->present.at[inputs->present.count++];
    *own = *input;
    own->identity = sk_unique_number();
    keep(own, step);
}

/* ---- Landing ---- */

/* The change after this one, or the first, if it is due. */
static struct change *next_due(struct tree_node *tree, const struct change *after, uint64_t step) {
    struct tree_node *node = after ? tree_after(tree, after->by_time.key) : tree_first(tree);
    return node && node->key.major <= step ? TIMED_CHANGE(node) : NULL;
}

static bool table_changes(const struct inputs *inputs, uint64_t step) {
    for (size_t i = 0; i < inputs->present.count; i++)
        if (inputs->present.at[i].muted != (inputs->present.at[i].expires_at <= step))
            return true;
    return next_due(inputs->timed, NULL, step) != NULL;
}

bool inputs_are_due(const struct inputs *inputs, uint64_t step, bool learns) {
    return table_changes(inputs, step) || (!learns && next_due(inputs->rewards, NULL, step));
}

/* The table as it will be. False if more than `most` changes are due. */
static bool foresee(const struct inputs *inputs, uint64_t step, size_t most, struct input_table *table) {
    input_table_copy(table, &inputs->present);
    for (struct change *change = NULL; (change = next_due(inputs->timed, change, step));) {
        if (!most--)
            return false;
        input_table_apply(table, change);
    }
    return true;
}

enum effort inputs_landing_effort(const struct inputs *inputs, uint64_t step, bool learns,
                                  const sk_network *engine) {
    double rewards[MAX_LANDED_ON_LOOP];
    size_t reward_count = MAX_LANDED_ON_LOOP;
    struct input_table table;
    sk_input list[SK_MAX_INPUTS];
    if ((!learns && !inputs_due_rewards(inputs, step, rewards, &reward_count)) ||
        !foresee(inputs, step, MAX_LANDED_ON_LOOP, &table))
        return EFFORT_BRIEF;
    input_table_list(&table, step, list);
    return effort_if(!sk_network_inputs_are_quick(engine, list, table.count));
}

static bool replace_table(struct inputs *inputs, struct input_table *table, uint64_t step, sk_network *engine,
                          struct fault *why) {
    sk_input list[SK_MAX_INPUTS];
    sk_error error;
    input_table_list(table, step, list);
    if (engine && !engine_ok(sk_network_set_inputs(engine, list, table->count, &error), &error, why))
        return false;
    for (size_t i = 0; i < table->count; i++)
        keep(&table->at[i], step);
    release_table(&inputs->present);
    input_table_copy(&inputs->present, table);
    return true;
}

bool inputs_land(struct inputs *inputs, uint64_t step, bool learns, sk_network *engine, struct fault *why) {
    struct input_table table;
    if (table_changes(inputs, step) && foresee(inputs, step, SIZE_MAX, &table) &&
        !replace_table(inputs, &table, step, engine, why))
        return false;
    for (struct change *change; (change = next_due(inputs->timed, NULL, step));)
        pending_remove(inputs, change);
    for (struct change *change; !learns && (change = next_due(inputs->rewards, NULL, step));)
        pending_remove(inputs, change);
    return true;
}

bool inputs_load(const struct inputs *inputs, sk_network *engine, struct fault *why) {
    sk_input list[SK_MAX_INPUTS];
    sk_error error;
    for (size_t i = 0; i < inputs->present.count; i++)
        list[i] = engine_form(&inputs->present.at[i]);
    return engine_ok(sk_network_set_inputs(engine, list, inputs->present.count, &error), &error, why);
}

static uint64_t first_step_after(struct tree_node *tree, uint64_t step) {
    const struct tree_node *node = tree_after(tree, (struct tree_key){step, UINT64_MAX});
    return node ? node->key.major : NEVER;
}

uint64_t inputs_next_change(const struct inputs *inputs, uint64_t step) {
    uint64_t timed = first_step_after(inputs->timed, step), reward = first_step_after(inputs->rewards, step);
    uint64_t next = MIN(timed, reward);
    for (size_t i = 0; i < inputs->present.count; i++)
        if (inputs->present.at[i].expires_at > step)
            next = MIN(next, inputs->present.at[i].expires_at);
    return next;
}

/* ---- Rewards ---- */

bool inputs_due_rewards(const struct inputs *inputs, uint64_t step, double *rewards, size_t *count) {
    size_t most = *count;
    struct change *change = next_due(inputs->rewards, NULL, step);
    for (*count = 0; change && *count < most; change = next_due(inputs->rewards, change, step))
        rewards[(*count)++] = change->reward;
    return !change;
}

void inputs_drop_rewards(struct inputs *inputs, size_t count) {
    while (count--)
        pending_remove(inputs, CONTAINER_OF(tree_first(inputs->rewards), struct change, by_time));
}

/* ---- Resetting ---- */

bool inputs_rewind(struct inputs *inputs, uint64_t from_step, uint64_t to_step, bool clear,
                   sk_network *engine, struct fault *why) {
    struct input_table table;
    input_table_copy(&table, &inputs->present);
    if (clear)
        table.count = 0;
    for (struct input *input = table.at; input < table.at + table.count; input++) {
        if (input->expires_at != NEVER)
            input->expires_at = to_step + (MAX(input->expires_at, from_step) - from_step);
        restart(input, to_step);
    }
    if (!replace_table(inputs, &table, to_step, engine, why))
        return false;
    pending_clear(inputs);
    return true;
}

void inputs_clear(struct inputs *inputs) {
    pending_clear(inputs);
    release_table(&inputs->present);
}
