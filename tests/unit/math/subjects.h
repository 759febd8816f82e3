/* The maths functions and draws as tables, so that one loop can test them all. */
#ifndef SPIKED_TESTS_UNIT_MATH_SUBJECTS_H
#define SPIKED_TESTS_UNIT_MATH_SUBJECTS_H

#include "tests/unit/math/cases.h"

SK_BEGIN_C

/* The arguments of RUN cases. */
typedef struct {
    double f64[3][RUN];
    float f32[3][RUN];
} run_arguments;

void fill_run(run_arguments *arguments, uint64_t first);

typedef union {
    double f64[RUN];
    float f32[RUN];
} run_results;

typedef struct {
    const char *name;
    int arity;
    bool single;
    uint64_t (*scalar)(const run_arguments *arguments, size_t i); /* the result's bits */
    void (*array)(run_results *results, const run_arguments *arguments, size_t first, size_t count);
} math_function;

typedef struct {
    const char *name;
    uint64_t (*bits)(uint64_t number);
} other_subject;

#define LIST_FUNCTION(name, arity) FUNCTION_##name##_f64, FUNCTION_##name##_f32,
#define LIST_OTHER(name, bits) OTHER_##name,
enum { SK_FUNCTIONS(LIST_FUNCTION) FUNCTIONS };
enum { OTHER_SUBJECTS(LIST_OTHER) OTHERS };

extern const math_function functions[FUNCTIONS];
extern const other_subject others[OTHERS];

uint64_t result_bits(const math_function *function, const run_results *results, size_t i);

/* Adds the checksums of cases first to first + RUN - 1: the functions', then the others'. */
void add_checksums(uint64_t first, uint64_t sums[FUNCTIONS + OTHERS]);
const char *subject_name(size_t subject);

/* SPIKED_TEST_MATH_SCALE, by which a test multiplies its number of cases; 1 if it is not set. */
uint64_t case_scale(void);

SK_END_C

#endif
