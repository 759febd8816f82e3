/* Pending changes. Each is in a tree by time, which holds a reference to it, and all but rewards are also in
 * their input's schedule. New changes are put in first, checked in their places, and taken out if one fails.
 */
#include "daemon/objects/inputs.h"

#include <inttypes.h>
#include <math.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define MAX_RATE_VISITS (UINT64_C(1) << 31)
#define SCHEDULED(node) ((node) ? CONTAINER_OF(node, struct change, by_input) : NULL)

/* The pending changes of one input. */
struct schedule {
    const char *name;
    struct tree_node *definitions, *updates; /* the first has removals too */
    struct load peak;                        /* over all that it has held */
    char text[];
};

static int compare_names(const void *one, const void *other) {
    return strcmp(*(const char *const *)one, *(const char *const *)other);
}

static struct schedule *schedule_of(const struct inputs *inputs, const char *name) {
    struct schedule **found = tfind(&name, &inputs->schedules, compare_names);
    return found ? *found : NULL;
}

static struct tree_node **tree_for(struct schedule *schedule, const struct change *change) {
    return change->kind == CHANGE_UPDATE ? &schedule->updates : &schedule->definitions;
}

/* A reward of 0 does nothing, so it is never kept. */
static bool is_kept(const struct change *change) {
    return change->kind != CHANGE_REWARD || change->reward != 0;
}

/* ---- Loads ---- */

static struct load load_of(const struct definition *definition, const struct change *update) {
    double peak = update ? update->update.peak : definition->peak;
    return (struct load){1, definition->input.neuron_count,
                         update ? update->update.values.count : definition->input.value_count,
                         (uint64_t)fmin(ceil(fmax(peak, 1) * definition->most_mentions), SK_MAX_MAGNITUDE)};
}

/* Adds to `sum` what `load` has beyond `base`. */
static void add_excess(struct load *sum, struct load load, struct load base) {
    sum->inputs += MAX(load.inputs, base.inputs) - base.inputs;
    sum->entries += MAX(load.entries, base.entries) - base.entries;
    sum->values += MAX(load.values, base.values) - base.values;
    sum->rate_hz += MAX(load.rate_hz, base.rate_hz) - base.rate_hz;
}

static void raise_peak(struct inputs *inputs, struct schedule *schedule, struct load load) {
    add_excess(&inputs->scheduled, load, schedule->peak);
    add_excess(&schedule->peak, load, schedule->peak);
}

/* At least what the inputs will ask at any one step. */
static struct load load_bound(const struct inputs *inputs) {
    struct load bound = inputs->scheduled;
    for (size_t i = 0; i < inputs->present.count; i++) {
        const struct input *input = &inputs->present.at[i];
        const struct schedule *schedule = schedule_of(inputs, input->definition->name);
        add_excess(&bound, load_of(input->definition->definition, input->update),
                   schedule ? schedule->peak : (struct load){0});
    }
    return bound;
}

static bool sizes_fit(struct load load) {
    return load.inputs <= SK_MAX_INPUTS && load.entries <= SK_MAX_INPUT_ENTRIES &&
           load.values <= SK_MAX_INPUT_VALUES;
}

/* ---- The trees ---- */

static void insert(struct inputs *inputs, struct change *change) {
    change->by_time.key = change->by_input.key = (struct tree_key){change->step, ++inputs->accepted};
    tree_insert(change->kind == CHANGE_REWARD ? &inputs->rewards : &inputs->timed,
                &change_retain(change)->by_time);
    inputs->pending_count++;
    if (change->kind == CHANGE_REWARD)
        return;
    struct schedule *schedule = schedule_of(inputs, change->name);
    if (!schedule) {
        size_t size = strlen(change->name) + 1;
        schedule = new_record(sizeof *schedule + size);
        schedule->name = memcpy(schedule->text, change->name, size);
        if (!tsearch(schedule, &inputs->schedules, compare_names))
            abort(); /* as new_record does */
    }
    tree_insert(tree_for(schedule, change), &change->by_input);
}

void pending_remove(struct inputs *inputs, struct change *change) {
    tree_remove(change->kind == CHANGE_REWARD ? &inputs->rewards : &inputs->timed, &change->by_time);
    inputs->pending_count--;
    struct schedule *schedule = change->kind == CHANGE_REWARD ? NULL : schedule_of(inputs, change->name);
    if (schedule)
        tree_remove(tree_for(schedule, change), &change->by_input);
    if (schedule && !schedule->definitions && !schedule->updates) {
        struct load *sum = &inputs->scheduled, peak = schedule->peak;
        *sum = (struct load){sum->inputs - peak.inputs, sum->entries - peak.entries,
                             sum->values - peak.values, sum->rate_hz - peak.rate_hz};
        tdelete(schedule, &inputs->schedules, compare_names);
        free(schedule);
    }
    change_release(change);
}

void pending_withdraw(struct inputs *inputs, const struct changes *changes) {
    for (size_t i = 0; i < changes->count; i++)
        if (is_kept(changes->at[i]))
            pending_remove(inputs, changes->at[i]);
}

void pending_clear(struct inputs *inputs) {
    while (inputs->pending_count)
        pending_remove(inputs, CONTAINER_OF(tree_first(inputs->timed ? inputs->timed : inputs->rewards),
                                            struct change, by_time));
}

static void list_tree(struct tree_node *tree, struct changes *list) {
    for (; tree; tree = tree->right) {
        list_tree(tree->left, list);
        list->at[list->count++] = change_retain(TIMED_CHANGE(tree));
    }
}

struct changes *pending_list(struct arena *arena, const struct inputs *inputs, struct fault *why) {
    struct changes *list = changes_new(arena, inputs->pending_count, why);
    if (list) {
        list_tree(inputs->timed, list);
        list_tree(inputs->rewards, list);
    }
    return list;
}

/* ---- Checking each new change against its neighbours ---- */

/* The definition that a change at this key meets, or NULL. */
static const struct definition *definition_at(const struct inputs *inputs, const struct schedule *schedule,
                                              const char *name, struct tree_key key) {
    struct tree_node *node = schedule ? tree_before(schedule->definitions, key) : NULL;
    const struct change *change = SCHEDULED(node);
    size_t place = change ? 0 : input_find(&inputs->present, name);
    if (!change && place < inputs->present.count)
        change = inputs->present.at[place].definition;
    return change && change->kind == CHANGE_DEFINE ? change->definition : NULL;
}

/* The first older change that a new definition or removal would spoil, or NULL. The updates that follow it
 * were all checked against one definition, so the first speaks for the rest. */
static const struct change *spoiled_by(const struct schedule *schedule, const struct change *change) {
    struct tree_node *node = tree_after(schedule->definitions, change->by_input.key);
    const struct change *next = SCHEDULED(node), *update = change;
    do {
        node = tree_after(schedule->updates, update->by_input.key);
        update = node && (!next || tree_key_less(node->key, next->by_input.key)) ? SCHEDULED(node) : NULL;
    } while (update && update->is_new);
    if (change->kind == CHANGE_REMOVE)
        return update ? update : next && !next->is_new && next->kind == CHANGE_REMOVE ? next : NULL;
    /* An image has already been sampled, so it fits only the definition that it was sent for. */
    const struct definition *definition = change->definition;
    bool fits = !update || (update->update.kind == definition->kind && definition->kind != INPUT_VISION &&
                            update->update.neuron_count == definition->input.neuron_count);
    return fits ? NULL : update;
}

static bool check_in_place(struct inputs *inputs, struct change *change, const struct input_rules *rules,
                           struct fault *why) {
    struct schedule *schedule = schedule_of(inputs, change->name);
    const struct definition *met = definition_at(inputs, schedule, change->name, change->by_input.key);
    if (!met && change->kind != CHANGE_DEFINE)
        return fail(why, FAULT_NOT_FOUND, "there is no input named '%s' at step %" PRIu64, change->name,
                    change->step);
    if (change->kind == CHANGE_UPDATE) {
        if (!update_complete(change, met, rules, why))
            return false;
        raise_peak(inputs, schedule, load_of(met, change));
        return true;
    }
    const struct change *spoiled = spoiled_by(schedule, change);
    if (spoiled)
        return fail(why, FAULT_CONFLICT,
                    "a change to input '%s' is pending at step %" PRIu64 ", and would no longer apply",
                    change->name, spoiled->step);
    if (change->kind == CHANGE_REMOVE)
        return true;
    struct load load = load_of(change->definition, NULL);
    /* Older updates will meet it too, and it may mention a neuron more often than the last definition did. */
    load.rate_hz = (uint64_t)fmin(
        fmax((double)load.rate_hz, (double)schedule->peak.rate_hz * change->definition->most_mentions),
        SK_MAX_MAGNITUDE);
    raise_peak(inputs, schedule, load);
    return true;
}

/* ---- Checking all inputs together, where the bound does not settle it ---- */

static bool check_table(const struct input_table *table, uint64_t step, bool rates, uint64_t *visits,
                        const struct input_rules *rules, struct fault *why) {
    struct load sum = {0};
    for (size_t i = 0; i < table->count; i++)
        add_excess(&sum, load_of(table->at[i].definition->definition, table->at[i].update), (struct load){0});
    if (!input_totals_check(sum.entries, sum.values, why))
        return false;
    if (!rates || (double)sum.rate_hz <= poisson_limit_hz(rules->params))
        return true;
    if ((*visits += sum.entries + rules->graph->wiring.neurons / 8) > MAX_RATE_VISITS)
        return fail(
            why, FAULT_LIMIT,
            "too many changes with Poisson rates near one event a step are pending to check them all");
    sk_input list[SK_MAX_INPUTS];
    input_table_list(table, step, list);
    return poisson_rates_check(list, table->count, rules, why) || fail_within(why, "at step %" PRIu64, step);
}

static bool check_future(const struct inputs *inputs, bool rates, const struct input_rules *rules,
                         struct fault *why) {
    struct input_table table;
    input_table_copy(&table, &inputs->present);
    uint64_t visits = 0;
    bool affected = false;
    for (struct tree_node *node = tree_first(inputs->timed), *next; node; node = next) {
        struct change *change = TIMED_CHANGE(node);
        next = tree_after(inputs->timed, node->key);
        if (change->kind == CHANGE_DEFINE && input_find(&table, change->name) == SK_MAX_INPUTS)
            return fail(why, FAULT_LIMIT, "a network has at most %d inputs", SK_MAX_INPUTS);
        input_table_apply(&table, change);
        affected |= change->is_new;
        if (affected && (!next || next->key.major > change->step) &&
            !check_table(&table, change->step, rates, &visits, rules, why))
            return false;
    }
    return true;
}

static bool sets_rates(const struct change *change) {
    return (change->kind == CHANGE_DEFINE && change->definition->kind == INPUT_POISSON) ||
           (change->kind == CHANGE_UPDATE && change->update.kind == INPUT_POISSON);
}

static bool check_all(struct inputs *inputs, const struct changes *changes, const struct input_rules *rules,
                      struct fault *why) {
    bool rates = false, any = false;
    for (size_t i = 0; i < changes->count; i++) {
        if (changes->at[i]->kind == CHANGE_REWARD)
            continue;
        if (!check_in_place(inputs, changes->at[i], rules, why))
            return false;
        any = true;
        rates |= !rules->stored && sets_rates(changes->at[i]);
    }
    if (!any)
        return true;
    struct load bound = load_bound(inputs);
    rates &= (double)bound.rate_hz > poisson_limit_hz(rules->params);
    /* A stored update's size was not always checked before its step, and it must still load. */
    if (rules->stored)
        bound.values = 0;
    return (sizes_fit(bound) && !rates) || check_future(inputs, rates, rules, why);
}

bool pending_add(struct inputs *inputs, const struct changes *changes, const struct input_rules *rules,
                 struct fault *why) {
    for (size_t i = 0; i < changes->count; i++) {
        changes->at[i]->is_new = true;
        if (is_kept(changes->at[i]))
            insert(inputs, changes->at[i]);
    }
    bool sound = check_all(inputs, changes, rules, why);
    for (size_t i = 0; i < changes->count; i++)
        changes->at[i]->is_new = false;
    if (!sound)
        pending_withdraw(inputs, changes);
    return sound;
}

/* Heavy if the changes are large, or might need all that is pending to be gone through. */
enum effort pending_effort(const struct inputs *inputs, const struct changes *changes,
                           const sk_params *params) {
    enum { ENTRIES_PER_CHANGE = 64, VALUES_PER_ENTRY = 4, FEW_PENDING = 16, MANY_PENDING = 1024 };
    size_t entries = changes->count * ENTRIES_PER_CHANGE;
    bool defines = false;
    for (size_t i = 0; i < changes->count && entries <= LOOP_ENTRIES; i++) {
        const struct change *change = changes->at[i];
        defines |= change->kind == CHANGE_DEFINE;
        if (change->kind == CHANGE_DEFINE)
            entries += (change->definition->input.neuron_count + change->definition->input.value_count) /
                       VALUES_PER_ENTRY;
        if (change->kind != CHANGE_UPDATE)
            continue;
        const struct image *image = change->update.image;
        const struct definition *met =
            image ? definition_at(inputs, schedule_of(inputs, change->name), change->name,
                                  (struct tree_key){change->step, UINT64_MAX})
                  : NULL;
        entries += (change->update.values.count + (met ? met->input.neuron_count : 0) +
                    (image && image->pixels.type == SK_F32 ? image->pixels.count / VALUES_PER_ENTRY : 0)) /
                   VALUES_PER_ENTRY;
    }
    if (entries > LOOP_ENTRIES || !changes->count)
        return effort_if(entries > LOOP_ENTRIES);
    struct load bound = load_bound(inputs);
    if (inputs->pending_count > MANY_PENDING && (defines || bound.rate_hz))
        return EFFORT_BRIEF;
    bool may_walk = bound.inputs + changes->count > SK_MAX_INPUTS ||
                    bound.entries > SK_MAX_INPUT_ENTRIES / 2 || bound.values > SK_MAX_INPUT_VALUES / 2 ||
                    (double)bound.rate_hz > poisson_limit_hz(params);
    return effort_if(may_walk && (inputs->pending_count > FEW_PENDING || bound.entries > LOOP_ENTRIES));
}
