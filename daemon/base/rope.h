/* Ropes: arrays in pieces, which are joined only as their message is packed. That spares a copy of every
 * spike. A rope lives in an arena, and its pieces must last as long. */
#ifndef SPIKED_DAEMON_BASE_ROPE_H
#define SPIKED_DAEMON_BASE_ROPE_H

#include "daemon/base/array.h"

struct rope_piece;

struct rope {
    struct rope_piece *first, *last;
    size_t bytes;
    bool low_halves;   /* the pieces are of U32 values, of which only the low 16 bits are joined */
    struct rope *next; /* among the ropes of one message */
};

void rope_append(struct arena *arena, struct rope *rope, const void *bytes, size_t size);

/* With a list of ropes, the array may be a mere stand-in that only message_pack can read, and the rope joins
 * the list. With NULL, it is an ordinary array. */
PB(Array) *rope_array(struct arena *arena, const struct rope *rope, PB(DataType) type, struct rope **ropes,
                      struct fault *why);

void message_pack(const ProtobufCMessage *message, const struct rope *ropes, uint8_t *bytes, size_t size);

#endif
