/* Spike counts summed over trials, for each condition and each thing counted. It holds only what fired, so
 * its size does not depend on the number of trials. */
#ifndef SPIKECTL_TALLY_H
#define SPIKECTL_TALLY_H

#include <stddef.h>
#include <stdint.h>

typedef enum { COUNTED_GROUP, COUNTED_CHOICE, COUNTED_NEURON } counted_kind;

typedef struct {
    uint64_t condition;
    counted_kind kind;
    uint32_t index; /* in the query, or for COUNTED_NEURON in the graph */
    double spikes, squares;
} tally_row;

typedef struct {
    tally_row *rows;
    size_t count, capacity;
} tally;

void tally_add(tally *self, uint64_t condition, counted_kind kind, uint32_t index, uint64_t spikes);
/* Leaves one row for each thing: by condition, groups first, then the busiest. */
void tally_rank(tally *self);

#endif
