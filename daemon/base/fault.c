#include "daemon/base/fault.h"

#include <stdarg.h>
#include <stdio.h>

bool fail(struct fault *why, enum fault_code code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    why->code = code;
    why->engine = SK_OK;
    vsnprintf(why->message, sizeof why->message, format, arguments);
    va_end(arguments);
    return false;
}

bool fail_within(struct fault *why, const char *format, ...) {
    struct fault inner = *why;
    char context[320];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    fail(why, inner.code, "%s: %s", context, inner.message);
    why->engine = inner.engine;
    return false;
}

bool engine_ok(sk_status status, const sk_error *error, struct fault *why) {
    static const enum fault_code codes[] = {
        [SK_INVALID] = FAULT_INVALID,       [SK_LIMIT] = FAULT_LIMIT,
        [SK_NO_MEMORY] = FAULT_NO_MEMORY,   [SK_QUOTA] = FAULT_QUOTA,
        [SK_CANCELLED] = FAULT_CONFLICT,    [SK_DEVICE_UNUSABLE] = FAULT_UNAVAILABLE,
        [SK_NO_DEVICE] = FAULT_UNAVAILABLE, [SK_DEVICE_FAILED] = FAULT_UNAVAILABLE,
        [SK_NOT_FINITE] = FAULT_INVALID,
    };
    if (status == SK_OK)
        return true;
    fail(why, codes[status], "%s", error->message);
    why->engine = status;
    return false;
}

bool charge(sk_account *account, uint64_t bytes, struct fault *why) {
    sk_error error;
    return sk_account_charge(account, bytes, &error) == SK_OK || fail(why, FAULT_QUOTA, "%s", error.message);
}

bool charge_anyway(sk_account *account, uint64_t bytes) {
    sk_account_refund(account, -bytes); /* unlike a charge, a refund is never refused */
    return true;
}
