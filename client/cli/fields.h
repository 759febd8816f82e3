/* Builds a request from text, field by field, by the protocol's own descriptors, and sends it.
 * Messages are in scratch memory. */
#ifndef SPIKECTL_FIELDS_H
#define SPIKECTL_FIELDS_H

#include "session.h"
#include "spiked/v1/rpc.pb-c.h"

void *new_message(const ProtobufCMessageDescriptor *type);

/* Sets the field at a path such as "changes.define.name", making the messages on the way.
 *
 * A repeated field stands for its last item, or at the path's end for a new one; "inputs+" adds an item and
 * "inputs.2" names one. An array's type follows the path, as in "values:f32". `what` names the argument. */
void set_field(void *message, const char *path, const char *text, const char *what);
/* The message at a path. */
void *message_at(void *message, const char *path);
void set_array(void *message, const char *path, spiked_array array);
spiked_array array_in(const Spiked__V1__Array *message);

size_t item_bytes(const ProtobufCFieldDescriptor *field);
/* Of the "JOB_STATE_" that all of an enum's names start with. */
size_t enum_prefix_length(const ProtobufCEnumDescriptor *type);

/* The member of Response.result, until the next call. */
const void *send_request(const Spiked__V1__Request *request);
/* The same for a call with no arguments, or with only a Ref, which is given as text. */
const void *ask(const char *call, const char *ref);

#endif
