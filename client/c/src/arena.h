/* Memory that is reused from call to call, so that a steady loop neither allocates nor takes page faults. */
#ifndef SPIKED_CLIENT_ARENA_H
#define SPIKED_CLIENT_ARENA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint8_t *data;
    size_t capacity;
} buffer;

/* Makes room for `bytes`, keeping the first `kept`. False if there is no memory. */
bool buffer_reserve(buffer *self, size_t bytes, size_t kept);
void buffer_free(buffer *self);

typedef struct {
    struct arena_block *blocks; /* the newest, and largest, first */
    size_t used;                /* of the newest */
} arena;

/* Aligned for any type, and not zeroed. NULL if there is no memory. */
void *arena_take(arena *self, size_t bytes);
/* Ends everything taken, and keeps the largest block for next time, unless it is huge. */
void arena_reset(arena *self);
void arena_free(arena *self);

#endif
