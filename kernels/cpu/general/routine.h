/* A block of code, planned for the interpreter, which runs each instruction over a batch of elements. */
#ifndef SPIKED_KERNELS_CPU_GENERAL_ROUTINE_H
#define SPIKED_KERNELS_CPU_GENERAL_ROUTINE_H

#include "kernels/math/draws.h"
#include "kernels/model/general/instance.h"

#define SK_BATCH 256

/* An addition to a field at an edge's end, made edge by edge. Its arguments are the amount and the condition.
 */
#define SK_OP_ACCUMULATE SK_OP_COUNT

/* A product and a sum in one pass. Each is rounded, as if they were apart. */
#define SK_OP_MULTIPLY_ADD (SK_OP_COUNT + 1)

static inline bool sk_is_arithmetic(unsigned op) {
    return (op > SK_OP_INPUT && op < SK_OP_UNIFORM) || op == SK_OP_MULTIPLY_ADD;
}

typedef struct {
    sk_instruction code;
    uint32_t value;    /* its number in the block */
    uint32_t slot;     /* the register for its values */
    uint32_t in_place; /* unless SK_NONE, the field in whose own memory a run of its values may lie */
    sk_value constant; /* its value, if it depends only on constants */
    bool subtracts;    /* SK_OP_ACCUMULATE */
    struct sk_poisson_cache {
        double mean;
        sk_poisson_table table;
    } * poisson; /* for a constant mean */
} sk_action;

typedef struct {
    sk_action *actions;
    uint32_t count;
    uint32_t constant_count,
        uniform_count; /* the first depend only on constants; more are the same for all elements */
    uint32_t values, slots, result;
    bool needs_distinct_ends; /* no two edges of a batch may share the neuron that it stores to */
} sk_routine;

/* `stage` is NULL for an expression. With a `field`, the routine stores the result there. */
sk_status sk_routine_plan(sk_pool *pool, const sk_program *program, const sk_block *block,
                          const sk_stage *stage, uint32_t field, sk_routine *routine, sk_error *error);

/* A value for each element of the batch, or one for all. */
typedef struct {
    const sk_value *data;
    bool each;
} sk_operand;

/* One step's event of one population, a bit for each neuron. */
typedef struct {
    uint64_t *had, *sent;
} sk_event_bits;

/* What one thread needs to run routines. */
typedef struct {
    const sk_instance *instance;
    sk_value *registers, *scalars;
    const sk_value **values; /* where each lies: at its scalar, unless it has one for each element */
    uint64_t seed, step;
    uint32_t population;         /* of a stage over neurons */
    const sk_event_bits *events; /* by event */
    unsigned inputs;             /* a bit for each sk_input_name that may be other than 0 in this step */
    const double *timed;         /* this step's timed input by the graph's neuron */
    uint8_t *suspects;           /* by field, and one more for any: it was given a value that is not finite */
} sk_machine;

typedef struct {
    uint32_t count;           /* at most SK_BATCH */
    uint32_t first;           /* they are consecutive from here, */
    const uint32_t *elements; /* unless they are listed */
    const uint32_t *i, *j;    /* the ends of each, for edges */
    const int16_t *graph_weights;
} sk_batch_of;

/* Big enough for any routine with at most so many values and slots. */
sk_status sk_machine_create(sk_pool *pool, const sk_instance *instance, uint32_t values, uint32_t slots,
                            sk_machine *machine, sk_error *error);

/* Computes what all elements share. It holds for the batches that follow, until the machine begins another.
 */
void sk_machine_begin(sk_machine *machine, const sk_routine *routine);

/* A routine that emits an event takes only consecutive neurons, from a multiple of 64. */
void sk_machine_run(sk_machine *machine, const sk_routine *routine, const sk_batch_of *batch);

/* Adds the totals of neurons [first, end) to a sum's field, and clears them. */
void sk_machine_apply_sum(sk_machine *machine, uint32_t sum, void *totals, uint32_t first, uint32_t end);

/* Computes what depends only on constants, before the routine's first run and after they change. No other
 * thread may be running it. */
void sk_machine_read_constants(sk_machine *machine, sk_routine *routine);

/* For the interpreter. `at` is the first element's, and `x` has the arguments. */
void sk_draw_batch(const sk_action *action, sk_draw at, const sk_operand *x, const sk_batch_of *batch,
                   sk_value *out);

static inline uint32_t sk_element_at(const sk_batch_of *batch, size_t k) {
    return batch->elements ? batch->elements[k] : batch->first + (uint32_t)k;
}

static inline sk_operand sk_operand_of(const sk_machine *machine, uint32_t value) {
    return (sk_operand){machine->values[value], machine->values[value] != &machine->scalars[value]};
}

static inline sk_value sk_operand_at(sk_operand operand, uint32_t k) {
    return operand.data[operand.each ? k : 0];
}

static inline void sk_machine_suspect(sk_machine *machine, uint32_t field) {
    __atomic_store_n(&machine->suspects[field], 1, __ATOMIC_RELAXED);
    __atomic_store_n(&machine->suspects[machine->instance->program->field_count], 1, __ATOMIC_RELAXED);
}

#endif
