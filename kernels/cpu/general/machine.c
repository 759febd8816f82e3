/* The vector interpreter. A value is computed once where all its arguments are the same for the whole batch.
 */
#include <string.h>

#include "kernels/compile/operations.h"
#include "kernels/cpu/general/access.h"
#include "kernels/cpu/vector.h"
#include "kernels/math/arrays.h"

#define SPARE_SLOTS 2 /* for spreading a function's arguments */

sk_status sk_machine_create(sk_pool *pool, const sk_instance *instance, uint32_t values, uint32_t slots,
                            sk_machine *machine, sk_error *error) {
    *machine = (sk_machine){.instance = instance};
    SK_TRY(SK_POOL_TAKE(pool, machine->registers, (size_t)(slots + 1 + SPARE_SLOTS) * SK_BATCH, error));
    SK_TRY(SK_POOL_TAKE(pool, machine->scalars, values + 1, error));
    return SK_POOL_TAKE(pool, machine->values, values + 1, error);
}

/* The names that code.h's expressions use. */
#define A a.real
#define B b.real
#define C c.real
#define I a.integer
#define J b.integer
#define K c.integer

/* As where no input names any neuron of the batch. */
static inline bool draws_nothing(sk_op op, const sk_operand *x) {
    const sk_operand *chance = op == SK_OP_POISSON ? &x[0] : op == SK_OP_BINOMIAL ? &x[1] : NULL;
    return chance && !chance->each && !(chance->data->real > 0);
}

/* ---- Arithmetic ---- */

INLINE const double *spread(const sk_machine *machine, const sk_operand *x, size_t which, size_t n) {
    if (x[which].each)
        return &x[which].data->real;
    sk_value *spare = machine->registers + which * SK_BATCH, one = *x[which].data;
    EACH (k, n)
        spare[k] = one;
    return &spare->real;
}

/* A loop for each choice of the arguments that have a value for each element. */
#define LOOP(arguments, each, member, expression)                                                            \
    case each:                                                                                               \
        if (each >> arguments == 0)                                                                          \
            EACH (k, n) {                                                                                    \
                __attribute__((unused)) const sk_value a = each & 1 ? xa[k] : a0, b = each & 2 ? xb[k] : b0, \
                                                       c = each & 4 ? xc[k] : c0;                            \
                out[k].member = expression;                                                                  \
            }                                                                                                \
        break;

#define LOOPS(name, arguments, member, expression) \
    case SK_OP_##name:                             \
        switch (each) {                            \
            LOOP(arguments, 1, member, expression) \
            LOOP(arguments, 2, member, expression) \
            LOOP(arguments, 3, member, expression) \
            LOOP(arguments, 4, member, expression) \
            LOOP(arguments, 5, member, expression) \
            LOOP(arguments, 6, member, expression) \
            LOOP(arguments, 7, member, expression) \
        default:                                   \
            break;                                 \
        }                                          \
        break;

#define SPREAD_1 spread(machine, x, 0, n)
#define SPREAD_2 SPREAD_1, spread(machine, x, 1, n)

INLINE void compute_each(const sk_machine *machine, unsigned op, const sk_operand *x, unsigned each, size_t n,
                         sk_value *out) {
    const sk_value *xa = x[0].data, *xb = x[1].data, *xc = x[2].data, a0 = *xa, b0 = *xb, c0 = *xc;
    switch (op) {
#define REAL(name, arguments, expression) LOOPS(name, arguments, real, expression)
#define INTEGER(name, arguments, expression) LOOPS(name, arguments, integer, expression)
#define FUNCTION(name, arguments, function)                           \
    case SK_OP_##name:                                                \
        sk_##function##_f64_array(&out->real, SPREAD_##arguments, n); \
        break;
        SK_REAL_OPERATIONS(REAL)
        SK_INTEGER_OPERATIONS(INTEGER)
        SK_FUNCTION_OPERATIONS(FUNCTION)
        REAL(MULTIPLY_ADD, 3, A * B + C)
#undef REAL
#undef INTEGER
#undef FUNCTION
    default:
        break;
    }
}

#define ARGUMENTS_1 &A
#define ARGUMENTS_2 &A, &B

static sk_value compute_one(unsigned op, sk_value a, sk_value b, sk_value c) {
    switch (op) {
#define REAL(name, arguments, expression) \
    case SK_OP_##name:                    \
        return (sk_value){.real = expression};
#define INTEGER(name, arguments, expression) \
    case SK_OP_##name:                       \
        return (sk_value){.integer = expression};
#define FUNCTION(name, arguments, function)                                          \
    case SK_OP_##name:                                                               \
        sk_##function##_f64_array(&C, ARGUMENTS_##arguments,                         \
                                  1); /* which has a build that fuses in hardware */ \
        return c;
        SK_REAL_OPERATIONS(REAL)
        SK_INTEGER_OPERATIONS(INTEGER)
        SK_FUNCTION_OPERATIONS(FUNCTION)
        REAL(MULTIPLY_ADD, 3, A * B + C)
    default:
        return a;
    }
}

/* ---- One action ---- */

/* Fills in `out` for each element and returns true, or else `one` for all. */
INLINE bool read_each(const sk_machine *machine, const sk_instruction *code, const sk_operand *x,
                      const sk_batch_of *batch, sk_value *out, sk_value *one) {
    const sk_instance *instance = machine->instance;
    const uint32_t *places = places_of(batch, code->via);
    size_t n = batch->count, first = batch->first;
    switch (code->op) {
    case SK_OP_LOAD:
        if (code->via == SK_VIA_INDEX) {
            load_indexed(instance, code->of, x[0], x[0].each ? out : one, x[0].each ? n : 1);
            return x[0].each;
        }
        if (code->via == SK_VIA_SHARED) {
            read_field(one, instance->program->fields[code->of].type, instance->fields[code->of], NULL, 0, 1);
            return false;
        }
        read_field(out, instance->program->fields[code->of].type, instance->fields[code->of], places, first,
                   n);
        return true;
    case SK_OP_POSITION:
        if (places)
            EACH (k, n)
                out[k].integer = places[k];
        else
            EACH (k, n)
                out[k].integer = (int64_t)(first + k);
        return true;
    case SK_OP_GRAPH_WEIGHT:
        EACH (k, n)
            out[k].integer = batch->graph_weights[k];
        return true;
    case SK_OP_EVENT:
        for (size_t k = 0; k < n; k++)
            out[k].integer =
                machine->events[code->of].had[sk_element_at(batch, k) / 64] >> sk_element_at(batch, k) % 64 &
                1;
        return true;
    case SK_OP_INPUT:
        one->integer = 0;
        return read_input(machine, code->of, batch, out);
    default:
        *one = code->op == SK_OP_STEP ? (sk_value){.integer = (int64_t)machine->step}
               : code->op == SK_OP_DT ? (sk_value){.real = instance->program->dt_ms}
                                      : code->literal;
        return false;
    }
}

INLINE void act(sk_machine *machine, const sk_action *action, const sk_batch_of *batch) {
    const sk_instruction *code = &action->code;
    sk_value *one = &machine->scalars[action->value];
    sk_value *out = machine->registers + (size_t)(SPARE_SLOTS + action->slot) * SK_BATCH;
    sk_operand x[3];
    for (int k = 0; k < 3; k++)
        x[k] = code->arguments[k] == SK_NONE ? (sk_operand){one, false}
                                             : sk_operand_of(machine, code->arguments[k]);
    unsigned each = x[0].each | x[1].each << 1 | x[2].each << 2;
    bool in_place = action->in_place != SK_NONE && !batch->elements, gives_each = true;
    if (in_place)
        out = (sk_value *)machine->instance->fields[action->in_place] + batch->first;

    if (sk_is_arithmetic(code->op)) {
        if ((gives_each = each))
            compute_each(machine, code->op, x, each, batch->count, out);
        else
            *one = compute_one(code->op, *x[0].data, *x[1].data, *x[2].data);
    } else if (code->op == SK_OP_STORE) {
        store(machine, code, batch);
    } else if (code->op == SK_OP_EMIT) {
        emit(machine, code, batch);
    } else if (code->op == SK_OP_ACCUMULATE) {
        accumulate(machine, action, batch);
    } else if (code->op <= SK_OP_INPUT) {
        gives_each = in_place || read_each(machine, code, x, batch, out, one);
    } else if (draws_nothing(code->op, x)) {
        one->integer = gives_each = false;
    } else {
        sk_draw_batch(action, (sk_draw){machine->seed, machine->step, code->of, batch->first}, x, batch, out);
    }
    if (gives_each && batch->count == 1) {
        *one = *out;
        gives_each = false;
    }
    machine->values[action->value] = gives_each ? out : one;
}

/* ---- A build for each vector unit ---- */

typedef struct {
    void (*act)(sk_machine *machine, const sk_action *actions, uint32_t count, sk_batch_of batch);
    void (*apply_sum)(sk_machine *machine, uint32_t sum, void *totals, size_t first, size_t end);
} build;

#define BUILD(name, ...)                                                                                    \
    __VA_ARGS__ static void act_##name(sk_machine *machine, const sk_action *actions, uint32_t count,       \
                                       sk_batch_of batch) {                                                 \
        for (uint32_t k = 0; k < count; k++)                                                                \
            act(machine, &actions[k], &batch);                                                              \
    }                                                                                                       \
    __VA_ARGS__ static void apply_sum_##name(sk_machine *machine, uint32_t sum, void *totals, size_t first, \
                                             size_t end) {                                                  \
        apply_sum(machine, sum, totals, first, end);                                                        \
    }                                                                                                       \
    static const build name = {act_##name, apply_sum_##name};

BUILD(plain, )
#ifdef __x86_64__
BUILD(avx2, __attribute__((target("avx2,fma"))))
BUILD(avx512, __attribute__((target("avx512f,avx512dq,avx512vl,avx512bw,fma"))))
#endif

static const build *build_for(const sk_machine *machine) {
#ifdef __x86_64__
    if (sk_cpu_loops_of(machine->instance->network->graph->device)->has_avx2)
        return __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") ? &avx512 : &avx2;
#endif
    return &plain;
}

void sk_machine_begin(sk_machine *machine, const sk_routine *routine) {
    for (const sk_action *each = routine->actions; each < routine->actions + routine->constant_count;
         each++) {
        machine->scalars[each->value] = each->constant;
        machine->values[each->value] = &machine->scalars[each->value];
    }
    if (routine->uniform_count > routine->constant_count)
        build_for(machine)->act(machine, routine->actions + routine->constant_count,
                                routine->uniform_count - routine->constant_count, (sk_batch_of){.count = 1});
}

void sk_machine_run(sk_machine *machine, const sk_routine *routine, const sk_batch_of *batch) {
    build_for(machine)->act(machine, routine->actions + routine->uniform_count,
                            routine->count - routine->uniform_count, *batch);
}

void sk_machine_apply_sum(sk_machine *machine, uint32_t sum, void *totals, uint32_t first, uint32_t end) {
    build_for(machine)->apply_sum(machine, sum, totals, first, end);
}

void sk_machine_read_constants(sk_machine *machine, sk_routine *routine) {
    build_for(machine)->act(machine, routine->actions, routine->constant_count, (sk_batch_of){.count = 1});
    for (uint32_t k = 0; k < routine->count; k++) {
        sk_action *action = &routine->actions[k];
        if (k < routine->constant_count)
            action->constant = machine->scalars[action->value];
        double mean = action->poisson ? machine->scalars[action->code.arguments[0]].real : 0;
        if (action->poisson && mean > 0 && mean <= SK_POISSON_WORD_MEAN && mean != action->poisson->mean)
            sk_poisson_table_fill(&action->poisson->table, action->poisson->mean = mean);
    }
}
