/* The grammar of statements. Parsing builds their instructions as it goes, so there is no tree. */
#ifndef SPIKED_KERNELS_COMPILE_PARSER_H
#define SPIKED_KERNELS_COMPILE_PARSER_H

#include "kernels/compile/scope.h"

/* Both leave the instructions in context->builder. The first returns the expression's value. */
uint32_t sk_parse_expression(sk_compiler *compiler, sk_context *context, const char *text);
void sk_parse_statements(sk_compiler *compiler, sk_context *context, const char *text);

#endif
