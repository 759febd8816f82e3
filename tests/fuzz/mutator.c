/* Changing a message's bytes at random mostly breaks its lengths. So most mutations parse one piece of the
 * input, change one of its fields, and pack it again. What they make lives in one arena. */
#include "tests/fuzz/harness.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PIECES = 64 };

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

static unsigned chance;
static struct arena *arena;

static size_t below(size_t limit) {
    return (size_t)rand_r(&chance) % limit;
}

#define ONE_OF(array) (array)[below(sizeof(array) / sizeof *(array))]

static uint64_t odd_number(uint64_t present) {
    uint64_t power = UINT64_C(1) << below(64);
    const uint64_t choices[] = {0,           1,     below(8),  below(64), present + 1,
                                present - 1, power, power - 1, UINT64_MAX};
    return ONE_OF(choices);
}

static double odd_double(void) {
    static const double choices[] = {0, -0.0, 0.1, 1, -1, 3, 1e3, 1e12, -1e12, 1e-300, 1e300, NAN, INFINITY};
    return ONE_OF(choices);
}

static void mutate_bytes(ProtobufCBinaryData *bytes) {
    /* Arrays are refused unless they hold whole elements, so the size mostly stays or moves by one element.
     */
    const size_t sizes[] = {bytes->len,     bytes->len,     bytes->len,
                            bytes->len + 4, bytes->len + 8, bytes->len / 2};
    size_t size = ONE_OF(sizes);
    uint8_t *data = arena_record(arena, size + 1);
    if (bytes->len)
        memcpy(data, bytes->data, size < bytes->len ? size : bytes->len);
    if (size && size == bytes->len)
        LLVMFuzzerMutate(data, size, size);
    *bytes = (ProtobufCBinaryData){size, data};
}

static void mutate_message(ProtobufCMessage *message);

static void mutate_value(const ProtobufCFieldDescriptor *field, void *value) {
    static char *const names[] = {"",    "g",        "n",          "j",         "f",     "i",     "d", "e",
                                  "p",   "v",        "o",          "l",         "a",     "*",     "u", "bob",
                                  "ada", "membrane", "refractory", "in_flight", "gains", "traces"};
    const ProtobufCEnumDescriptor *choices = field->descriptor;
    switch (field->type) {
    case PROTOBUF_C_TYPE_MESSAGE:
        if (*(void **)value && below(16) == 0 && field->label != PROTOBUF_C_LABEL_REPEATED)
            *(void **)value = NULL;
        else
            mutate_message(*(void **)value ? *(void **)value
                                           : (*(void **)value = message_new(arena, field->descriptor)));
        break;
    case PROTOBUF_C_TYPE_STRING:
        *(char **)value = ONE_OF(names);
        break;
    case PROTOBUF_C_TYPE_BYTES:
        mutate_bytes(value);
        break;
    case PROTOBUF_C_TYPE_DOUBLE:
        *(double *)value = odd_double();
        break;
    case PROTOBUF_C_TYPE_ENUM:
        *(int *)value = choices->values[below(choices->n_values)].value;
        break;
    case PROTOBUF_C_TYPE_BOOL:
        *(protobuf_c_boolean *)value = !*(protobuf_c_boolean *)value;
        break;
    case PROTOBUF_C_TYPE_UINT32:
        *(uint32_t *)value = (uint32_t)odd_number(*(uint32_t *)value);
        break;
    default:
        *(uint64_t *)value = odd_number(*(uint64_t *)value);
    }
}

/* Every repeated field of the protocol holds pointers or 64-bit numbers. */
static void mutate_list(const ProtobufCFieldDescriptor *field, uint64_t **items, size_t *count) {
    size_t place = *count ? below(*count) : 0, move = *count ? below(6) : 0;
    if (move == 2) {
        (*items)[place] = (*items)[--*count];
        return;
    }
    if (move < 2) {
        uint64_t *longer = arena_record(arena, (*count + 1) * sizeof *longer);
        if (*count)
            memcpy(longer, *items, *count * sizeof *longer);
        longer[*count] = move ? longer[place] : 0;
        *items = longer;
        place = (*count)++;
    }
    if (move != 1)
        mutate_value(field, &(*items)[place]);
}

static bool holds_a_message(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field) {
    void **value = message_field(message, field);
    return field->type == PROTOBUF_C_TYPE_MESSAGE && value && *value;
}

static void mutate_message(ProtobufCMessage *message) {
    const ProtobufCMessageDescriptor *type = message->descriptor;
    if (!type->n_fields)
        return;
    const ProtobufCFieldDescriptor *field = &type->fields[below(type->n_fields)];
    for (size_t tries = below(3) ? 3 * type->n_fields : 0; tries && !holds_a_message(message, field); tries--)
        field = &type->fields[below(type->n_fields)];
    void *value = message_field(message, field);
    if (!value)
        value = memset(message_choose(message, field), 0,
                       field->type == PROTOBUF_C_TYPE_UINT32 ? sizeof(uint32_t) : sizeof(uint64_t));
    if (field->label == PROTOBUF_C_LABEL_REPEATED)
        mutate_list(field, value, (size_t *)((char *)message + field->quantifier_offset));
    else
        mutate_value(field, value);
}

static bool mutate_piece(struct section *pieces, size_t index) {
    size_t skipped = 0;
    const ProtobufCMessageDescriptor *type = piece_type(pieces, index, &skipped);
    const uint8_t *bytes = pieces[index].data;
    struct fault why = {0};
    ProtobufCMessage *message =
        type && pieces[index].bytes >= skipped
            ? message_unpack(arena, type, bytes + skipped, pieces[index].bytes - skipped, &why)
            : NULL;
    if (!message)
        return false;
    mutate_message(message);
    uint8_t *packed = arena_record(arena, skipped + protobuf_c_message_get_packed_size(message));
    memcpy(packed, bytes, skipped);
    pieces[index] = (struct section){packed, skipped + protobuf_c_message_pack(message, packed + skipped)};
    return true;
}

static size_t split(struct section input, struct section *pieces) {
    size_t count = 0;
    while (count < MAX_PIECES && next_piece(&input, &pieces[count]))
        count++;
    return count;
}

static size_t join(const struct section *pieces, size_t count, uint8_t *out, size_t max_size) {
    size_t size = 0;
    for (size_t i = 0; i < count && size + 2 + pieces[i].bytes <= max_size; i++) {
        uint16_t bytes = (uint16_t)pieces[i].bytes;
        memcpy(out + size, &bytes, 2);
        memcpy(out + size + 2, pieces[i].data, bytes);
        size += 2 + bytes;
    }
    return size;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
    chance = seed;
    arena = arena_new(NULL);
    struct section pieces[MAX_PIECES];
    size_t count = split((struct section){memcpy(arena_record(arena, size + 1), data, size), size}, pieces);
    if (count && below(8) && mutate_piece(pieces, below(count)))
        size = join(pieces, count, data, max_size);
    else
        size = LLVMFuzzerMutate(data, size, max_size);
    arena_release(arena);
    return size;
}

/* Puts a run of the second input's pieces somewhere among the first's. */
size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_size, const uint8_t *second,
                                 size_t second_size, uint8_t *out, size_t max_size, unsigned seed) {
    chance = seed;
    struct section ours[MAX_PIECES], theirs[MAX_PIECES];
    size_t our_count = split((struct section){first, first_size}, ours),
           their_count = split((struct section){second, second_size}, theirs);
    size_t place = below(our_count + 1), from = below(their_count + 1);
    size_t size = join(ours, place, out, max_size);
    size += join(theirs + from, below(their_count - from + 1), out + size, max_size - size);
    return size + join(ours + place, our_count - place, out + size, max_size - size);
}
