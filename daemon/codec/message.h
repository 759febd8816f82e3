/* Protobuf messages in arenas. Their strings are valid UTF-8, and their arrays are aligned for any type. */
#ifndef SPIKED_DAEMON_CODEC_MESSAGE_H
#define SPIKED_DAEMON_CODEC_MESSAGE_H

#include "daemon/base/rope.h"
#include "daemon/codec/proto.h"

/* A message with its defaults: PB(StepResult) *result = PB_NEW(arena, step_result); */
#define PB_NEW(arena, type) message_new(arena, PB_DESCRIPTOR(type))
void *message_new(struct arena *arena, const ProtobufCMessageDescriptor *type);

/* Room for a repeated field's values: PB_LIST(arena, info, inputs, count); */
#define PB_LIST(arena, message, field, count) \
    ((message)->n_##field = (count),          \
     (message)->field = arena_record(arena, (message)->n_##field * sizeof *(message)->field))

/* These refuse unknown fields and enum values, and bad text. A request may also take only so much memory for
 * its size; anything else is limited by the arena's account alone. */
void *request_unpack(struct arena *arena, const void *bytes, size_t size, struct fault *why);
void *message_unpack(struct arena *arena, const ProtobufCMessageDescriptor *type, const void *bytes,
                     size_t size, struct fault *why);
void *message_copy(struct arena *arena, const ProtobufCMessage *message, struct fault *why);

/* `ropes` lists those that its arrays stand in for, if any: see rope_encode. */
void message_pack(const ProtobufCMessage *message, const struct rope *ropes, uint8_t *bytes, size_t size);

/* Where a field's value is, or NULL for a member of a oneof that is not the chosen one. */
void *message_field(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field);

/* Chooses a member of a oneof, and gives the place for its value. */
void *message_choose(ProtobufCMessage *message, const ProtobufCFieldDescriptor *field);

PB(Error) *error_encode(struct arena *arena, const struct fault *why);

#endif
