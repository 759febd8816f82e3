#include "daemon/objects/trials.h"

#include "daemon/objects/inputs.h"

#include <stdlib.h>

sk_trial trial_at(const struct trials *trials, uint64_t position) {
    const struct condition *condition = condition_at(trials, position);
    return (sk_trial){.tag = position,
                      .seed = trials->seeds ? trials->seeds[position]
                                            : sk_trial_seed(trials->seed, trials->first + position),
                      .inputs = condition->inputs,
                      .input_count = condition->input_count,
                      .changes = condition->changes,
                      .change_count = condition->change_count,
                      .firsts = condition->firsts,
                      .first_count = condition->first_count};
}

/* Lands what is due, and says what that leaves. `rewards` has room for all that are pending. */
static bool land(struct arena *arena, struct inputs *inputs, uint64_t step, double *rewards,
                 sk_trial_change *landed, struct fault *why) {
    size_t reward_count = inputs->pending_count;
    inputs_due_rewards(inputs, step, rewards, &reward_count);
    sk_input *list = inputs_land(inputs, step, false, NULL, why)
                         ? arena_array(arena, inputs->present.count, sizeof *list, why)
                         : NULL;
    if (list)
        input_table_list(&inputs->present, step, list);
    *landed = (sk_trial_change){step, list, inputs->present.count, rewards, reward_count};
    return list != NULL;
}

static bool land_all(struct arena *arena, struct inputs *inputs, const struct changes *changes,
                     uint64_t steps, struct condition *condition, struct fault *why) {
    size_t most_steps = 1, reward_count = 0, count = 0;
    for (size_t i = 0; i < changes->count; i++) {
        most_steps += (changes->at[i]->step != 0) + (changes->at[i]->expires_after != 0);
        reward_count += changes->at[i]->kind == CHANGE_REWARD;
    }
    sk_trial_change *landed = arena_array(arena, most_steps, sizeof *landed, why);
    double *rewards = landed ? arena_array(arena, reward_count, sizeof *rewards, why) : NULL;
    if (!rewards)
        return false;
    uint64_t step = 0;
    do {
        if (!land(arena, inputs, step, rewards, &landed[count], why))
            return false;
        rewards += landed[count++].reward_count;
    } while ((step = inputs_next_change(inputs, step)) < steps);
    size_t first = !landed->reward_count; /* else the inputs say all that there is to step 0 */
    condition->inputs = landed->inputs;
    condition->input_count = landed->input_count;
    condition->changes = landed + first;
    condition->change_count = count - first;
    return true;
}

bool condition_schedule(struct arena *arena, const struct changes *changes, uint64_t steps,
                        const struct input_rules *rules, struct condition *condition, struct fault *why) {
    for (size_t i = 0; i < changes->count; i++) {
        struct change *change = changes->at[i];
        change->step = change->step == NEVER ? 0 : change->step;
        if (change->kind == CHANGE_DEFINE && !events_check(change, why))
            return false;
    }
    struct inputs *inputs = new_record(sizeof *inputs);
    bool sound =
        pending_add(inputs, changes, rules, why) && land_all(arena, inputs, changes, steps, condition, why);
    inputs_clear(inputs);
    free(inputs);
    return sound;
}
