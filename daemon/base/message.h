/* Protobuf messages in arenas. Their strings are valid UTF-8, and their arrays are aligned for any type. */
#ifndef SPIKED_DAEMON_BASE_MESSAGE_H
#define SPIKED_DAEMON_BASE_MESSAGE_H

#include "daemon/base/arena.h"

/* A message with its defaults: PB(StepResult) *result = PB_NEW(arena, step_result); */
#define PB_NEW(arena, type) message_new(arena, PB_DESCRIPTOR(type))
void *message_new(struct arena *arena, const ProtobufCMessageDescriptor *type);

/* Parses untrusted bytes in bounded memory. Refuses unknown fields and enum values, and bad text. */
void *message_unpack(struct arena *arena, const ProtobufCMessageDescriptor *type, const void *bytes,
                     size_t size, struct fault *why);
void *message_copy(struct arena *arena, const ProtobufCMessage *message, struct fault *why);

/* Where a field's value is, or NULL for a member of a oneof that is not the chosen one. */
void *message_field(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field);

/* Chooses a member of a oneof, and gives the place for its value. */
void *message_choose(ProtobufCMessage *message, const ProtobufCFieldDescriptor *field);

PB(Error) *error_message(struct arena *arena, const struct fault *why);

/* A name is one line of text, neither empty nor long. `what` is, say, "a graph's name". */
bool name_check(const char *name, const char *what, struct fault *why);

#endif
