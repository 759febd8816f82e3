/* What each name means in one stage or expression, and what reading or assigning it does. */
#ifndef SPIKED_KERNELS_COMPILE_SCOPE_H
#define SPIKED_KERNELS_COMPILE_SCOPE_H

#include "kernels/compile/builder.h"
#include "kernels/compile/scanner.h"

/* What the code runs for. */
typedef enum { SK_FOR_NOTHING, SK_FOR_NEURONS, SK_FOR_EDGES, SK_FOR_PAIRS, SK_FOR_ENTRIES } sk_elements;

/* A statement of the form `x_post += amount if guard`. */
typedef struct sk_addition {
    uint32_t field, amount, guard; /* the last two are values; the guard may be SK_NONE */
    bool subtracts;
    struct sk_addition *next;
} sk_addition;

typedef struct {
    sk_elements elements;
    uint32_t population, projection; /* the owner, or SK_NONE */
    uint32_t stage;                  /* SK_NONE for a first value or a probability */
    uint32_t visible_fields;         /* it may read those before this one */
    bool constant;                   /* and only the constants among them */

    /* Filled in while parsing. */
    sk_builder *builder;
    struct sk_temporary *temporaries;
    uint32_t emitted[SK_MAX_EVENTS]; /* the value assigned to each of the population's events, or SK_NONE */
    sk_addition *additions;          /* last first */
    bool does_more_than_add;
} sk_context;

/* `name`, `owner.name`, or either with an index. */
typedef struct {
    sk_text owner;
    sk_token name;
    uint32_t index; /* a value, or SK_NONE */
} sk_reference;

void sk_context_begin(sk_context *context, sk_compiler *compiler);
uint32_t sk_read_reference(sk_context *context, const sk_reference *reference);

/* `symbol` is "" for a plain assignment, or the operator before the "=". The condition may be SK_NONE. */
void sk_assign(sk_context *context, const sk_reference *reference, sk_text symbol, uint32_t value,
               uint32_t condition);
void sk_context_end(sk_context *context);

#endif
