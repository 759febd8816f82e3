/* Writes one routine. Its text names no field by number, so that it can be compared with the others'. */
#ifndef SPIKED_KERNELS_CUDA_GENERAL_WRITER_H
#define SPIKED_KERNELS_CUDA_GENERAL_WRITER_H

#include <stdio.h>

#include "kernels/cuda/general/source.h"

/* The arrays of a thread's registers. */
typedef enum { SK_HELD_REAL, SK_HELD_INTEGER, SK_HELD_WORD, SK_HELD_ARRAYS } sk_held_array;

typedef struct {
    uint32_t routine; /* the count of routines begun, if it is held in this one */
    uint32_t place;
    uint32_t used_in, stored_in; /* a bit for each phase, modulo 32 */
} sk_held_field;

typedef struct {
    const sk_program *program;
    const sk_schedule *schedule;
    sk_gpu_purpose purpose;
    FILE *operands; /* of all routines, as sk_gpu_operand */
    uint32_t operand_count;
    sk_held_field *held_fields;
    uint32_t *held_list;
    uint32_t most_held[SK_HELD_ARRAYS];
    bool called_apart[SK_OP_COUNT];
    FILE *functions; /* those that are not inlined */

    /* Of the routine in hand. */
    uint32_t begun, first_operand, operations, inlined_cost, phase;
    uint32_t held[SK_HELD_ARRAYS], held_count, common_count;
    bool holds;         /* a thread runs it for its own neuron */
    bool can_rest;      /* as in sk_gpu_call */
    FILE *out, *before; /* `before` runs when a thread takes up a neuron */
    FILE *fill;         /* and this when a warp takes up a population */
    FILE *ahead;        /* and this during an exchange */
    FILE *opening;      /* and this before each span */

    /* Of the block in hand. */
    uint8_t constancy[SK_MAX_OPERATIONS];
    bool is_wanted[SK_MAX_OPERATIONS]; /* by a value that changes more often */
} sk_writer;

/* Adds one, and writes the expression that reads it. */
void sk_write_operand(sk_writer *writer, FILE *out, sk_operand_kind kind, uint32_t of);

/* Both write an expression. */
void sk_write_load(sk_writer *writer, uint32_t field, sk_via via);
void sk_write_register(FILE *out, sk_held_array array, uint32_t place);

void sk_write_store(sk_writer *writer, uint32_t field, sk_via via, const char *value);

/* An event's value goes to `has` and its number in the population. */
void sk_write_block(sk_writer *writer, const sk_block *block, bool is_seldom_run);

/* The statements that fill the registers of the held fields, that put back those which stages store, and that
 * note in a block trial's neuron whether those differ from their first values. */
void sk_write_loads(sk_writer *writer, FILE *out);
void sk_write_stores(sk_writer *writer, FILE *out);
void sk_write_comparisons(sk_writer *writer, FILE *out);

#endif
