#include "daemon/base/text.h"

#include "daemon/base/limits.h"

#include <jansson.h>
#include <string.h>

bool is_utf8(const char *text, size_t length) {
    json_t *string = json_stringn(text, length);
    bool valid = string != NULL;
    json_decref(string);
    return valid;
}

bool name_check(const char *name, const char *what, struct fault *why) {
    if (!*name)
        return fail(why, FAULT_INVALID, "%s is empty", what);
    if (strlen(name) > MAX_NAME_BYTES)
        return fail(why, FAULT_LIMIT, "%s has %zu bytes, and the limit is %d", what, strlen(name),
                    MAX_NAME_BYTES);
    for (const unsigned char *at = (const unsigned char *)name; *at; at++)
        if (*at < ' ' || *at == 0x7F || (at[0] == 0xC2 && at[1] < 0xA0))
            return fail(why, FAULT_INVALID, "%s holds a control character", what);
    return true;
}
