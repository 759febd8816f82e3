/* What the benchmark programs share. Each attaches to things that already exist, by name, and prints one JSON
 * object. Any failure ends the program with a message. */
#ifndef SPIKED_BENCH_TIMING_H
#define SPIKED_BENCH_TIMING_H

#include <spiked.h>

_Noreturn void die(const char *message);
void check(spiked_status status);
void *allocate(size_t count, size_t size);
double number(const char *text);
uint64_t sum(const uint64_t *counts, size_t count);
spiked_client *connect_with(spiked_options options);
spiked_network_info find_network(spiked_client *client, const char *name);

uint64_t clock_ns(void);
void sleep_until(uint64_t time_ns);

/* Drive values that differ from round to round, as a moving stimulus would. */
typedef struct {
    float *values;
    size_t count;
} stimulus;

stimulus stimulus_new(size_t count, double most);
spiked_array stimulus_at(stimulus self, uint64_t round);

enum { DEFAULT_RUNS = 7 };

/* One run of some work, and its figures. */
typedef struct {
    double seconds, device_seconds;
    uint64_t spikes;
} timed_run;

/* Runs the work once to warm up and then up to `runs` times, stopping after a second, and gives the median
 * run. Work that takes over a second is not repeated: cold buffers are nothing beside it. */
timed_run median_run(timed_run (*work)(void *), void *context, size_t runs);

/* These sort the samples. */
double quantile(double *samples, size_t count, double fraction);
void print_distribution(const char *name, double *samples_us, size_t count);

#endif
