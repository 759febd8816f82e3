/* The CUDA source of a program's kernel. It is written from checked instructions, and holds no text of the
 * user's. Each population and each action runs a routine, and those with the same code share one. */
#ifndef SPIKED_KERNELS_CUDA_GENERAL_SOURCE_H
#define SPIKED_KERNELS_CUDA_GENERAL_SOURCE_H

#include "kernels/cuda/general/schedule.h"

SK_BEGIN_C

#define SK_GPU_KERNEL_NAME "described_network"
#define SK_GPU_MAX_OPERATIONS (1U << 15) /* in routines that differ */

/* A kernel runs one network, many networks in teams of blocks, or block trials. */
typedef enum { SK_FOR_ONE, SK_FOR_TEAMS, SK_FOR_TRIALS } sk_gpu_purpose;

typedef enum {
    SK_OPERAND_NUMBER,
    SK_OPERAND_ADDRESS, /* of a field, numbered as in sk_schedule.fields */
    SK_OPERAND_SLOTS,   /* likewise, of a block trial's state */
    SK_OPERAND_COUNT,   /* of a field's values */
    SK_OPERAND_UNIT,    /* of a sum */
    SK_OPERAND_COLUMN,  /* likewise */
} sk_operand_kind;

/* A word that a routine reads at run time. */
typedef struct {
    sk_operand_kind kind;
    uint32_t of;
} sk_gpu_operand;

typedef struct {
    uint32_t routine, first_operand;
    bool can_rest; /* for block trials: a step with no input does the same to a neuron whenever it comes */
} sk_gpu_call;

typedef struct {
    char *text;
    sk_gpu_call *calls; /* one for each population, and then for each action */
    sk_gpu_operand *operands;
    uint32_t operand_count;
} sk_gpu_source_code;

/* Free it even if this fails. */
sk_status sk_gpu_source_write(const sk_program *program, const sk_schedule *schedule, sk_gpu_purpose purpose,
                              sk_gpu_source_code *source, sk_error *error);
void sk_gpu_source_free(sk_gpu_source_code *source);

SK_END_C

#endif
