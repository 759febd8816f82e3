/* One network of a program, as the runtime and a back end share it. The runtime owns the arrays here, which
 * are in the device's memory and in the order that clients see. A back end keeps what else it likes. */
#ifndef SPIKED_KERNELS_MODEL_GENERAL_INSTANCE_H
#define SPIKED_KERNELS_MODEL_GENERAL_INSTANCE_H

#include <math.h>

#include "kernels/compile/program.h"
#include "kernels/model/network.h"

SK_BEGIN_C

typedef struct {
    uint32_t count;
    uint32_t *i, *j;        /* positions in the populations; NULL unless the projection is held */
    int16_t *graph_weights; /* likewise, and only for edges from the graph */
} sk_edges;

/* Bit a of a neuron's words says that it sent the event a steps before the last that ran. Its word k is
 * words[k * neurons + position]. Bits from `depth` on are 0. */
typedef struct {
    uint32_t depth; /* the greatest delay + lag of any edge that the event triggers */
    uint32_t *words;
} sk_history;

/* What decides a sum's unit. None of it depends on the order in which the edges are seen. */
typedef struct {
    double largest, smallest; /* magnitudes of the amounts that are not 0; both 0 if there are none */
    int32_t finest;           /* every amount is a multiple of 2^finest, and no greater power */
    uint32_t in_degree;       /* the most edges onto one neuron, over all the sum's terms */
} sk_amounts;

/* An amount counts sk_round_to_i64(amount * per_unit) units. A total that is not 0 adds (double)total * unit.
 */
typedef struct {
    double unit, per_unit;
    bool wide; /* otherwise every total fits 32 bits */
} sk_scale;

/* A value for a trace. */
typedef struct {
    uint32_t field, element;
} sk_probe;

typedef struct sk_instance {
    const sk_program *program;
    sk_network *network; /* for the device, account, seed, step and inputs */
    void **fields;       /* an edge field that is constant and not `stepped` is NULL unless held */
    sk_edges *edges;     /* by projection */
    sk_history *histories;
    sk_scale *scales;        /* by sum */
    void *own;               /* the back end's */
    const sk_cancel *cancel; /* may be NULL; long work should look at it */
    bool delivery_changed;   /* for `load`: a history was written, or `prepare` has run, since the last */

    /* The rest is the runtime's. */
    struct sk_kept_field *kept_fields;
    struct sk_kept_edges *kept_edges;
    sk_buffer *kept_histories;
    uint32_t *edge_counts;
    uint64_t loaded_version;
    sk_error first_failure; /* of the last reset, until state is written */
    bool is_ahead, sums_changed, groups_writes, is_restoring;
    struct sk_overwritten *overwritten; /* constants as they were before this group of writes, latest first */
} sk_instance;

static inline uint32_t sk_instance_count(const sk_instance *instance, uint32_t index) {
    const sk_program_field *field = &instance->program->fields[index];
    return field->scope == SK_PER_EDGE ? instance->edges[field->projection].count : field->count;
}

/* Takes one more amount into account, on the host. */
static inline void sk_amounts_add(sk_amounts *seen, double amount) {
    sk_value size = {amount != amount ? INFINITY : fabs(amount)};
    if (size.real == 0)
        return;
    int32_t exponent = (int32_t)(size.integer >> 52);
    int32_t finest =
        __builtin_ctzll((uint64_t)size.integer | UINT64_C(1) << 52) + (exponent ? exponent : 1) - 1075;
    bool is_first = seen->largest == 0;
    seen->finest = is_first || finest < seen->finest ? finest : seen->finest;
    seen->smallest = is_first || size.real < seen->smallest ? size.real : seen->smallest;
    seen->largest = size.real > seen->largest ? size.real : seen->largest;
}

/* A back end's part, besides the stepper's `run`. They block. */
typedef struct sk_instance_ops {
    sk_status (*open)(sk_instance *instance, sk_error *error);
    void (*close)(sk_instance *instance); /* whenever `own` is set */

    /* Makes the edges of a rule other than list and graph, in arrays from sk_instance_make_edges. */
    sk_status (*wire)(sk_instance *instance, uint32_t projection, sk_error *error);

    /* Fills a field from its `first`, at step 0 with this seed, and then fails by sk_fail_first_value if a
     * checked value is not finite. What the block reads is there. */
    sk_status (*evaluate)(sk_instance *instance, uint32_t field, uint64_t seed, sk_error *error);

    /* Builds what steps need from the wiring and the constants, calling sk_instance_note_delays for each
     * stage that an event triggers on edges, and sk_instance_scale for each sum. It is called once the
     * fields have their first values, and again when one that feeds a sum or the wiring has changed. The
     * histories are allocated after the first call. */
    sk_status (*prepare)(sk_instance *instance, sk_error *error);

    /* For a back end that keeps state in a form of its own. `store` brings the fields and histories up to
     * date. `load` takes them up again after any of them, or the step, has changed, and after `prepare`;
     * what is on its way along edges then follows from the histories. Either may be NULL. */
    sk_status (*store)(sk_instance *instance, sk_error *error);
    sk_status (*load)(sk_instance *instance, sk_error *error);
} sk_instance_ops;

/* Between these two, a projection's ends and all its fields are in memory. Holding may make them again, so
 * that a large network never has them all at once. Holds nest, and one may last until `close`. */
sk_status sk_instance_hold(sk_instance *instance, uint32_t projection, sk_error *error);
void sk_instance_release(sk_instance *instance, uint32_t projection);

/* Checks the count against the limits, and allocates `i` and `j`. */
sk_status sk_instance_make_edges(sk_instance *instance, uint32_t projection, uint64_t count, sk_error *error);

/* Checks the range of a stage's delays, without its lag, and deepens its event's history. */
sk_status sk_instance_note_delays(sk_instance *instance, uint32_t stage_index, int64_t least, int64_t most,
                                  sk_error *error);

/* Sets instance->scales[sum]. `largest` is infinite if any amount is not finite, which is refused. */
sk_status sk_instance_scale(sk_instance *instance, uint32_t sum_index, const sk_amounts *amounts,
                            sk_error *error);

/* What a slice's probe stands for: `traced` and one of `probes` from sk_slice. */
sk_probe sk_instance_probe(const sk_instance *instance, uint32_t traced, uint32_t index);

sk_status sk_fail_first_value(const sk_program *program, uint32_t field, uint32_t element, sk_error *error);

/* Of the values that are not finite at the end of a step, name the first field's first. The slice's result
 * must still hold for all the steps that it ran. */
sk_status sk_fail_not_finite(const sk_program *program, uint32_t field, uint32_t element, uint64_t step,
                             sk_error *error);

SK_END_C

#endif
