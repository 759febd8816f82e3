#include "kernels/base/error.h"

#include <stdarg.h>
#include <stdio.h>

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
