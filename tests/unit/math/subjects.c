#include "tests/unit/math/subjects.h"

#include <stdlib.h>

#include "kernels/math/arrays.h"

#define COLUMNS_1(T, subscript) arguments->T[0] subscript
#define COLUMNS_2(T, subscript) COLUMNS_1(T, subscript), arguments->T[1] subscript
#define COLUMNS_3(T, subscript) COLUMNS_2(T, subscript), arguments->T[2] subscript

#define DEFINE_FORMS(name, arity, T)                                                                   \
    static uint64_t name##_##T##_scalar(const run_arguments *arguments, size_t i) {                    \
        return sk_bits_##T(sk_##name##_##T(COLUMNS_##arity(T, [i])));                                  \
    }                                                                                                  \
    static void name##_##T##_array(run_results *results, const run_arguments *arguments, size_t first, \
                                   size_t count) {                                                     \
        sk_##name##_##T##_array(results->T + first, COLUMNS_##arity(T, +first), count);                \
    }
#define DEFINE_FUNCTION(name, arity) DEFINE_FORMS(name, arity, f64) DEFINE_FORMS(name, arity, f32)
SK_FUNCTIONS(DEFINE_FUNCTION)

#define FUNCTION_ROWS(name, arity)                                     \
    {#name "_f64", arity, false, name##_f64_scalar, name##_f64_array}, \
        {#name "_f32", arity, true, name##_f32_scalar, name##_f32_array},
const math_function functions[FUNCTIONS] = {SK_FUNCTIONS(FUNCTION_ROWS)};

#define DEFINE_OTHER(name, bits)                   \
    static uint64_t name##_bits(uint64_t number) { \
        return bits;                               \
    }
OTHER_SUBJECTS(DEFINE_OTHER)

#define OTHER_ROW(name, bits) {#name, name##_bits},
const other_subject others[OTHERS] = {OTHER_SUBJECTS(OTHER_ROW)};

void fill_run(run_arguments *arguments, uint64_t first) {
    for (uint32_t position = 0; position < 3; position++)
        for (size_t i = 0; i < RUN; i++) {
            arguments->f64[position][i] = argument_f64(first + i, position);
            arguments->f32[position][i] = argument_f32(first + i, position);
        }
}

uint64_t result_bits(const math_function *function, const run_results *results, size_t i) {
    return function->single ? sk_bits_f32(results->f32[i]) : sk_bits_f64(results->f64[i]);
}

void add_checksums(uint64_t first, uint64_t sums[FUNCTIONS + OTHERS]) {
    run_arguments arguments;
    run_results results;
    fill_run(&arguments, first);
    for (size_t f = 0; f < FUNCTIONS; f++) {
        functions[f].array(&results, &arguments, 0, RUN);
        for (size_t i = 0; i < RUN; i++)
            sums[f] += checksum_term(first + i, result_bits(&functions[f], &results, i));
    }
    for (size_t k = 0; k < OTHERS; k++)
        for (uint64_t number = first; number < first + RUN; number++)
            sums[FUNCTIONS + k] += checksum_term(number, others[k].bits(number));
}

const char *subject_name(size_t subject) {
    return subject < FUNCTIONS ? functions[subject].name : others[subject - FUNCTIONS].name;
}

uint64_t case_scale(void) {
    const char *text = getenv("SPIKED_TEST_MATH_SCALE");
    return text ? sk_max(strtoull(text, NULL, 10), 1) : 1;
}
