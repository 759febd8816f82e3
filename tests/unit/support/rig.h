/* What every test of the engine shares: back ends, seeded cases, and memory that lasts for one case.
 *
 *   test_NAME [cpu|plain|cuda [TEST-PATTERN]]
 *   SPIKED_TEST_QUICK=1   a few small cases, for slow tools such as compute-sanitizer
 *   SPIKED_TEST_CASE=N    only the case that a failure named */
#ifndef SPIKED_TESTS_UNIT_SUPPORT_RIG_H
#define SPIKED_TESTS_UNIT_SUPPORT_RIG_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "kernels/engine.h"
#include "kernels/math/portable.h"

typedef struct {
    sk_device *device;
    sk_lane *lane;
} backend;

extern backend tested, cpu; /* `cpu` is always a second device */
extern sk_error rig_error;
extern bool rig_quick;

/* Runs the tests on each back end. Each test begins with rig_begin. */
int rig_main(int argc, char **argv, const struct CMUnitTest *tests, size_t count);
void rig_begin(void);

/* On a CPU, makes slices use so many threads; 0 leaves it to the engine again. */
void force_threads(const backend *on, uint32_t count);

/* On a GPU, described networks made from now on take at most so many blocks, of so many warps. 0 lets the
 * engine choose. */
void force_blocks(const backend *on, uint32_t blocks, uint32_t warps);

/* For tests that need no back end, and so run once. */
int rig_main_on_host(const struct CMUnitTest *tests, size_t count);

/* Runs `check` on cases 0 to count - 1, or on the first `quick_count`. The number seeds the draws. */
void rig_cases(unsigned count, unsigned quick_count, void (*check)(unsigned number));

/* Adds to the story of this case, whose end is printed on a failure. */
__attribute__((format(printf, 1, 2))) void note(const char *format, ...);
__attribute__((format(printf, 1, 2), noreturn)) void rig_fail(const char *format, ...);

#define MUST(call)                                        \
    do {                                                  \
        if ((call) != SK_OK)                              \
            rig_fail("%s: %s", #call, rig_error.message); \
    } while (0)

void expect_refusal(sk_status got, sk_status wanted, const char *words);
void expect_number(const char *what, uint64_t got, uint64_t wanted);
void expect_bits(const char *what, sk_type type, const void *got, const void *wanted, size_t count);
void expect_counts(const char *what, const uint64_t *got, const uint64_t *wanted, size_t count);
void expect_active(const sk_active *got, const uint64_t *counts, uint32_t neurons);

/* Zeros, freed when the next case or test begins. */
void *rig_allocate(size_t bytes);
#define NEW(type, count) ((type *)rig_allocate((count) * sizeof(type)))

uint64_t draw(void);
uint32_t below(uint64_t bound);
double between(double low, double high);
bool one_in(uint32_t times);
uint32_t *draw_indices(size_t count, uint32_t bound);
uint32_t *draw_ascending(size_t count, uint32_t bound); /* distinct */

#define PICK(...) \
    ((const double[]){__VA_ARGS__}[below(sizeof((const double[]){__VA_ARGS__}) / sizeof(double))])

double param(const sk_params *params, const char *name);
void set_param(sk_params *params, const char *name, double value);

#endif
