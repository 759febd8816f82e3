#include "kernels/base/values.h"

#include <math.h>
#include <stdlib.h>

size_t sk_type_size(sk_type type) {
    static const size_t sizes[] = {[SK_U8] = 1,  [SK_U32] = 4, [SK_F16] = 2, [SK_BF16] = 2,
                                   [SK_F32] = 4, [SK_F64] = 8, [SK_I32] = 4, [SK_I64] = 8};
    return sizes[type];
}

void *sk_duplicate(const void *from, size_t bytes) {
    void *copy = malloc(bytes + 1);
    return copy && bytes ? memcpy(copy, from, bytes) : copy;
}

void sk_widen(sk_type type, const void *restrict values, size_t count, double *restrict wide) {
    if (type == SK_F64 && count)
        memcpy(wide, values, count * sizeof *wide);
    for (size_t i = 0; type == SK_F32 && i < count; i++)
        wide[i] = sk_value_at(SK_F32, values, i);
}

/* With no branch, so that it is vectorised: a closed loop's values are checked on every round trip.
 * Magnitudes are ordered as their bits are, with infinity and NaN above all others. */
static inline bool all_within(sk_type type, const void *values, size_t count, double limit) {
    uint64_t limit_bits, margins = 0;
    memcpy(&limit_bits, &limit, sizeof limit);
    for (size_t i = 0; i < count; i++) {
        uint64_t bits;
        memcpy(&bits, &(double){sk_value_at(type, values, i)}, sizeof bits);
        margins |= limit_bits - (bits & INT64_MAX);
    }
    return margins <= INT64_MAX;
}

sk_status sk_check_range(const char *what, sk_type type, const void *values, size_t offset, size_t count,
                         double limit, sk_error *error) {
    if ((type == SK_F64 && all_within(SK_F64, values, count, limit)) ||
        (type == SK_F32 && all_within(SK_F32, values, count, limit)))
        return SK_OK;
    for (size_t i = 0; i < count; i++) {
        double value = sk_value_at(type, values, i);
        if (fabs(value) <= limit)
            continue;
        if (!isfinite(value))
            return sk_fail(error, SK_INVALID, "%s[%zu] is %g, which is not finite", what, offset + i, value);
        return sk_fail(error, SK_INVALID, "%s[%zu] is %g, which could overflow: the limit is %g", what,
                       offset + i, value, limit);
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
        if (values[i] == SK_ABSENT && infos[i].fallback == SK_ABSENT)
            continue;
        if (!isfinite(values[i]))
            return sk_fail(error, SK_INVALID, "%s is %g, which is not finite", infos[i].name, values[i]);
        if (values[i] < infos[i].min || values[i] > infos[i].max)
            return sk_fail(error, SK_INVALID, "%s is %.10g, outside its range of %.10g to %.10g%s",
                           infos[i].name, values[i], infos[i].min, infos[i].max,
                           fabs(values[i]) > SK_MAX_MAGNITUDE ? ", and could overflow" : "");
    }
    return SK_OK;
}
