#include "compatibility.h"

#include "spiked/v1/rpc.pb-c.h"
#include "spiked/version.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* No message of the protocol contains itself, so the search ends. */
static const ProtobufCMessageDescriptor *find_type(const ProtobufCMessageDescriptor *type, const char *name) {
    const ProtobufCMessageDescriptor *found = strcmp(type->short_name, name) == 0 ? type : NULL;
    for (unsigned i = 0; !found && i < type->n_fields; i++)
        if (type->fields[i].type == PROTOBUF_C_TYPE_MESSAGE)
            found = find_type(type->fields[i].descriptor, name);
    return found;
}

/* Rewrites a text that ends in "field NUMBER of TYPE". */
static void name_field(explanation *explained) {
    static const char before[] = "field ", between[] = " of ";
    char *end, *start = strstr(explained->text, before);
    if (!start)
        return;
    unsigned number = (unsigned)strtoul(start + strlen(before), &end, 10);
    if (strncmp(end, between, strlen(between)) != 0)
        return;
    const ProtobufCMessageDescriptor *type =
        find_type(&spiked__v1__request__descriptor, end + strlen(between));
    const ProtobufCFieldDescriptor *field =
        type ? protobuf_c_message_descriptor_get_field(type, number) : NULL;
    if (field)
        snprintf(start, sizeof explained->text - (size_t)(start - explained->text), "%s.%s", type->short_name,
                 field->name);
}

explanation explain_unsupported(const char *refusal, const char *server_version) {
    explanation explained;
    int order = strverscmp(server_version, SPIKED_VERSION);
    if (order == 0) {
        snprintf(explained.text, sizeof explained.text, "%s", refusal);
        return explained;
    }
    snprintf(explained.text, sizeof explained.text,
             "the server is spiked %s and this client is %s, so upgrade the %s: %s", server_version,
             SPIKED_VERSION, order < 0 ? "server" : "client", refusal);
    name_field(&explained);
    return explained;
}
