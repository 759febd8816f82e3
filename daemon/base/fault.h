/* Why something failed, in the protocol's terms. A function that takes a fault returns false or NULL once it
 * has filled it in. A zeroed fault means that all is well. */
#ifndef SPIKED_DAEMON_BASE_FAULT_H
#define SPIKED_DAEMON_BASE_FAULT_H

#include "daemon/base/proto.h"
#include "kernels/engine.h"

#define FAULT(code) SPIKED__V1__ERROR_CODE__ERROR_CODE_##code

struct fault {
    PB(ErrorCode) code;
    sk_status engine; /* SK_OK unless the engine reported it */
    char message[768];
};

static inline bool failed(const struct fault *why) {
    return why->code != FAULT(UNSPECIFIED);
}

static inline void fault_clear(struct fault *why) {
    why->code = FAULT(UNSPECIFIED);
    why->engine = SK_OK;
}

/* These two are always false. The second puts "<context>: " before the message. */
__attribute__((format(printf, 3, 4))) bool fail(struct fault *why, PB(ErrorCode) code, const char *format,
                                                ...);
__attribute__((format(printf, 2, 3))) bool fail_within(struct fault *why, const char *format, ...);

bool engine_ok(sk_status status, const sk_error *error, struct fault *why);

/* Charges an account, or says what was needed, used and allowed. */
bool charge(sk_account *account, uint64_t bytes, struct fault *why);

#endif
