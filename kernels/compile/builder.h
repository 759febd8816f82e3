/* Gathers one block's instructions. It shares equal ones, and gives a load the value that was last stored. */
#ifndef SPIKED_KERNELS_COMPILE_BUILDER_H
#define SPIKED_KERNELS_COMPILE_BUILDER_H

#include "kernels/compile/compiler.h"

/* An element of a field. */
typedef struct {
    uint32_t field;
    sk_via via;
    uint32_t index; /* a value, for SK_VIA_INDEX; otherwise SK_NONE */
} sk_place;

typedef struct sk_builder {
    sk_compiler *compiler;
    sk_instruction code[SK_MAX_OPERATIONS];
    bool overwritten[SK_MAX_OPERATIONS]; /* a store that nothing can see */
    uint32_t renumbered[SK_MAX_OPERATIONS];
    uint32_t count, block;
    void *known, *temporaries;    /* trees; the second is the parser's */
    struct sk_last_store *stores; /* by field */
} sk_builder;

sk_builder *sk_builder_start(sk_compiler *compiler);

/* These return the value that they make. */
uint32_t sk_build(sk_builder *builder, sk_op op, sk_value_type type, uint32_t a, uint32_t b, uint32_t c);
uint32_t sk_build_leaf(sk_builder *builder, sk_op op, sk_value_type type, sk_via via, uint32_t of);
uint32_t sk_build_literal(sk_builder *builder, sk_value_type type, sk_value value);
uint32_t sk_build_draw(sk_builder *builder, sk_op op, sk_value_type type, uint32_t a, uint32_t b);
uint32_t sk_build_load(sk_builder *builder, sk_place place);

void sk_build_store(sk_builder *builder, sk_place place, uint32_t value);
void sk_build_emit(sk_builder *builder, uint32_t event, uint32_t value);

static inline sk_value_type sk_type_of(const sk_builder *builder, uint32_t value) {
    return builder->code[value].type;
}

/* A kept block of what `result` needs, or of the stores and what they need if that is SK_NONE. */
sk_block sk_builder_extract(sk_builder *builder, uint32_t result);

#endif
