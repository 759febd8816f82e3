/* Making a network on the CPU: wiring by rules, and the values of expressions. */
#ifndef SPIKED_KERNELS_CPU_GENERAL_MAKING_H
#define SPIKED_KERNELS_CPU_GENERAL_MAKING_H

#include "kernels/cpu/general/routine.h"

/* An expression with a machine of its own. Close it even if opening fails. */
typedef struct {
    sk_pool pool;
    sk_routine routine;
    sk_machine machine;
} sk_expression;

/* With a field, running it stores the values there. */
sk_status sk_expression_open(sk_expression *expression, const sk_instance *instance, const sk_block *block,
                             uint32_t field, sk_error *error);
sk_operand sk_expression_run(sk_expression *expression, const sk_batch_of *batch);
void sk_expression_close(sk_expression *expression);

/* The batch of a held projection's edges that begins at `first`. */
static inline sk_batch_of sk_edges_from(const sk_edges *edges, uint32_t first) {
    return (sk_batch_of){(uint32_t)sk_min(edges->count - first, SK_BATCH),
                         first,
                         NULL,
                         edges->i + first,
                         edges->j + first,
                         edges->graph_weights ? edges->graph_weights + first : NULL};
}

sk_status sk_cpu_wire(sk_instance *instance, uint32_t projection, sk_error *error);
sk_status sk_cpu_evaluate(sk_instance *instance, uint32_t field, uint64_t seed, sk_error *error);

#endif
