/* Cuts the text of statements into tokens. */
#ifndef SPIKED_KERNELS_COMPILE_SCANNER_H
#define SPIKED_KERNELS_COMPILE_SCANNER_H

#include "kernels/compile/compiler.h"

typedef enum { SK_TOKEN_END, SK_TOKEN_BREAK, SK_TOKEN_NAME, SK_TOKEN_NUMBER, SK_TOKEN_SYMBOL } sk_token_kind;

typedef struct {
    sk_token_kind kind;
    sk_text text;
    uint32_t line, column;
    sk_value_type type; /* of a number */
    sk_value value;
} sk_token;

typedef struct {
    sk_compiler *compiler;
    const char *next, *line_start;
    uint32_t line, open_brackets;
    sk_token token; /* the one in hand */
} sk_scanner;

/* How many of the text's first bytes make a name. */
size_t sk_name_length(const char *text);

void sk_scanner_start(sk_scanner *scanner, sk_compiler *compiler, const char *text);

/* Returns the token in hand, and reads the next. */
sk_token sk_scan(sk_scanner *scanner);

/* Makes the next refusal point at this token. */
void sk_point_at(sk_compiler *compiler, const sk_token *token);

#endif
