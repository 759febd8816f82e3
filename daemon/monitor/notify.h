/* Messages to a service manager, as sd_notify(3) defines them. Without one, they do nothing. */
#ifndef SPIKED_DAEMON_MONITOR_NOTIFY_H
#define SPIKED_DAEMON_MONITOR_NOTIFY_H

#include <stdint.h>

/* `state` is one or more lines such as "READY=1". It never blocks. */
void notify_send(const char *state);

void notify_reloading(void); /* end the reload with "READY=1" */

/* Asks for another minute to start or stop in. Call it as each piece of that work is done. */
void notify_progress(void);

/* How long the manager waits for "WATCHDOG=1"; 0 if it does not watch this process. */
uint64_t notify_watchdog_ms(void);

#endif
