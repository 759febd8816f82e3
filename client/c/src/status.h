/* Sets the text that spiked_error() gives this thread. */
#ifndef SPIKED_CLIENT_STATUS_H
#define SPIKED_CLIENT_STATUS_H

#include "spiked.h"

/* Returns `status`. An argument may be spiked_error() itself. */
__attribute__((format(printf, 2, 3))) spiked_status failure(spiked_status status, const char *format, ...);

#endif
