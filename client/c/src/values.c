/* Arrays, lists of neurons and references. None owns what it points to. */
#include "convert.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "arrays travel as they lie in memory");

spiked_array spiked_u8(const uint8_t *data, size_t count) {
    return (spiked_array){SPIKED_U8, data, count};
}

spiked_array spiked_u32(const uint32_t *data, size_t count) {
    return (spiked_array){SPIKED_U32, data, count};
}

spiked_array spiked_u64(const uint64_t *data, size_t count) {
    return (spiked_array){SPIKED_U64, data, count};
}

spiked_array spiked_i32(const int32_t *data, size_t count) {
    return (spiked_array){SPIKED_I32, data, count};
}

spiked_array spiked_i64(const int64_t *data, size_t count) {
    return (spiked_array){SPIKED_I64, data, count};
}

spiked_array spiked_f32(const float *data, size_t count) {
    return (spiked_array){SPIKED_F32, data, count};
}

spiked_array spiked_f64(const double *data, size_t count) {
    return (spiked_array){SPIKED_F64, data, count};
}

spiked_neurons spiked_indices(const uint32_t *indices, size_t count) {
    return (spiked_neurons){SPIKED_BY_INDEX, indices, count};
}

spiked_neurons spiked_ids(const uint64_t *ids, size_t count) {
    return (spiked_neurons){SPIKED_BY_ID, ids, count};
}

spiked_neurons spiked_group(const char *name) {
    return (spiked_neurons){SPIKED_BY_GROUP, name, 0};
}

spiked_neurons spiked_all(void) {
    return (spiked_neurons){SPIKED_ALL_NEURONS, NULL, 0};
}

spiked_ref spiked_named(const char *name) {
    return (spiked_ref){.name = name};
}

void require(spiked_client *client, const void *pointer, size_t count, const char *what) {
    if (!pointer && count)
        FAIL(client, SPIKED_INVALID, "%s is NULL", what);
}

void refuse_unused(spiked_client *client, bool given, const char *field, const char *why) {
    if (given)
        FAIL(client, SPIKED_INVALID, "`%s` has no effect %s", field, why);
}

size_t type_bytes(spiked_client *client, spiked_type type) {
    static const uint8_t bytes[] = {
        [SPIKED_U8] = 1,   [SPIKED_I16] = 2, [SPIKED_U32] = 4, [SPIKED_U64] = 8, [SPIKED_F16] = 2,
        [SPIKED_BF16] = 2, [SPIKED_F32] = 4, [SPIKED_F64] = 8, [SPIKED_I32] = 4, [SPIKED_I64] = 8};
    if ((size_t)type >= sizeof bytes || !bytes[type])
        FAIL(client, SPIKED_INVALID, "an array has the unknown type %d", type);
    return bytes[type];
}

Spiked__V1__Array *encode_array(spiked_client *client, spiked_array array) {
    if (!array_given(array))
        return NULL;
    require(client, array.data, array.count, "an array's data");
    if (array.count > UINT32_MAX)
        FAIL(client, SPIKED_LIMIT, "an array of %zu elements does not fit in a request", array.count);
    Spiked__V1__Array *message = NEW(client, array);
    message->type = (Spiked__V1__DataType)array.type;
    message->data =
        (ProtobufCBinaryData){array.count * type_bytes(client, array.type), (uint8_t *)array.data};
    return message;
}

char **encode_texts(spiked_client *client, const char *const *texts, size_t count, const char *what) {
    require(client, texts, count, what);
    for (size_t i = 0; i < count; i++)
        if (!texts[i])
            FAIL(client, SPIKED_INVALID, "%s[%zu] is NULL", what, i);
    return (char **)texts;
}

Spiked__V1__Ref *encode_ref(spiked_client *client, spiked_ref ref) {
    Spiked__V1__Ref *message = NEW(client, ref);
    message->id = ref.id;
    message->name = (char *)ref.name;
    message->owner = (char *)ref.owner;
    message->epoch = ref.epoch;
    return message;
}

Spiked__V1__Neurons *encode_neurons(spiked_client *client, const spiked_neurons *neurons) {
    if (!neurons || !neurons_given(*neurons))
        return NULL;
    Spiked__V1__Neurons *message = NEW(client, neurons);
    switch (neurons->by) {
    case SPIKED_BY_INDEX:
        message->by_case = SPIKED__V1__NEURONS__BY_INDICES;
        message->indices = encode_array(client, spiked_u32(neurons->data, neurons->count));
        return message;
    case SPIKED_BY_ID:
        message->by_case = SPIKED__V1__NEURONS__BY_IDS;
        message->ids = encode_array(client, spiked_u64(neurons->data, neurons->count));
        return message;
    case SPIKED_BY_GROUP:
        require(client, neurons->data, 1, "a group's name");
        message->by_case = SPIKED__V1__NEURONS__BY_GROUP;
        message->group = (char *)neurons->data;
        return message;
    case SPIKED_ALL_NEURONS:
        message->by_case = SPIKED__V1__NEURONS__BY_ALL;
        message->all = true;
        return message;
    default:
        FAIL(client, SPIKED_INVALID,
             "make a list of neurons with spiked_indices, spiked_ids, spiked_group or spiked_all");
    }
}

Spiked__V1__Gains *encode_gains(spiked_client *client, const spiked_gains *gains) {
    if (!gains->edges.count && !gains->values.count)
        return NULL;
    Spiked__V1__Gains *message = NEW(client, gains);
    message->edges = encode_array(client, gains->edges);
    message->values = encode_array(client, gains->values);
    return message;
}

spiked_array decode_array(spiked_client *client, const Spiked__V1__Array *array) {
    if (!array)
        return (spiked_array){0};
    spiked_type type = (spiked_type)array->type;
    return (spiked_array){type, array->data.data,
                          array->data.len ? array->data.len / type_bytes(client, type) : 0};
}

const void *decode_typed(spiked_client *client, const Spiked__V1__Array *array, spiked_type type,
                         size_t *count) {
    spiked_array decoded = decode_array(client, array);
    if (decoded.count && decoded.type != type)
        FAIL(client, SPIKED_PROTOCOL, "the server sent an array of the wrong type");
    *count = decoded.count;
    return decoded.data;
}

const void *decode_exactly(spiked_client *client, const Spiked__V1__Array *array, spiked_type type,
                           size_t count) {
    size_t found;
    const void *elements = decode_typed(client, array, type, &found);
    if (found != count)
        FAIL(client, SPIKED_PROTOCOL, "the server sent %zu elements instead of %zu", found, count);
    return elements;
}

spiked_ref decode_ref(const Spiked__V1__Ref *ref) {
    return ref ? (spiked_ref){.id = ref->id, .epoch = ref->epoch} : (spiked_ref){0};
}

spiked_grant decode_grant(spiked_client *client, const Spiked__V1__Grant *grant) {
    (void)client;
    return (spiked_grant){grant->user, (spiked_access)grant->access};
}
