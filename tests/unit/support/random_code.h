/* Random expressions and statements, for random_description.c. */
#ifndef SPIKED_TESTS_UNIT_SUPPORT_RANDOM_CODE_H
#define SPIKED_TESTS_UNIT_SUPPORT_RANDOM_CODE_H

#include "tests/unit/support/random_description.h"

/* What the code may use. */
typedef struct {
    tree *made;
    int population, projection;
    bool has_element, has_ends, has_edge;
    int stage;     /* NOBODY for a first value or a probability */
    bool constant; /* only constants */
    bool no_draws;
    bool wild;         /* its values need not be finite */
    bool apart;        /* it indexes no state, */
    bool own_end_only; /* and reads none of an edge's source */
    sk_value_type temporaries[MOST_STATEMENTS];
    int temporary_count;
} setting;

node *make(form form, sk_value_type type, node *a, node *b, node *c);
node *real_literal(double value);
node *integer_literal(int64_t value);
node *field_node(const tree *made, int field, sk_via via);

node *random_expression(setting *in, sk_value_type type, int depth);

/* A state field that is reached in one of these ways (a bit for each sk_via), or NULL. */
node *random_target(setting *in, unsigned ways);

/* Adds one or two statements. */
void add_assignment(setting *in, tree_stage *stage, node *target);

#endif
