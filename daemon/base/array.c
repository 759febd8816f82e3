#include "daemon/base/array.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "arrays are used as they come off the wire");

static const struct {
    const char *name;
    size_t size;
} types_known[] = {
    [PB_TYPE(UNSPECIFIED)] = {"untyped", 1},
    [PB_TYPE(U8)] = {"U8", 1},
    [PB_TYPE(I16)] = {"I16", 2},
    [PB_TYPE(U32)] = {"U32", 4},
    [PB_TYPE(U64)] = {"U64", 8},
    [PB_TYPE(F16)] = {"F16", 2},
    [PB_TYPE(BF16)] = {"BF16", 2},
    [PB_TYPE(F32)] = {"F32", 4},
    [PB_TYPE(F64)] = {"F64", 8},
};

size_t type_size(PB(DataType) type) {
    return types_known[type].size;
}

PB(DataType) type_from_engine(sk_type type) {
    static const PB(DataType) types[] = {
        [SK_U8] = PB_TYPE(U8),     [SK_U32] = PB_TYPE(U32), [SK_F16] = PB_TYPE(F16),
        [SK_BF16] = PB_TYPE(BF16), [SK_F32] = PB_TYPE(F32), [SK_F64] = PB_TYPE(F64),
    };
    return types[type];
}

size_t array_count(const PB(Array) *array) {
    return array ? array->data.len / type_size(array->type) : 0;
}

const void *array_data(const PB(Array) *array) {
    return array && array->data.len ? array->data.data : NULL;
}

bool array_check(const PB(Array) *array, unsigned types, const char *what, struct fault *why) {
    if (!array_data(array))
        return true;
    const char *given = types_known[array->type].name;
    if (!(types & 1U << array->type)) {
        char wanted[80] = "";
        for (size_t type = 0, used = 0; type < sizeof types_known / sizeof *types_known; type++)
            if (types & 1U << type)
                used += snprintf(wanted + used, sizeof wanted - used, "%s%s", used ? " or " : "",
                                 types_known[type].name);
        return fail(why, FAULT(INVALID), "the type of %s must be %s, not %s", what, wanted, given);
    }
    if (array->data.len % type_size(array->type))
        return fail(why, FAULT(INVALID), "the %zu bytes of %s are not a whole number of %s values",
                    array->data.len, what, given);
    return true;
}

bool array_indices(struct arena *arena, const PB(Array) *array, uint64_t limit, const char *what,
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
            return fail(why, FAULT(INVALID), "index %" PRIu64 " in %s is out of range: there are %" PRIu64,
                        index, what, limit);
        if (narrowed)
            narrowed[i] = (uint32_t)index;
    }
    *indices = (struct indices){narrowed ? narrowed : narrow, count};
    return true;
}

void widen(const float *restrict values, size_t count, double *restrict wide) {
    for (size_t i = 0; i < count; i++)
        wide[i] = values[i];
}

bool array_doubles(struct arena *arena, const PB(Array) *array, const char *what, const double **values,
                   size_t *count, struct fault *why) {
    if (!array_check(array, TYPE_BIT(F32) | TYPE_BIT(F64), what, why))
        return false;
    *count = array_count(array);
    *values = array_data(array);
    if (*count && array->type == PB_TYPE(F32)) {
        double *wide = arena_array(arena, *count, sizeof *wide, why);
        if (!wide)
            return false;
        widen(array_data(array), *count, wide);
        *values = wide;
    }
    return true;
}

PB(Array) *array_wrap(struct arena *arena, PB(DataType) type, const void *values, size_t count) {
    PB(Array) *array = PB_NEW(arena, array);
    array->type = type;
    array->data = (ProtobufCBinaryData){count * type_size(type), (uint8_t *)values};
    return array;
}

PB(Array) *array_copy(struct arena *arena, PB(DataType) type, const void *values, size_t count,
                      struct fault *why) {
    void *copy = arena_copy(arena, values, count, type_size(type), why);
    return copy ? array_wrap(arena, type, copy, count) : NULL;
}
