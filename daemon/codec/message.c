#include "daemon/codec/message.h"

#include "daemon/base/limits.h"
#include "daemon/base/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

void *message_new(struct arena *arena, const ProtobufCMessageDescriptor *type) {
    void *message = arena_record(arena, type->sizeof_message);
    protobuf_c_message_init(type, message);
    return message;
}

void *message_field(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field) {
    char *base = (char *)message;
    if ((field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) &&
        *(uint32_t *)(base + field->quantifier_offset) != field->id)
        return NULL;
    return base + field->offset;
}

void *message_choose(ProtobufCMessage *message, const ProtobufCFieldDescriptor *field) {
    *(uint32_t *)((char *)message + field->quantifier_offset) = field->id;
    return (char *)message + field->offset;
}

/* Each allocation follows its size, which is the only way to tell that a string holds a NUL. */
struct sized {
    size_t size;
    max_align_t bytes[];
};

struct parser {
    struct arena *arena;
    size_t room;
    struct fault *why;
};

static void *parser_allocate(void *context, size_t size) {
    struct parser *parser = context;
    size_t whole = sizeof(struct sized) + size;
    if (whole > parser->room) {
        fail(parser->why, FAULT_LIMIT, "the message has too many parts for its size");
        return NULL;
    }
    parser->room -= whole;
    struct sized *block = arena_array(parser->arena, whole, 1, parser->why);
    if (!block)
        return NULL;
    block->size = size;
    return block->bytes;
}

static void parser_free(void *context, void *memory) {
    (void)context, (void)memory;
}

static void *parse(struct parser parser, const ProtobufCMessageDescriptor *type, const void *bytes,
                   size_t size) {
    ProtobufCAllocator allocator = {parser_allocate, parser_free, &parser};
    void *message = protobuf_c_message_unpack(type, &allocator, size, bytes);
    if (!message && !failed(parser.why))
        fail(parser.why, FAULT_INVALID, "the bytes are not a %s message", type->name);
    return message;
}

static bool check_message(const ProtobufCMessage *message, struct fault *why);

static bool check_text(const char *text, const ProtobufCFieldDescriptor *field, struct fault *why) {
    if (!text || text == field->default_value)
        return true;
    size_t length = ((const struct sized *)(text - offsetof(struct sized, bytes)))->size - 1;
    if (strlen(text) != length)
        return fail(why, FAULT_INVALID, "the field '%s' holds a NUL character", field->name);
    return is_utf8(text, length) ||
           fail(why, FAULT_INVALID, "the field '%s' is not valid UTF-8", field->name);
}

static bool check_values(const ProtobufCFieldDescriptor *field, const void *values, size_t count,
                         struct fault *why) {
    for (size_t i = 0; i < count; i++) {
        if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
            const ProtobufCMessage *part = ((ProtobufCMessage *const *)values)[i];
            if (part && !check_message(part, why))
                return false;
        } else if (field->type == PROTOBUF_C_TYPE_STRING) {
            if (!check_text(((char *const *)values)[i], field, why))
                return false;
        } else if (field->type == PROTOBUF_C_TYPE_ENUM) {
            int value = ((const int *)values)[i];
            if (!protobuf_c_enum_descriptor_get_value(field->descriptor, value))
                return fail(why, FAULT_UNSUPPORTED, "this server does not know %d as a value of '%s'", value,
                            field->name);
        }
    }
    return true;
}

/* No message of the protocol contains itself, so the recursion is shallow. */
static bool check_message(const ProtobufCMessage *message, struct fault *why) {
    const ProtobufCMessageDescriptor *type = message->descriptor;
    if (message->n_unknown_fields)
        return fail(why, FAULT_UNSUPPORTED, "this server does not know field %u of %s",
                    message->unknown_fields[0].tag, type->short_name);
    for (unsigned i = 0; i < type->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &type->fields[i];
        const void *values = message_field(message, field);
        if (!values)
            continue;
        size_t count = 1;
        if (field->label == PROTOBUF_C_LABEL_REPEATED) {
            count = *(const size_t *)((const char *)message + field->quantifier_offset);
            values = *(void *const *)values;
        }
        if (!check_values(field, values, count, why))
            return false;
    }
    return true;
}

static void *parse_checked(struct parser parser, const ProtobufCMessageDescriptor *type, const void *bytes,
                           size_t size) {
    void *message = parse(parser, type, bytes, size);
    return message && check_message(message, parser.why) ? message : NULL;
}

void *request_unpack(struct arena *arena, const void *bytes, size_t size, struct fault *why) {
    size_t room = 64 * KIB + 2 * size + MIN(40 * size, 512 * MIB);
    return parse_checked((struct parser){arena, room, why}, PB_DESCRIPTOR(request), bytes, size);
}

void *message_unpack(struct arena *arena, const ProtobufCMessageDescriptor *type, const void *bytes,
                     size_t size, struct fault *why) {
    return parse_checked((struct parser){arena, SIZE_MAX, why}, type, bytes, size);
}

void *message_copy(struct arena *arena, const ProtobufCMessage *message, struct fault *why) {
    size_t size = protobuf_c_message_get_packed_size(message);
    uint8_t *bytes = new_array(size, 1, why);
    if (!bytes)
        return NULL;
    protobuf_c_message_pack(message, bytes);
    void *copy = parse((struct parser){arena, SIZE_MAX, why}, message->descriptor, bytes, size);
    free(bytes);
    return copy;
}

_Static_assert((int)FAULT_INTERNAL == PB_ENUM(ERROR_CODE__ERROR_CODE_INTERNAL),
               "faults have the protocol's codes");

PB(Error) *error_encode(struct arena *arena, const struct fault *why) {
    PB(Error) *error = PB_NEW(arena, error);
    error->code = (PB(ErrorCode))why->code;
    error->message = arena_text(arena, why->message);
    /* A long message may have been cut in the middle of a character. */
    for (size_t length = strlen(error->message); length && !is_utf8(error->message, length);)
        error->message[--length] = '\0';
    return error;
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
    packer->end = rope ? rope_join(rope, packer->end) : mempcpy(packer->end, bytes, size);
}

void message_pack(const ProtobufCMessage *message, const struct rope *ropes, uint8_t *bytes, size_t size) {
    struct packer packer = {{append}, ropes, bytes};
    if (ropes || size > KIB)
        protobuf_c_message_pack_to_buffer(message, &packer.buffer);
    else
        protobuf_c_message_pack(message, bytes); /* quicker, but it moves the bytes of each nested message */
}
