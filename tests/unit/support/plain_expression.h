/* The value of a tree for one element. */
#ifndef SPIKED_TESTS_UNIT_SUPPORT_PLAIN_EXPRESSION_H
#define SPIKED_TESTS_UNIT_SUPPORT_PLAIN_EXPRESSION_H

#include "tests/unit/support/plain_description.h"

typedef struct {
    plain_network *plain;
    int population, projection;
    uint64_t seed, step;
    uint32_t element, i, j;
    sk_value temporaries[MOST_STATEMENTS];
} moment;

sk_value plain_value(moment *at, const node *n);
double plain_real(moment *at, const node *n);

/* Of a field or a temporary. NULL if its index is out of range. */
sk_value *plain_place(moment *at, const node *n);

/* The sum of the values that inputs of this kind have for the element. */
double plain_input(const moment *at, sk_input_kind kind, bool waivers_only);

#endif
