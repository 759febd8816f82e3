/* Buffers and arenas own their blocks until they are freed. */
#include "arena.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    SMALLEST_BLOCK = 64 << 10,
    HUGE_PAGE = 2 << 20,
    LARGEST_KEPT = 512 << 20,
    ALIGNMENT = alignof(max_align_t)
};

struct arena_block {
    struct arena_block *older;
    size_t capacity;
    alignas(max_align_t) uint8_t data[];
};

/* Takes twice what is asked, so that sizes which creep up settle at once. Untouched pages cost nothing. */
static void *allocate(size_t bytes, size_t *capacity) {
    if (bytes > SIZE_MAX / 4)
        return NULL;
    *capacity = 2 * bytes < SMALLEST_BLOCK ? SMALLEST_BLOCK : 2 * bytes;
    if (*capacity < HUGE_PAGE)
        return malloc(*capacity);
    *capacity = (*capacity + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE;
    void *block = aligned_alloc(HUGE_PAGE, *capacity);
    if (block)
        madvise(block, *capacity, MADV_HUGEPAGE);
    return block;
}

bool buffer_reserve(buffer *self, size_t bytes, size_t kept) {
    if (self->data && bytes <= self->capacity)
        return true;
    buffer grown;
    grown.data = allocate(bytes, &grown.capacity);
    if (!grown.data)
        return false;
    if (self->data)
        memcpy(grown.data, self->data, kept);
    free(self->data);
    *self = grown;
    return true;
}

void buffer_free(buffer *self) {
    free(self->data);
    *self = (buffer){0};
}

void *arena_take(arena *self, size_t bytes) {
    if (bytes > SIZE_MAX / 8)
        return NULL;
    bytes = (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    size_t held = self->blocks ? self->blocks->capacity : 0;
    if (!self->blocks || bytes > held - self->used) {
        size_t capacity;
        struct arena_block *block = allocate(sizeof *block + (bytes > held ? bytes : held), &capacity);
        if (!block)
            return NULL;
        block->older = self->blocks;
        block->capacity = capacity - sizeof *block;
        *self = (arena){.blocks = block};
    }
    void *taken = self->blocks->data + self->used;
    self->used += bytes;
    return taken;
}

void arena_reset(arena *self) {
    self->used = 0;
    while (self->blocks && self->blocks->older) {
        struct arena_block *older = self->blocks->older;
        self->blocks->older = older->older;
        free(older);
    }
    if (self->blocks && self->blocks->capacity > LARGEST_KEPT) {
        free(self->blocks);
        self->blocks = NULL;
    }
}

void arena_free(arena *self) {
    arena_reset(self);
    free(self->blocks);
    self->blocks = NULL;
}
