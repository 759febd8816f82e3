/* Memory taken here belongs to the caller. */
#include "timing.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { STIMULUS_SHIFTS = 64 };

void die(const char *message) {
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, message);
    exit(1);
}

void check(spiked_status status) {
    if (status)
        die(spiked_error());
}

void *allocate(size_t count, size_t size) {
    void *memory = calloc(count ? count : 1, size);
    if (!memory)
        die("out of memory");
    return memory;
}

double number(const char *text) {
    char *end;
    double value = strtod(text, &end);
    if (end == text || *end || !(value >= 0))
        die("an argument is not a number");
    return value;
}

uint64_t sum(const uint64_t *counts, size_t count) {
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += counts[i];
    return total;
}

spiked_client *connect_with(spiked_options options) {
    spiked_client *client;
    check(spiked_connect(&options, &client));
    return client;
}

spiked_network_info find_network(spiked_client *client, const char *name) {
    spiked_network_info info;
    check(spiked_describe_network(client, spiked_named(name), &info));
    return info;
}

uint64_t clock_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

void sleep_until(uint64_t time_ns) {
    struct timespec until = {.tv_sec = time_ns / 1000000000, .tv_nsec = time_ns % 1000000000};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

stimulus stimulus_new(size_t count, double most) {
    stimulus self = {allocate(count + STIMULUS_SHIFTS, sizeof(float)), count};
    unsigned short seed[3] = {1, 2, 3};
    for (size_t i = 0; i < count + STIMULUS_SHIFTS; i++)
        self.values[i] = (float)(most * erand48(seed));
    return self;
}

spiked_array stimulus_at(stimulus self, uint64_t round) {
    return spiked_f32(self.values + round % STIMULUS_SHIFTS, self.count);
}

static int ascending(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

double quantile(double *samples, size_t count, double fraction) {
    if (!count)
        die("nothing was measured");
    qsort(samples, count, sizeof *samples, ascending);
    size_t rank = (size_t)(fraction * (double)count);
    return samples[rank < count ? rank : count - 1];
}

timed_run median_run(timed_run (*work)(void *), void *context, size_t runs) {
    timed_run warm_up = work(context);
    if (!runs || warm_up.seconds > 1)
        return warm_up;
    timed_run *timed = allocate(runs, sizeof *timed);
    size_t count = 0;
    for (double spent = 0; count < runs && spent < 1; spent += timed[count++].seconds) {
        timed[count] = work(context);
        if (timed[count].spikes != warm_up.spikes)
            die("the same work gave another number of spikes");
    }
    qsort(timed, count, sizeof *timed, ascending); /* by the first member */
    timed_run median = timed[count / 2];
    free(timed);
    return median;
}

void print_distribution(const char *name, double *samples_us, size_t count) {
    printf("\"%s\": {\"median_us\": %.2f, \"p99_us\": %.2f, \"max_us\": %.2f}", name,
           quantile(samples_us, count, 0.5), quantile(samples_us, count, 0.99),
           quantile(samples_us, count, 1));
}
