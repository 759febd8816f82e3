/* Checks on users' text. */
#ifndef SPIKED_DAEMON_BASE_TEXT_H
#define SPIKED_DAEMON_BASE_TEXT_H

#include "daemon/base/fault.h"

bool is_utf8(const char *text, size_t length);

/* A name is one line of text, neither empty nor long. `what` is, say, "a graph's name". */
bool name_check(const char *name, const char *what, struct fault *why);

#endif
