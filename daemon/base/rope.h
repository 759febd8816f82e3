/* Ropes: arrays in pieces, which are joined only as they are sent. That spares a copy of every spike. A rope
 * lives in an arena, and its pieces must last as long. A zeroed rope is empty. */
#ifndef SPIKED_DAEMON_BASE_ROPE_H
#define SPIKED_DAEMON_BASE_ROPE_H

#include "daemon/base/arena.h"

struct rope_piece {
    struct rope_piece *next;
    const void *bytes;
    size_t size;
};

struct rope {
    struct rope_piece *first, *last;
    size_t bytes;
    bool low_halves;   /* the pieces are of U32 values, of which only the low 16 bits are joined */
    struct rope *next; /* for a list of ropes */
};

void rope_append(struct arena *arena, struct rope *rope, const void *bytes, size_t size);
uint8_t *rope_join(const struct rope *rope, uint8_t *bytes); /* returns the end */

#endif
