#include "daemon/base/rope.h"

#include "daemon/base/limits.h"

#include <string.h>

struct rope_piece {
    struct rope_piece *next;
    const void *bytes;
    size_t size;
};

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

static uint8_t *join(const struct rope *rope, uint8_t *bytes) {
    for (const struct rope_piece *piece = rope->first; piece; piece = piece->next)
        bytes = rope->low_halves ? copy_low_halves(bytes, piece->bytes, piece->size / sizeof(uint32_t))
                                 : mempcpy(bytes, piece->bytes, piece->size);
    return bytes;
}

PB(Array) *rope_array(struct arena *arena, const struct rope *rope, PB(DataType) type, struct rope **ropes,
                      struct fault *why) {
    size_t bytes = rope->low_halves ? rope->bytes / 2 : rope->bytes, count = bytes / type_size(type);
    if (rope->first == rope->last && !rope->low_halves)
        return array_wrap(arena, type, rope->first ? rope->first->bytes : NULL, count);
    if (ropes) {
        struct rope *listed = arena_record(arena, sizeof *listed);
        *listed = *rope;
        listed->next = *ropes;
        *ropes = listed;
        return array_wrap(arena, type, listed, count);
    }
    uint8_t *joined = arena_array(arena, bytes, 1, why);
    if (!joined)
        return NULL;
    join(rope, joined);
    return array_wrap(arena, type, joined, count);
}

struct packer {
    ProtobufCBuffer buffer;
    const struct rope *ropes;
    uint8_t *end;
};

/* protobuf-c hands over a bytes field's pointer without reading through it. A stand-in's is its rope. */
static void append(ProtobufCBuffer *buffer, size_t size, const uint8_t *bytes) {
    struct packer *packer = (struct packer *)buffer;
    if (!size)
        return;
    const struct rope *rope = packer->ropes;
    while (rope && (const void *)rope != bytes)
        rope = rope->next;
    packer->end = rope ? join(rope, packer->end) : mempcpy(packer->end, bytes, size);
}

void message_pack(const ProtobufCMessage *message, const struct rope *ropes, uint8_t *bytes, size_t size) {
    struct packer packer = {{append}, ropes, bytes};
    if (ropes || size > KIB)
        protobuf_c_message_pack_to_buffer(message, &packer.buffer);
    else
        protobuf_c_message_pack(message, bytes); /* quicker, but it moves the bytes of each nested message */
}
