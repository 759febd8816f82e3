/* Sets the fields of protobuf-c messages through their descriptors. It owns the latest reply. */
#include "fields.h"
#include "arrays.h"
#include "client/c/src/compatibility.h"
#include "neurons.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const ProtobufCFieldDescriptor *field;
    void *value;
} place;

void *new_message(const ProtobufCMessageDescriptor *type) {
    void *message = scratch(1, type->sizeof_message);
    protobuf_c_message_init(type, message);
    return message;
}

size_t item_bytes(const ProtobufCFieldDescriptor *field) {
    bool pointer = field->type == PROTOBUF_C_TYPE_MESSAGE || field->type == PROTOBUF_C_TYPE_STRING;
    return pointer ? sizeof(void *) : sizeof(uint64_t);
}

size_t enum_prefix_length(const ProtobufCEnumDescriptor *type) {
    size_t length = 0;
    for (const char *letter = type->short_name; *letter; letter++)
        length += isupper(*letter) ? 2 : 1;
    return length;
}

static const ProtobufCFieldDescriptor *field_named(const ProtobufCMessageDescriptor *type, const char *name) {
    const ProtobufCFieldDescriptor *field = protobuf_c_message_descriptor_get_field_by_name(type, name);
    if (field)
        return field;
    const char *known = "";
    for (size_t i = 0; i < type->n_fields; i++)
        known = text_of("%s%s%s", known, i ? ", " : "", type->fields[i].name);
    fail_usage("%s has no '%s', only: %s", type->short_name, name, known);
}

static void *item_at(void *message, const ProtobufCFieldDescriptor *field, size_t index) {
    size_t *count = (size_t *)((char *)message + field->quantifier_offset), size = item_bytes(field);
    char **items = (char **)((char *)message + field->offset);
    if (index > *count)
        fail_usage("%s.%zu comes before %s.%zu is set", field->name, index, field->name, *count);
    if (index == *count && !(index & (index - 1))) { /* full at every power of two */
        char *grown = scratch(index ? 2 * index : 1, size);
        *items = index ? memcpy(grown, *items, index * size) : grown;
    }
    *count += index == *count;
    return *items + index * size;
}

static void *message_in(place at) {
    if (at.field->type != PROTOBUF_C_TYPE_MESSAGE)
        fail_usage("%s has no parts", at.field->name);
    if (!*(void **)at.value)
        *(void **)at.value = new_message(at.field->descriptor);
    return *(void **)at.value;
}

static place find(void *message, const char *path) {
    for (char *name = text_of("%s", path), *rest;; name = rest) {
        rest = split(name, '.');
        bool add = split(name, '+') || !rest;
        const ProtobufCFieldDescriptor *field = field_named(((ProtobufCMessage *)message)->descriptor, name);
        place at = {field, (char *)message + field->offset};
        void *quantifier = (char *)message + field->quantifier_offset;
        if (field->label == PROTOBUF_C_LABEL_REPEATED) {
            size_t count = *(size_t *)quantifier, index = add || !count ? count : count - 1;
            if (rest && isdigit((unsigned char)*rest)) {
                char *number = rest;
                rest = split(number, '.');
                index = parse_whole(number, UINT32_MAX, field->name);
            }
            at.value = item_at(message, field, index);
        } else if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) {
            uint32_t *chosen = quantifier;
            if (*chosen && *chosen != field->id)
                fail_usage("give only one of %s and %s", field->name,
                           protobuf_c_message_descriptor_get_field(((ProtobufCMessage *)message)->descriptor,
                                                                   *chosen)
                               ->name);
            *chosen = field->id;
        }
        if (!rest)
            return at;
        message = message_in(at);
    }
}

void *message_at(void *message, const char *path) {
    return message_in(find(message, path));
}

static void fill_array(Spiked__V1__Array *message, spiked_array array) {
    message->type = (Spiked__V1__DataType)array.type;
    message->data = (ProtobufCBinaryData){array.count * element_bytes(array.type), (uint8_t *)array.data};
}

void set_array(void *message, const char *path, spiked_array array) {
    fill_array(message_at(message, path), array);
}

spiked_array array_in(const Spiked__V1__Array *message) {
    if (!message)
        return (spiked_array){0};
    spiked_type type = (spiked_type)message->type;
    return (spiked_array){type, message->data.data, message->data.len / element_bytes(type)};
}

static int parse_enum(const ProtobufCEnumDescriptor *type, const char *text, const char *what) {
    const char *known = "";
    for (size_t i = 0; i < type->n_values; i++) {
        char *name = text_of("%s", type->values[i].name + enum_prefix_length(type));
        for (char *letter = name; *letter; letter++)
            *letter = tolower(*letter);
        if (strcasecmp(name, text) == 0)
            return type->values[i].value;
        if (strcmp(name, "unspecified") != 0)
            known = text_of("%s%s%s", known, *known ? ", " : "", name);
    }
    fail_usage("%s: '%s' is not one of %s", what, text, known);
}

static void fill_neurons(void *message, spiked_neurons neurons) {
    if (neurons.by == SPIKED_BY_INDEX)
        set_array(message, "indices", spiked_u32(neurons.data, neurons.count));
    else if (neurons.by == SPIKED_BY_ID)
        set_array(message, "ids", spiked_u64(neurons.data, neurons.count));
    else if (neurons.by == SPIKED_BY_GROUP)
        set_field(message, "group", neurons.data, "a group");
    else
        set_field(message, "all", "true", "all");
}

static void fill_ref(Spiked__V1__Ref *message, spiked_ref ref) {
    message->id = ref.id;
    message->name = (char *)ref.name;
    message->owner = (char *)ref.owner;
}

static void fill_image(Spiked__V1__Image *message, const char *path) {
    tensor image = read_npy(path, 0);
    if (image.dimensions < 2 || image.shape[0] > UINT32_MAX || image.shape[1] > UINT32_MAX)
        fail_usage("%s is not an image: height x width, or height x width x channels", path);
    image = read_npy(path, image.integers ? SPIKED_U8 : SPIKED_F32);
    for (size_t i = 0; !image.integers && i < image.values.count; i++)
        if (element(image.values, i) > 1)
            fail_usage("%s: float pixels run up to 1, which is white, but one is %.9g; divide by 255, or "
                       "save integers",
                       path, element(image.values, i));
    message->height = image.shape[0];
    message->width = image.shape[1];
    message->channels = image.dimensions == 3 ? image.shape[2] : 1;
    set_array(message, "pixels", image.values);
}

static void fill_message(ProtobufCMessage *message, const char *text, const char *type, const char *what) {
    if (message->descriptor == &spiked__v1__ref__descriptor)
        fill_ref((void *)message, parse_ref(text));
    else if (message->descriptor == &spiked__v1__neurons__descriptor)
        fill_neurons(message, parse_neurons(text));
    else if (message->descriptor == &spiked__v1__image__descriptor)
        fill_image((void *)message, text);
    else if (message->descriptor == &spiked__v1__array__descriptor)
        fill_array((void *)message, parse_array(text, parse_enum(&spiked__v1__data_type__descriptor,
                                                                 type ? type : "f64", what)));
    else if (*text && strcmp(text, "true") != 0)
        fail_usage("%s has parts; set them one by one", what);
}

void set_field(void *message, const char *path, const char *text, const char *what) {
    char *field_path = text_of("%s", path), *array_type = split(field_path, ':');
    place at = find(message, field_path);
    switch (at.field->type) {
    case PROTOBUF_C_TYPE_BOOL:
        if (strcmp(text, "true") != 0 && strcmp(text, "false") != 0)
            fail_usage("%s: '%s' is neither true nor false", what, text);
        *(protobuf_c_boolean *)at.value = *text == 't';
        break;
    case PROTOBUF_C_TYPE_UINT32:
        *(uint32_t *)at.value = parse_whole(text, UINT32_MAX, what);
        break;
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_FIXED64:
        *(uint64_t *)at.value = parse_whole(text, UINT64_MAX, what);
        break;
    case PROTOBUF_C_TYPE_DOUBLE:
        *(double *)at.value = parse_real(text, what);
        break;
    case PROTOBUF_C_TYPE_ENUM:
        *(int *)at.value = parse_enum(at.field->descriptor, text, what);
        break;
    case PROTOBUF_C_TYPE_STRING:
        *(const char **)at.value = text;
        break;
    case PROTOBUF_C_TYPE_BYTES:
        *(ProtobufCBinaryData *)at.value = (ProtobufCBinaryData){strlen(text), (uint8_t *)text};
        break;
    default:
        fill_message(message_in(at), text, array_type, what);
    }
}

static _Noreturn void fail_as_refused(const Spiked__V1__Error *error) {
    spiked_status status = (spiked_status)error->code;
    spiked_server_info info;
    if (status == SPIKED_UNSUPPORTED && spiked_describe_server(server(), &info) == SPIKED_OK)
        fail(status, "%s", explain_unsupported(error->message, info.version).text);
    fail(status, "%s", error->message);
}

const void *send_request(const Spiked__V1__Request *request) {
    static Spiked__V1__Response *response;
    uint8_t *encoded = malloc(spiked__v1__request__get_packed_size(request) + 1);
    if (!encoded)
        fail(SPIKED_NO_MEMORY, "out of memory");
    spiked_array reply;
    check(spiked_call(server(), spiked_u8(encoded, spiked__v1__request__pack(request, encoded)), &reply));
    free(encoded);
    spiked__v1__response__free_unpacked(response, NULL);
    response = spiked__v1__response__unpack(NULL, reply.count, reply.data);
    if (!response || !response->result_case)
        fail(SPIKED_PROTOCOL, "the server's reply makes no sense");
    if (response->result_case == SPIKED__V1__RESPONSE__RESULT_ERROR)
        fail_as_refused(response->error);
    return response->done; /* the members of a oneof share one pointer */
}

const void *ask(const char *call, const char *ref) {
    Spiked__V1__Ref argument = SPIKED__V1__REF__INIT; /* with nothing set, it is encoded like Empty */
    if (ref)
        fill_ref(&argument, parse_ref(ref));
    Spiked__V1__Request request = SPIKED__V1__REQUEST__INIT;
    request.call_case = field_named(request.base.descriptor, call)->id;
    request.describe_graph = &argument;
    return send_request(&request);
}
