/* Protocol messages as jansson values, with the schema's field names. The caller owns each result.
 *
 * protobuf-c has no JSON mapping, and protobuf's standard one would print every array as base64. */
#include "arrays.h"
#include "fields.h"
#include "show.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

json_t *json_id(uint64_t id) {
    return json_sprintf("%" PRIu64, id);
}

json_t *json_count(uint64_t count) {
    return count < UINT64_C(1) << 53 ? json_integer(count) : json_id(count);
}

json_t *json_number(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

static json_t *json_element(spiked_array array, size_t i) {
    if (array.type == SPIKED_U64)
        return json_count(((const uint64_t *)array.data)[i]);
    if (array.type == SPIKED_I64 && fabs(element(array, i)) >= 0x1p53)
        return json_sprintf("%" PRId64, ((const int64_t *)array.data)[i]);
    return is_integer_type(array.type) ? json_integer(element(array, i)) : json_number(element(array, i));
}

json_t *json_array_of(spiked_array array) {
    json_t *list = json_array();
    for (size_t i = 0; i < array.count; i++)
        json_array_append_new(list, json_element(array, i));
    return list;
}

static json_t *json_enum(const ProtobufCEnumDescriptor *type, int number) {
    const ProtobufCEnumValue *value = protobuf_c_enum_descriptor_get_value(type, number);
    if (!value)
        return json_integer(number);
    char name[64];
    snprintf(name, sizeof name, "%s", value->name + enum_prefix_length(type));
    for (char *letter = name; *letter; letter++)
        *letter = tolower(*letter);
    return json_string(name);
}

static json_t *json_value(const ProtobufCFieldDescriptor *field, const void *value) {
    switch (field->type) {
    case PROTOBUF_C_TYPE_BOOL:
        return json_boolean(*(const protobuf_c_boolean *)value);
    case PROTOBUF_C_TYPE_UINT32:
        return json_integer(*(const uint32_t *)value);
    case PROTOBUF_C_TYPE_UINT64:
        return (strcmp(field->name, "seed") == 0 || strcmp(field->name, "instance") == 0
                    ? json_id
                    : json_count)(*(const uint64_t *)value);
    case PROTOBUF_C_TYPE_DOUBLE:
        return json_number(*(const double *)value);
    case PROTOBUF_C_TYPE_ENUM:
        return json_enum(field->descriptor, *(const int *)value);
    case PROTOBUF_C_TYPE_STRING:
        return json_string(*(char *const *)value);
    case PROTOBUF_C_TYPE_BYTES: {
        const ProtobufCBinaryData *bytes = value;
        return json_array_of(spiked_u8(bytes->data, bytes->len));
    }
    case PROTOBUF_C_TYPE_MESSAGE:
        return json_message(*(void *const *)value);
    default:
        return json_null();
    }
}

json_t *json_message(const void *message) {
    if (!message)
        return json_null();
    const ProtobufCMessageDescriptor *type = ((const ProtobufCMessage *)message)->descriptor;
    if (type == &spiked__v1__array__descriptor)
        return json_array_of(array_in(message));
    json_t *object = json_object();
    for (const ProtobufCFieldDescriptor *field = type->fields; field < type->fields + type->n_fields;
         field++) {
        const void *value = (const char *)message + field->offset;
        const void *quantifier = (const char *)message + field->quantifier_offset;
        if (field->label == PROTOBUF_C_LABEL_REPEATED) {
            json_t *list = json_array();
            for (size_t i = 0; i < *(const size_t *)quantifier; i++)
                json_array_append_new(list, json_value(field, *(char *const *)value + i * item_bytes(field)));
            json_object_set_new(object, field->name, list);
        } else if (!(field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) ||
                   *(const uint32_t *)quantifier == field->id) {
            json_object_set_new(object, field->name, json_value(field, value));
        }
    }
    return object;
}
