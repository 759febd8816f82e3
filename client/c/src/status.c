/* Statuses and their texts. Each thread owns its latest message. */
#include "status.h"

#include "spiked/version.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char latest[1024];

spiked_status failure(spiked_status status, const char *format, ...) {
    char text[sizeof latest];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(latest, text, strlen(text) + 1);
    return status;
}

const char *spiked_error(void) {
    return latest;
}

const char *spiked_version(void) {
    return SPIKED_VERSION;
}

const char *spiked_status_name(spiked_status status) {
    static const char *const names[] = {
        [SPIKED_OK] = "ok",
        [SPIKED_INVALID] = "invalid",
        [SPIKED_NOT_FOUND] = "not_found",
        [SPIKED_EXISTS] = "exists",
        [SPIKED_CONFLICT] = "conflict",
        [SPIKED_STALE_EPOCH] = "stale_epoch",
        [SPIKED_LIMIT] = "limit",
        [SPIKED_NO_MEMORY] = "no_memory",
        [SPIKED_QUOTA] = "quota",
        [SPIKED_UNAUTHENTICATED] = "unauthenticated",
        [SPIKED_DENIED] = "denied",
        [SPIKED_UNSUPPORTED] = "unsupported",
        [SPIKED_LATE] = "late",
        [SPIKED_STORAGE] = "storage",
        [SPIKED_UNAVAILABLE] = "unavailable",
        [SPIKED_INTERNAL] = "internal",
        [SPIKED_UNREACHABLE] = "unreachable",
        [SPIKED_DISCONNECTED] = "disconnected",
        [SPIKED_GAVE_UP] = "gave_up",
        [SPIKED_PROTOCOL] = "protocol",
        [SPIKED_INCOMPLETE] = "incomplete",
    };
    return (size_t)status < sizeof names / sizeof *names && names[status] ? names[status] : "unknown";
}
