/* Prints the nanoseconds that each maths function and draw takes for a value, on one core. */
#include <math.h>
#include <stdio.h>
#include <time.h>

#include "kernels/math/arrays.h"
#include "tests/unit/math/subjects.h"

enum { COUNT = 1024, REPEATS = 300 };

static run_arguments arguments;
static run_results results;
static uint32_t words[COUNT];
static int32_t counts[COUNT];
static int64_t sizes[COUNT], wide_counts[COUNT];

static double nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

/* The least of many short timings leaves out other work on the machine. */
#define REPORT(name, statement)                                \
    do {                                                       \
        double least = INFINITY;                               \
        for (sk_draw at = {0}; at.step < REPEATS; at.step++) { \
            double start = nanoseconds();                      \
            statement;                                         \
            least = fmin(least, nanoseconds() - start);        \
        }                                                      \
        printf("%-28s %6.2f ns\n", name, least / COUNT);       \
    } while (0)

int main(void) {
    for (uint32_t position = 0; position < 3; position++)
        for (size_t i = 0; i < COUNT; i++) {
            arguments.f64[position][i] = fabs(argument_f64(2 * RUN + i, position)); /* in (0, 1) */
            arguments.f32[position][i] = (float)arguments.f64[position][i];
        }
    for (const math_function *function = functions; function < functions + FUNCTIONS; function++)
        REPORT(function->name, function->array(&results, &arguments, 0, COUNT));

    sk_poisson_table table;
    sk_poisson_table_fill(&table, 1.5);
    REPORT("uniform_f64", sk_uniform_f64_array(results.f64, at, COUNT));
    REPORT("uniform_f32", sk_uniform_f32_array(results.f32, at, COUNT));
    REPORT("normal_f64", sk_normal_f64_array(results.f64, at, COUNT));
    REPORT("normal_f32", sk_normal_f32_array(results.f32, at, COUNT));
    REPORT("exponential", sk_exponential_f64_array(results.f64, at, COUNT));
    REPORT("poisson(1.5) from a table",
           (sk_draw_word_array(words, at, COUNT), sk_poisson_from_table_array(counts, words, &table, COUNT)));
    for (size_t k = 0; k < 2; k++) {
        double mean = k == 0 ? 1.5 : 300, *means = arguments.f64[0], *chances = arguments.f64[1];
        for (size_t i = 0; i < COUNT; i++)
            means[i] = mean, sizes[i] = 1000, chances[i] = mean / 1000;
        printf("With a mean of %g:\n", mean);
        REPORT("  poisson", sk_poisson_array(wide_counts, at, means, COUNT));
        REPORT("  binomial, n = 1000", sk_binomial_array(wide_counts, at, sizes, chances, COUNT));
        REPORT("  gamma", sk_gamma_f64_array(results.f64, at, means, COUNT));
    }
    return 0;
}
