/* The meaning of operators and functions: which types they take, and which instructions they become. */
#ifndef SPIKED_KERNELS_COMPILE_TYPES_H
#define SPIKED_KERNELS_COMPILE_TYPES_H

#include "kernels/compile/builder.h"

#define SK_MAX_ARGUMENTS 4

uint32_t sk_as_real(sk_builder *builder, uint32_t value);

/* These refuse other types. `what` begins the message. */
uint32_t sk_as_integer(sk_builder *builder, uint32_t value, const char *what);
uint32_t sk_as_boolean(sk_builder *builder, uint32_t value, const char *what);
uint32_t sk_as_field(sk_builder *builder, uint32_t value, const sk_program_field *field);

uint32_t sk_build_unary(sk_builder *builder, sk_text symbol, uint32_t a);
uint32_t sk_build_binary(sk_builder *builder, sk_text symbol, uint32_t a, uint32_t b);
uint32_t sk_build_select(sk_builder *builder, uint32_t condition, uint32_t a, uint32_t b);
uint32_t sk_build_call(sk_builder *builder, sk_text name, const uint32_t *arguments, size_t count);

#endif
