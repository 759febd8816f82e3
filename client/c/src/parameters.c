/* Messages of plain numbers as lists of names and values, so that a new model or parameter needs no new API.
 */
#include "convert.h"

#include <stdio.h>
#include <string.h>

static const ProtobufCFieldDescriptor *find_field(spiked_client *client,
                                                  const ProtobufCMessageDescriptor *type, const char *name,
                                                  const char *what) {
    require(client, name, 1, "a parameter's name");
    const ProtobufCFieldDescriptor *field = protobuf_c_message_descriptor_get_field_by_name(type, name);
    if (field)
        return field;
    char known[512] = "";
    for (size_t i = 0, used = 0; i < type->n_fields && used < sizeof known; i++)
        used += snprintf(known + used, sizeof known - used, "%s%s", i ? ", " : "", type->fields[i].name);
    FAIL(client, SPIKED_INVALID, "there is no %s '%s', only %s", what, name, known);
}

static void *member(const void *message, unsigned offset) {
    return (char *)message + offset;
}

void *encode_parameters(spiked_client *client, const ProtobufCMessageDescriptor *type,
                        const spiked_parameter *parameters, size_t count) {
    require(client, parameters, count, "the list of parameters");
    void *message = new_message(client, type);
    for (size_t i = 0; i < count; i++) {
        const ProtobufCFieldDescriptor *field = find_field(client, type, parameters[i].name, "parameter");
        double value = parameters[i].value;
        *(uint32_t *)member(message, field->quantifier_offset) = field->id;
        if (field->type == PROTOBUF_C_TYPE_DOUBLE)
            *(double *)member(message, field->offset) = value;
        else if (field->type == PROTOBUF_C_TYPE_UINT32 && value >= 0 && value <= UINT32_MAX &&
                 value == (uint32_t)value)
            *(uint32_t *)member(message, field->offset) = (uint32_t)value;
        else
            FAIL(client, SPIKED_INVALID, "%s is a whole number from 0 to %u, not %g", field->name, UINT32_MAX,
                 value);
    }
    return message;
}

const spiked_parameter *decode_parameters(spiked_client *client, const void *message, size_t *count) {
    *count = 0;
    if (!message)
        return NULL;
    const ProtobufCMessageDescriptor *type = ((const ProtobufCMessage *)message)->descriptor;
    spiked_parameter *parameters = allocate(client, type->n_fields, sizeof *parameters);
    for (const ProtobufCFieldDescriptor *field = type->fields; field < type->fields + type->n_fields;
         field++) {
        if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF &&
            !*(uint32_t *)member(message, field->quantifier_offset))
            continue;
        const void *value = member(message, field->offset);
        if (field->type == PROTOBUF_C_TYPE_DOUBLE)
            parameters[(*count)++] = (spiked_parameter){field->name, *(const double *)value};
        else if (field->type == PROTOBUF_C_TYPE_UINT32)
            parameters[(*count)++] = (spiked_parameter){field->name, *(const uint32_t *)value};
        else if (field->type == PROTOBUF_C_TYPE_UINT64)
            parameters[(*count)++] = (spiked_parameter){field->name, (double)*(const uint64_t *)value};
    }
    return parameters;
}

Spiked__V1__Model *encode_model(spiked_client *client, const spiked_model *model) {
    const ProtobufCMessageDescriptor *type = &spiked__v1__model__descriptor;
    /* The default is the first model of the protocol. */
    const ProtobufCFieldDescriptor *kind =
        model->name ? find_field(client, type, model->name, "model") : type->fields;
    if (kind->id == SPIKED__V1__MODEL__KIND_DESCRIPTION)
        FAIL(client, SPIKED_INVALID, "a description goes in the field `description`, not in `model`");
    Spiked__V1__Model *message = new_message(client, type);
    message->kind_case = kind->id;
    *(void **)member(message, kind->offset) =
        encode_parameters(client, kind->descriptor, model->parameters, model->parameter_count);
    return message;
}

spiked_model decode_model(spiked_client *client, const Spiked__V1__Model *model) {
    if (!model || !model->kind_case)
        return (spiked_model){.name = "unknown"};
    const ProtobufCFieldDescriptor *kind =
        protobuf_c_message_descriptor_get_field(model->base.descriptor, model->kind_case);
    spiked_model decoded = {.name = kind->name};
    if (model->kind_case != SPIKED__V1__MODEL__KIND_DESCRIPTION)
        decoded.parameters =
            decode_parameters(client, *(void **)member(model, kind->offset), &decoded.parameter_count);
    return decoded;
}
