/* One-shot timers of the event loop that, unlike libuv's, can be freed at once, even from their callback. */
#ifndef SPIKED_DAEMON_BASE_TIMER_H
#define SPIKED_DAEMON_BASE_TIMER_H

#include <stdbool.h>
#include <stdint.h>
#include <uv.h>

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_SECOND UINT64_C(1000000000)

struct timer;

uint64_t now_ns(void); /* CLOCK_MONOTONIC */
uint64_t unix_time_ms(void);

struct timer *timer_new(void (*ring)(void *context), void *context);
void timer_start(struct timer *timer, uint64_t ms);
void timer_stop(struct timer *timer);
bool timer_running(const struct timer *timer);
void timer_free(struct timer *timer); /* accepts NULL */

#endif
