/* docs/descriptions.md as a plain scalar loop over a random description's trees. It shares only the maths
 * functions, the draws, and the random order of `distinct`, with the engine. */
#ifndef SPIKED_TESTS_UNIT_SUPPORT_PLAIN_DESCRIPTION_H
#define SPIKED_TESTS_UNIT_SUPPORT_PLAIN_DESCRIPTION_H

#include "tests/unit/support/random_description.h"

#define REMEMBERED (MOST_DELAY + 2)

typedef struct {
    uint32_t count, *i, *j;
    int16_t *graph_weights;
} plain_edges;

typedef struct {
    const tree *made;
    uint64_t seed, step;
    sk_value *fields[MOST_FIELDS];
    uint32_t counts[MOST_FIELDS];
    plain_edges edges[MOST_PROJECTIONS];
    bool *had[MOST_POPULATIONS][EVENTS];
    bool *sent[MOST_POPULATIONS][EVENTS][REMEMBERED]; /* by age; between steps, 0 is the last step's */
    const sk_input *inputs;
    size_t input_count;
} plain_network;

void plain_wire(plain_network *plain, int projection);
double plain_probability(plain_network *plain, int projection, uint32_t i, uint32_t j);

plain_network *plain_network_create(const tree *made, uint64_t seed, uint64_t step);
void plain_network_step(plain_network *plain);

/* As clients see them. */
void *plain_network_read(plain_network *plain, int field);
void plain_network_write(plain_network *plain, int field, size_t offset, size_t count, const void *values);
uint32_t *plain_network_history(const plain_network *plain, int population, int event, size_t *count);

#endif
