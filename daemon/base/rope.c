#include "daemon/base/rope.h"

#include <string.h>

void rope_append(struct arena *arena, struct rope *rope, const void *bytes, size_t size) {
    if (!size)
        return;
    struct rope_piece *piece = arena_record(arena, sizeof *piece);
    *piece = (struct rope_piece){.bytes = bytes, .size = size};
    *(rope->last ? &rope->last->next : &rope->first) = piece;
    rope->last = piece;
    rope->bytes += size;
}

static uint8_t *copy_low_halves(uint8_t *restrict bytes, const uint32_t *restrict values, size_t count) {
    for (size_t i = 0; i < count; i++) {
        uint16_t half = (uint16_t)values[i];
        memcpy(bytes + i * sizeof half, &half, sizeof half);
    }
    return bytes + count * sizeof(uint16_t);
}

uint8_t *rope_join(const struct rope *rope, uint8_t *bytes) {
    for (const struct rope_piece *piece = rope->first; piece; piece = piece->next)
        bytes = rope->low_halves ? copy_low_halves(bytes, piece->bytes, piece->size / sizeof(uint32_t))
                                 : mempcpy(bytes, piece->bytes, piece->size);
    return bytes;
}
