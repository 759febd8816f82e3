/* Why something failed, in words and as a code. A function that takes a fault returns false or NULL once it
 * has filled it in. A zeroed fault means that all is well. */
#ifndef SPIKED_DAEMON_BASE_FAULT_H
#define SPIKED_DAEMON_BASE_FAULT_H

#include "kernels/engine.h"

/* Clients see these numbers. */
enum fault_code {
    FAULT_NONE,
    FAULT_INVALID,
    FAULT_NOT_FOUND,
    FAULT_EXISTS,
    FAULT_CONFLICT,
    FAULT_STALE_EPOCH,
    FAULT_LIMIT,
    FAULT_NO_MEMORY,
    FAULT_QUOTA,
    FAULT_UNAUTHENTICATED,
    FAULT_DENIED,
    FAULT_UNSUPPORTED,
    FAULT_LATE,
    FAULT_STORAGE,
    FAULT_UNAVAILABLE,
    FAULT_INTERNAL,
};

struct fault {
    enum fault_code code;
    sk_status engine; /* SK_OK unless the engine reported it */
    char message[768];
};

static inline bool failed(const struct fault *why) {
    return why->code != FAULT_NONE;
}

static inline void fault_clear(struct fault *why) {
    why->code = FAULT_NONE;
    why->engine = SK_OK;
}

/* These two are always false. The second puts "<context>: " before the message. */
__attribute__((format(printf, 3, 4))) bool fail(struct fault *why, enum fault_code code, const char *format,
                                                ...);
__attribute__((format(printf, 2, 3))) bool fail_within(struct fault *why, const char *format, ...);

bool engine_ok(sk_status status, const sk_error *error, struct fault *why);

/* Charges an account, or says what was needed, used and allowed. */
bool charge(sk_account *account, uint64_t bytes, struct fault *why);
bool charge_anyway(sk_account *account, uint64_t bytes); /* whatever its limit; always true */

#endif
