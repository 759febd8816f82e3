/* Plans a block: what is computed once, which register each value takes, and which need none. */
#include "kernels/cpu/general/routine.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    uint32_t uses, last_use; /* the last is an action's place */
    uint32_t place;          /* of its own action */
    bool dropped;
    bool waits; /* it is computed just before the store that takes it */
} usage;

typedef struct {
    const sk_program *program;
    sk_action *by_value;
    usage *values;
    uint32_t *free_slots;
    uint32_t count;
} planner;

#define EACH_ARGUMENT(argument, code)                  \
    for (const uint32_t *argument = (code)->arguments; \
         argument < (code)->arguments + 3 && *argument != SK_NONE; argument++)

static const sk_instruction *code_of(const planner *plan, uint32_t value) {
    return &plan->by_value[value].code;
}

static bool is_only_used_once(const planner *plan, uint32_t value, sk_op op) {
    return code_of(plan, value)->op == op && plan->values[value].uses == 1;
}

/* Whether a store is `x += amount if condition`, with no other use of x. If `fuse`, it becomes one action. */
static bool accumulates(planner *plan, sk_action *store, bool fuse) {
    uint32_t select = SK_NONE, narrow = SK_NONE, sum = store->code.arguments[0];
    if (is_only_used_once(plan, sum, SK_OP_SELECT))
        sum = code_of(plan, select = sum)->arguments[1];
    if (plan->program->fields[store->code.of].type == SK_FIELD_F32) {
        if (!is_only_used_once(plan, sum, SK_OP_TO_F32))
            return false;
        sum = code_of(plan, narrow = sum)->arguments[0];
    }
    if (!is_only_used_once(plan, sum, SK_OP_ADD) && !is_only_used_once(plan, sum, SK_OP_SUBTRACT))
        return false;
    uint32_t load = code_of(plan, sum)->arguments[0];
    if (code_of(plan, load)->op != SK_OP_LOAD || code_of(plan, load)->of != store->code.of ||
        plan->values[load].uses != 1U + (select != SK_NONE) ||
        (select != SK_NONE && code_of(plan, select)->arguments[2] != load))
        return false;
    if (fuse) {
        store->code.op = SK_OP_ACCUMULATE;
        store->subtracts = code_of(plan, sum)->op == SK_OP_SUBTRACT;
        store->code.arguments[0] = code_of(plan, sum)->arguments[1];
        store->code.arguments[1] = select == SK_NONE ? SK_NONE : code_of(plan, select)->arguments[0];
        for (const uint32_t *each = (uint32_t[]){select, narrow, sum, load}, *end = each + 4; each < end;
             each++)
            if (*each != SK_NONE)
                plan->values[*each].dropped = true;
    }
    return true;
}

/* Whether all the stores to an edge's end do. */
static bool all_accumulate(planner *plan, bool fuse) {
    for (sk_action *each = plan->by_value; each < plan->by_value + plan->count; each++)
        if (each->code.op == SK_OP_STORE && each->code.via != SK_VIA_SELF && !accumulates(plan, each, fuse))
            return false;
    return true;
}

/* ---- Fewer passes over a batch, since loads and stores are what the interpreter's time goes to ---- */

static void give_up_use(planner *plan, uint32_t value) {
    plan->values[value].dropped = !--plan->values[value].uses;
}

/* A choice within a choice on the same condition, as an update that stops while refractory has. */
static void skip_repeated_choices(planner *plan) {
    for (uint32_t value = 0; value < plan->count; value++) {
        sk_instruction *code = &plan->by_value[value].code;
        for (int side = 1; code->op == SK_OP_SELECT && side <= 2; side++) {
            const sk_instruction *inner = code_of(plan, code->arguments[side]);
            if (inner->op != SK_OP_SELECT || inner->arguments[0] != code->arguments[0])
                continue;
            plan->values[inner->arguments[side]].uses++;
            give_up_use(plan, code->arguments[side]);
            code->arguments[side] = inner->arguments[side];
        }
    }
    for (uint32_t value = plan->count; value-- > 0;)
        if (plan->values[value].dropped)
            EACH_ARGUMENT (argument, code_of(plan, value))
                give_up_use(plan, *argument);
}

static bool serves_one_each(const planner *plan, uint32_t value) {
    return plan->values[value].uses == 1 && code_of(plan, value)->varies & SK_VARIES_BY_ELEMENT;
}

static void join_product(planner *plan, sk_instruction *sum) {
    for (int side = 0; side < 2 && sum->op == SK_OP_ADD; side++) {
        uint32_t product = sum->arguments[side], other = sum->arguments[!side];
        if (code_of(plan, product)->op != SK_OP_MULTIPLY || !serves_one_each(plan, product))
            continue;
        plan->values[product].dropped = true;
        sum->op = SK_OP_MULTIPLY_ADD;
        memcpy(sum->arguments, code_of(plan, product)->arguments, sizeof sum->arguments);
        sum->arguments[2] = other;
    }
}

/* A value that waits for its store can more often be computed in place. */
static void join_passes(planner *plan) {
    for (uint32_t value = 0; value < plan->count; value++) {
        sk_instruction *code = &plan->by_value[value].code;
        if (plan->values[value].dropped)
            continue;
        join_product(plan, code);
        if (code->op == SK_OP_STORE && code->via == SK_VIA_SELF && serves_one_each(plan, code->arguments[0]))
            plan->values[code->arguments[0]].waits = sk_is_arithmetic(code_of(plan, code->arguments[0])->op);
    }
}

/* ---- Order and registers ---- */

static void append(planner *plan, sk_routine *routine, uint32_t value) {
    EACH_ARGUMENT (argument, code_of(plan, value))
        plan->values[*argument].last_use = routine->count;
    plan->values[value].place = plan->values[value].last_use = routine->count;
    routine->actions[routine->count++] = plan->by_value[value];
}

static void append_those_that_vary(planner *plan, sk_routine *routine, unsigned mask, unsigned varies) {
    for (uint32_t value = 0; value < plan->count; value++) {
        const sk_instruction *code = code_of(plan, value);
        if (plan->values[value].dropped || plan->values[value].waits || (code->varies & mask) != varies)
            continue;
        if (code->op == SK_OP_STORE && plan->values[code->arguments[0]].waits)
            append(plan, routine, code->arguments[0]);
        append(plan, routine, value);
    }
}

static void put_in_order(planner *plan, sk_routine *routine) {
    append_those_that_vary(plan, routine, ~0U, 0);
    routine->constant_count = routine->count;
    append_those_that_vary(plan, routine, ~0U, SK_VARIES_BY_STEP);
    routine->uniform_count = routine->count;
    append_those_that_vary(plan, routine, SK_VARIES_BY_ELEMENT, SK_VARIES_BY_ELEMENT);
    if (routine->result != SK_NONE)
        plan->values[routine->result].last_use = routine->count;
}

static bool is_own_wide_field(const planner *plan, const sk_instruction *code, sk_op op) {
    return code->op == op && code->via == SK_VIA_SELF &&
           sk_field_type_size(plan->program->fields[code->of].type) == 8;
}

/* A load needs no copy if its value is last used before the field changes. A value that will be stored may be
 * computed there if the old one is done with by then. */
static void work_in_place(const planner *plan, sk_routine *routine) {
    sk_action *end = routine->actions + routine->count;
    for (sk_action *load = routine->actions; load < end; load++)
        if (is_own_wide_field(plan, &load->code, SK_OP_LOAD))
            load->in_place = load->code.of;
    for (sk_action *store = routine->actions; store < end; store++) {
        if (!is_own_wide_field(plan, &store->code, SK_OP_STORE))
            continue;
        sk_action *load = routine->actions,
                  *maker = &routine->actions[plan->values[store->code.arguments[0]].place];
        while (load < store && !(load->code.op == SK_OP_LOAD && load->code.of == store->code.of))
            load++;
        const sk_action *last_use =
            load < store ? &routine->actions[plan->values[load->value].last_use] : routine->actions;
        if (last_use > store)
            load->in_place = SK_NONE;
        if (last_use <= maker && maker->code.op > SK_OP_INPUT && maker->in_place == SK_NONE)
            maker->in_place = store->code.of;
    }
}

static void assign_slots(planner *plan, sk_routine *routine) {
    uint32_t free_count = 0;
    for (uint32_t place = routine->uniform_count; place < routine->count; place++) {
        sk_action *action = &routine->actions[place];
        EACH_ARGUMENT (argument, &action->code) {
            usage *used = &plan->values[*argument];
            if (used->last_use == place && used->place >= routine->uniform_count) {
                plan->free_slots[free_count++] = routine->actions[used->place].slot;
                used->last_use = SK_NONE;
            }
        }
        if (plan->values[action->value].last_use != place)
            action->slot = free_count ? plan->free_slots[--free_count] : routine->slots++;
    }
}

static void read_block(planner *plan, const sk_block *block, uint32_t field) {
    for (uint32_t value = 0; value < plan->count; value++) {
        sk_instruction store = {.op = SK_OP_STORE,
                                .varies = SK_VARIES_BY_ELEMENT,
                                .of = field,
                                .arguments = {block->result, SK_NONE, SK_NONE}};
        plan->by_value[value] =
            (sk_action){value < block->count ? block->code[value] : store, value, .in_place = SK_NONE};
        EACH_ARGUMENT (argument, code_of(plan, value))
            plan->values[*argument].uses++;
    }
    if (block->result != SK_NONE)
        plan->values[block->result].uses++;
}

static sk_status plan_all(planner *plan, sk_pool *pool, const sk_stage *stage, sk_routine *routine,
                          sk_error *error) {
    skip_repeated_choices(plan);
    if (stage && (stage->order == SK_BY_TARGET || stage->order == SK_BY_SOURCE))
        routine->needs_distinct_ends = !(all_accumulate(plan, false) && all_accumulate(plan, true));
    for (sk_action *each = plan->by_value; stage && each < plan->by_value + plan->count; each++)
        if (each->code.op == SK_OP_POISSON && !code_of(plan, each->code.arguments[0])->varies)
            SK_TRY(SK_POOL_TAKE(pool, each->poisson, 1, error));
    SK_TRY(SK_POOL_TAKE(pool, routine->actions, plan->count + 1, error));
    join_passes(plan);
    put_in_order(plan, routine);
    if (!stage || stage->order != SK_SERIAL)
        work_in_place(plan, routine);
    assign_slots(plan, routine);
    return SK_OK;
}

sk_status sk_routine_plan(sk_pool *pool, const sk_program *program, const sk_block *block,
                          const sk_stage *stage, uint32_t field, sk_routine *routine, sk_error *error) {
    uint32_t count = block->count + (field != SK_NONE);
    planner plan = {program, calloc(count + 1, sizeof *plan.by_value), calloc(count + 1, sizeof *plan.values),
                    calloc(count + 1, sizeof *plan.free_slots), count};
    *routine = (sk_routine){.values = count, .result = block->result};
    sk_status status =
        plan.by_value && plan.values && plan.free_slots ? SK_OK : sk_fail_host_memory(error, "code");
    if (plan.by_value && plan.values && plan.free_slots) {
        read_block(&plan, block, field);
        status = plan_all(&plan, pool, stage, routine, error);
    }
    free(plan.by_value);
    free(plan.values);
    free(plan.free_slots);
    return status;
}
