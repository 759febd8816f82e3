/* The protocol's typed arrays. A view points into the message, or into the arena if it had to be converted.
 * A missing array is an empty one, and `what` names the array in a refusal. */
#ifndef SPIKED_DAEMON_BASE_ARRAY_H
#define SPIKED_DAEMON_BASE_ARRAY_H

#include "daemon/base/message.h"

#define TYPE_BIT(type) (1U << PB_TYPE(type))

struct indices {
    const uint32_t *at;
    size_t count;
};

size_t type_size(PB(DataType) type);
PB(DataType) type_from_engine(sk_type type);

size_t array_count(const PB(Array) *array);
const void *array_data(const PB(Array) *array); /* NULL if it is empty */

/* That it holds whole elements of one of these TYPE_BITs. */
bool array_check(const PB(Array) *array, unsigned types, const char *what, struct fault *why);

/* U32 or U64 positions, each under `limit`. */
bool array_indices(struct arena *arena, const PB(Array) *array, uint64_t limit, const char *what,
                   struct indices *indices, struct fault *why);

/* F32 or F64 values. */
bool array_doubles(struct arena *arena, const PB(Array) *array, const char *what, const double **values,
                   size_t *count, struct fault *why);
void widen(const float *restrict values, size_t count, double *restrict wide);

/* An array of values that outlive it, and one with a copy of them. */
PB(Array) *array_wrap(struct arena *arena, PB(DataType) type, const void *values, size_t count);
PB(Array) *array_copy(struct arena *arena, PB(DataType) type, const void *values, size_t count,
                      struct fault *why);

#endif
