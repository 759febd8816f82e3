#include "kernels/core/error.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

sk_status sk_fail(sk_error *error, sk_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    return error->status = status;
}

sk_status sk_fail_host_memory(sk_error *error, const char *what) {
    return sk_fail(error, SK_NO_MEMORY, "no host memory left for %s", what);
}

size_t sk_type_size(sk_type type) {
    static const size_t sizes[] = {
        [SK_U8] = 1, [SK_U32] = 4, [SK_F16] = 2, [SK_BF16] = 2, [SK_F32] = 4, [SK_F64] = 8};
    return sizes[type];
}

static double value_at(sk_type type, const void *values, size_t index) {
    switch (type) {
    case SK_U8:
        return ((const uint8_t *)values)[index];
    case SK_U32:
        return ((const uint32_t *)values)[index];
    case SK_F32:
        return ((const float *)values)[index];
    default:
        return ((const double *)values)[index];
    }
}

/* With no branch, so that it is vectorised: a closed loop's values are checked on every round trip.
 * Magnitudes are ordered as their bits are, with infinity and NaN above all others. */
static bool all_within(const double *values, size_t count, double limit) {
    uint64_t limit_bits, margins = 0;
    memcpy(&limit_bits, &limit, sizeof limit);
    for (size_t i = 0; i < count; i++) {
        uint64_t bits;
        memcpy(&bits, &values[i], sizeof bits);
        margins |= limit_bits - (bits & INT64_MAX);
    }
    return margins <= INT64_MAX;
}

sk_status sk_check_values(const char *what, sk_type type, const void *values, size_t count, double limit,
                          sk_error *error) {
    if (type == SK_F64 && all_within(values, count, limit))
        return SK_OK;
    for (size_t i = 0; i < count; i++) {
        double value = value_at(type, values, i);
        if (fabs(value) <= limit)
            continue;
        if (!isfinite(value))
            return sk_fail(error, SK_INVALID, "%s[%zu] is %g, which is not finite", what, i, value);
        return sk_fail(error, SK_INVALID, "%s[%zu] is %g, which could overflow: the limit is %g", what, i,
                       value, limit);
    }
    return SK_OK;
}

sk_status sk_check_indices(const char *what, const uint32_t *indices, size_t count, uint32_t bound,
                           sk_error *error) {
    unsigned outside = 0;
    for (size_t i = 0; i < count; i++)
        outside |= indices[i] >= bound;
    for (size_t i = 0; outside && i < count; i++)
        if (indices[i] >= bound)
            return sk_fail(error, SK_INVALID, "%s index %u is out of range: the graph has %u %ss", what,
                           indices[i], bound, what);
    return SK_OK;
}

sk_status sk_check_params(const sk_param_info *infos, const double *values, size_t count, sk_error *error) {
    for (size_t i = 0; i < count; i++) {
        if (!isfinite(values[i]))
            return sk_fail(error, SK_INVALID, "%s is %g, which is not finite", infos[i].name, values[i]);
        if (values[i] < infos[i].min || values[i] > infos[i].max)
            return sk_fail(error, SK_INVALID, "%s is %.10g, outside its range of %.10g to %.10g%s",
                           infos[i].name, values[i], infos[i].min, infos[i].max,
                           fabs(values[i]) > SK_MAX_MAGNITUDE ? ", and could overflow" : "");
    }
    return SK_OK;
}
