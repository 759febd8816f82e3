#include "daemon/codec/array.h"

#include <inttypes.h>
#include <stdio.h>

#define BY(way) SPIKED__V1__NEURONS__BY_##way

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "arrays are used as they come off the wire");

static const struct {
    const char *name;
    size_t size;
} wire_types[] = {
    [PB_TYPE(UNSPECIFIED)] = {"untyped", 1},
    [PB_TYPE(U8)] = {"U8", 1},
    [PB_TYPE(I16)] = {"I16", 2},
    [PB_TYPE(U32)] = {"U32", 4},
    [PB_TYPE(U64)] = {"U64", 8},
    [PB_TYPE(F16)] = {"F16", 2},
    [PB_TYPE(BF16)] = {"BF16", 2},
    [PB_TYPE(F32)] = {"F32", 4},
    [PB_TYPE(F64)] = {"F64", 8},
    [PB_TYPE(I32)] = {"I32", 4},
    [PB_TYPE(I64)] = {"I64", 8},
};

static const PB(DataType) engine_types[] = {
    [SK_U8] = PB_TYPE(U8),   [SK_U32] = PB_TYPE(U32), [SK_F16] = PB_TYPE(F16), [SK_BF16] = PB_TYPE(BF16),
    [SK_F32] = PB_TYPE(F32), [SK_F64] = PB_TYPE(F64), [SK_I32] = PB_TYPE(I32), [SK_I64] = PB_TYPE(I64),
};

PB(DataType) type_encode(sk_type type) {
    return engine_types[type];
}

size_t array_count(const PB(Array) *array) {
    return array ? array->data.len / wire_types[array->type].size : 0;
}

const void *array_data(const PB(Array) *array) {
    return array && array->data.len ? array->data.data : NULL;
}

bool array_check(const PB(Array) *array, unsigned types, const char *what, struct fault *why) {
    if (!array_data(array))
        return true;
    const char *given = wire_types[array->type].name;
    if (!(types & 1U << array->type)) {
        char wanted[100] = "";
        for (size_t type = 0, used = 0; type < SK_COUNT_OF(wire_types); type++)
            if (types & 1U << type)
                used += snprintf(wanted + used, sizeof wanted - used, "%s%s", used ? " or " : "",
                                 wire_types[type].name);
        return fail(why, FAULT_INVALID, "the type of %.255s must be %s, not %s", what, wanted, given);
    }
    return array->data.len % wire_types[array->type].size == 0 ||
           fail(why, FAULT_INVALID, "the %zu bytes of %.255s are not a whole number of %s values",
                array->data.len, what, given);
}

bool values_decode(const PB(Array) *array, unsigned types, const char *what, struct values *values,
                   struct fault *why) {
    *values = (struct values){array_data(array), array_count(array), SK_F64};
    unsigned known = 0;
    for (sk_type type = 0; type < SK_COUNT_OF(engine_types); type++) {
        known |= 1U << engine_types[type];
        if (values->data && engine_types[type] == array->type)
            values->type = type;
    }
    return array_check(array, types ? types : known, what, why);
}

bool indices_decode(struct arena *arena, const PB(Array) *array, uint64_t limit, const char *what,
                    struct indices *indices, struct fault *why) {
    if (!array_check(array, TYPE_BIT(U32) | TYPE_BIT(U64), what, why))
        return false;
    size_t count = array_count(array);
    const uint32_t *narrow = array_data(array);
    const uint64_t *wide = array_data(array);
    uint32_t *narrowed = NULL;
    if (count && array->type == PB_TYPE(U64) &&
        !(narrowed = arena_array(arena, count, sizeof *narrowed, why)))
        return false;
    for (size_t i = 0; i < count; i++) {
        uint64_t index = narrowed ? wide[i] : narrow[i];
        if (index >= limit)
            return fail(why, FAULT_INVALID, "index %" PRIu64 " in %s is out of range: there are %" PRIu64,
                        index, what, limit);
        if (narrowed)
            narrowed[i] = (uint32_t)index;
    }
    *indices = (struct indices){narrowed ? narrowed : narrow, count};
    return true;
}

PB(Array) *array_wrap(struct arena *arena, PB(DataType) type, const void *values, size_t count) {
    PB(Array) *array = PB_NEW(arena, array);
    array->type = type;
    array->data = (ProtobufCBinaryData){count * wire_types[type].size, (uint8_t *)values};
    return array;
}

PB(Array) *values_encode(struct arena *arena, struct values values) {
    return array_wrap(arena, type_encode(values.type), values.data, values.count);
}

PB(Array) *indices_encode(struct arena *arena, struct indices indices) {
    return array_wrap(arena, PB_TYPE(U32), indices.at, indices.count);
}

PB(Array) *array_copy(struct arena *arena, PB(DataType) type, const void *values, size_t count,
                      struct fault *why) {
    void *copy = arena_copy(arena, values, count, wire_types[type].size, why);
    return copy ? array_wrap(arena, type, copy, count) : NULL;
}

PB(Array) *rope_encode(struct arena *arena, const struct rope *rope, PB(DataType) type, struct rope **ropes,
                       struct fault *why) {
    size_t bytes = rope->low_halves ? rope->bytes / 2 : rope->bytes, count = bytes / wire_types[type].size;
    if (rope->first == rope->last && !rope->low_halves)
        return array_wrap(arena, type, rope->first ? rope->first->bytes : NULL, count);
    if (ropes) {
        struct rope *listed = arena_record(arena, sizeof *listed);
        *listed = *rope;
        listed->next = *ropes;
        *ropes = listed;
        return array_wrap(arena, type, listed, count);
    }
    uint8_t *joined = arena_array(arena, bytes, 1, why);
    if (!joined)
        return NULL;
    rope_join(rope, joined);
    return array_wrap(arena, type, joined, count);
}

/* ---- Neurons ---- */

bool neurons_given(const PB(Neurons) *neurons) {
    return neurons && neurons->by_case;
}

bool neurons_are_all(const PB(Neurons) *neurons) {
    return neurons && neurons->by_case == BY(ALL) && neurons->all;
}

bool neurons_decode(struct arena *arena, const struct graph *graph, const PB(Neurons) *neurons,
                    struct indices *indices, struct fault *why) {
    *indices =
        neurons_are_all(neurons) ? (struct indices){graph->all, graph->wiring.neurons} : (struct indices){0};
    const struct group *group;
    switch (neurons ? neurons->by_case : BY(_NOT_SET)) {
    case BY(INDICES):
        return indices_decode(arena, neurons->indices, graph->wiring.neurons, "the neurons", indices, why);
    case BY(IDS):
        return array_check(neurons->ids, TYPE_BIT(U64), "neuron ids", why) &&
               graph_find_ids(arena, graph, array_data(neurons->ids), array_count(neurons->ids), indices,
                              why);
    case BY(GROUP):
        if ((group = graph_group(graph, neurons->group, why)))
            *indices = group->neurons;
        return group != NULL;
    default:
        return true;
    }
}

size_t neurons_count(const struct graph *graph, const PB(Neurons) *neurons) {
    struct fault ignored;
    const struct group *group;
    switch (neurons ? neurons->by_case : BY(_NOT_SET)) {
    case BY(INDICES):
        return array_count(neurons->indices);
    case BY(IDS):
        return array_count(neurons->ids);
    case BY(GROUP):
        return (group = graph_group(graph, neurons->group, &ignored)) ? group->neurons.count : 0;
    default:
        return neurons_are_all(neurons) ? graph->wiring.neurons : 0;
    }
}

PB(Neurons) *neurons_encode(struct arena *arena, const struct graph *graph, struct indices indices) {
    PB(Neurons) *neurons = PB_NEW(arena, neurons);
    neurons->by_case = indices.at == graph->all ? BY(ALL) : BY(INDICES);
    if (indices.at == graph->all)
        neurons->all = true;
    else
        neurons->indices = indices_encode(arena, indices);
    return neurons;
}

bool pathway_decode(struct arena *arena, const struct graph *graph, const PB(Neurons) *sources,
                    const PB(Neurons) *targets, sk_pathway *pathway, struct fault *why) {
    struct indices from, to;
    if (!sources || !targets)
        return fail(why, FAULT_INVALID, "a pathway needs both sources and targets");
    if (!neurons_decode(arena, graph, sources, &from, why) ||
        !neurons_decode(arena, graph, targets, &to, why))
        return false;
    *pathway = (sk_pathway){
        .sources = from.at, .source_count = from.count, .targets = to.at, .target_count = to.count};
    return true;
}
