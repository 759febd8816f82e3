#ifndef SPIKED_KERNELS_COMPILE_COST_H
#define SPIKED_KERNELS_COMPILE_COST_H

#include "kernels/compile/code.h"

/* Roughly how many instructions an operation takes. */
static inline uint32_t sk_cost_of(sk_op op) {
    if (op >= SK_OP_UNIFORM)
        return op == SK_OP_UNIFORM ? 60 : op == SK_OP_NORMAL ? 80 : 150;
    if (op == SK_OP_FLOOR_DIVIDE_INT || op == SK_OP_MOD_INT || (op >= SK_OP_FLOOR_DIVIDE && op <= SK_OP_TANH))
        return 50;
    return op == SK_OP_DIVIDE ? 20 : op == SK_OP_LITERAL ? 0 : 2;
}

#endif
