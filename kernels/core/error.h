/* Reporting failure, and the checks that many calls share. */
#ifndef SPIKED_KERNELS_CORE_ERROR_H
#define SPIKED_KERNELS_CORE_ERROR_H

#include "kernels/engine.h"
#include "kernels/model/portable.h"

SK_BEGIN_C

#define SK_TRY(call)              \
    do {                          \
        sk_status tried = (call); \
        if (tried != SK_OK)       \
            return tried;         \
    } while (0)

/* Both return the status they record. */
__attribute__((format(printf, 3, 4))) sk_status sk_fail(sk_error *error, sk_status status, const char *format,
                                                        ...);
sk_status sk_fail_host_memory(sk_error *error, const char *what);

/* Every value is finite and within `limit` of zero. Not for the 16-bit types. */
sk_status sk_check_values(const char *what, sk_type type, const void *values, size_t count, double limit,
                          sk_error *error);

/* Every index is under `bound`. `what` is the singular of the things indexed. */
sk_status sk_check_indices(const char *what, const uint32_t *indices, size_t count, uint32_t bound,
                           sk_error *error);

sk_status sk_check_params(const sk_param_info *infos, const double *values, size_t count, sk_error *error);

SK_END_C

#endif
