/* Reporting failure. */
#ifndef SPIKED_KERNELS_BASE_ERROR_H
#define SPIKED_KERNELS_BASE_ERROR_H

#include "kernels/base/limits.h"
#include "kernels/math/portable.h"

SK_BEGIN_C

typedef enum {
    SK_OK,
    SK_INVALID,
    SK_LIMIT,
    SK_NO_MEMORY,
    SK_QUOTA,
    SK_CANCELLED,
    SK_NOT_FINITE, /* a slice has stopped early. Its result holds for the steps that it ran */
    SK_NO_DEVICE,
    SK_DEVICE_UNUSABLE,
    SK_DEVICE_FAILED, /* nothing on that device can be trusted again; the process must restart */
} sk_status;

typedef struct {
    sk_status status;
    char message[256];
} sk_error;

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

/* Begins as zeros. Another thread sets it, and the call that was given it soon fails with SK_CANCELLED. */
typedef struct {
    uint32_t is_set;
} sk_cancel;

static inline void sk_cancel_set(sk_cancel *cancel) {
    __atomic_store_n(&cancel->is_set, true, __ATOMIC_RELAXED);
}

static inline sk_status sk_check_cancel(const sk_cancel *cancel, sk_error *error) {
    bool is_set = cancel && __atomic_load_n(&cancel->is_set, __ATOMIC_RELAXED);
    return is_set ? sk_fail(error, SK_CANCELLED, "it was cancelled") : SK_OK;
}

SK_END_C

#endif
