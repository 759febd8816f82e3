/* Arrays of numbers, parameters, and the checks that many calls share. */
#ifndef SPIKED_KERNELS_BASE_VALUES_H
#define SPIKED_KERNELS_BASE_VALUES_H

#include <float.h>
#include <string.h>

#include "kernels/base/error.h"

SK_BEGIN_C

typedef enum { SK_U8, SK_U32, SK_F16, SK_BF16, SK_F32, SK_F64, SK_I32, SK_I64 } sk_type;

size_t sk_type_size(sk_type type);

/* The fallback of a parameter whose absence has a meaning. Leave such a value out of messages and files. */
#define SK_ABSENT (-DBL_MAX)

typedef struct {
    const char *name;
    double fallback, min, max;
} sk_param_info;

/* Not for the 16-bit types. The values need not be aligned. */
static inline double sk_value_at(sk_type type, const void *values, size_t index) {
    const uint8_t *bytes = (const uint8_t *)values;
    union {
        uint32_t u32;
        float f32;
        double f64;
        int32_t i32;
        int64_t i64;
    } value;
    if (type == SK_U8)
        return bytes[index];
    if (type == SK_F64)
        return *(double *)memcpy(&value.f64, bytes + index * sizeof value.f64, sizeof value.f64);
    if (type == SK_F32)
        return *(float *)memcpy(&value.f32, bytes + index * sizeof value.f32, sizeof value.f32);
    if (type == SK_I32)
        return *(int32_t *)memcpy(&value.i32, bytes + index * sizeof value.i32, sizeof value.i32);
    if (type == SK_I64)
        return (double)*(int64_t *)memcpy(&value.i64, bytes + index * sizeof value.i64, sizeof value.i64);
    return *(uint32_t *)memcpy(&value.u32, bytes + index * sizeof value.u32, sizeof value.u32);
}

/* A copy from malloc. It is never NULL for lack of bytes, so NULL means no memory. */
void *sk_duplicate(const void *from, size_t bytes);

/* From SK_F32 or SK_F64, which is copied bit for bit. */
void sk_widen(sk_type type, const void *values, size_t count, double *wide);

/* Every value is finite and within `limit` of zero. A refusal counts places from `offset`. */
sk_status sk_check_range(const char *what, sk_type type, const void *values, size_t offset, size_t count,
                         double limit, sk_error *error);

static inline sk_status sk_check_values(const char *what, sk_type type, const void *values, size_t count,
                                        double limit, sk_error *error) {
    return sk_check_range(what, type, values, 0, count, limit, error);
}

/* Every index is under `bound`. `what` is the singular of the things indexed. */
sk_status sk_check_indices(const char *what, const uint32_t *indices, size_t count, uint32_t bound,
                           sk_error *error);

sk_status sk_check_params(const sk_param_info *infos, const double *values, size_t count, sk_error *error);

SK_END_C

#endif
