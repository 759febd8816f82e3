/* The maths functions and draws over arrays, on the host. They give the scalar forms' bits, and use AVX2
 * where the processor has it. `out` may be one of the inputs, but must not otherwise overlap them. */
#ifndef SPIKED_KERNELS_MATH_ARRAYS_H
#define SPIKED_KERNELS_MATH_ARRAYS_H

#include "kernels/math/draws.h"

SK_BEGIN_C

/* For X-macros over SK_FUNCTIONS: a function's input arrays, and their elements `i` as its arguments. */
#define SK_INPUTS_1(real) const real *a
#define SK_INPUTS_2(real) const real *a, const real *b
#define SK_INPUTS_3(real) const real *a, const real *b, const real *c
#define SK_ARGUMENTS_1(subscript) a subscript
#define SK_ARGUMENTS_2(subscript) a subscript, b subscript
#define SK_ARGUMENTS_3(subscript) a subscript, b subscript, c subscript

#define SK_DECLARE_ARRAY_FORMS(name, arity)                                           \
    void sk_##name##_f64_array(double *out, SK_INPUTS_##arity(double), size_t count); \
    void sk_##name##_f32_array(float *out, SK_INPUTS_##arity(float), size_t count);
SK_FUNCTIONS(SK_DECLARE_ARRAY_FORMS)

/* The draws of `count` elements, from at.element on. */
void sk_draw_word_array(uint32_t *out, sk_draw at, size_t count);
void sk_uniform_f64_array(double *out, sk_draw at, size_t count);
void sk_uniform_f32_array(float *out, sk_draw at, size_t count);
void sk_normal_f64_array(double *out, sk_draw at, size_t count);
void sk_first_normal_array(double *out, sk_draw at, size_t count); /* of sk_normals_of each block */
void sk_second_normal_array(double *out, sk_draw at, size_t count);
void sk_normal_f32_array(float *out, sk_draw at, size_t count);
void sk_exponential_f64_array(double *out, sk_draw at, size_t count);
void sk_gamma_f64_array(double *out, sk_draw at, const double *shapes, size_t count);
void sk_poisson_array(int64_t *out, sk_draw at, const double *means, size_t count);
void sk_binomial_array(int64_t *out, sk_draw at, const int64_t *n, const double *p, size_t count);

void sk_poisson_from_table_array(int32_t *out, const uint32_t *words, const sk_poisson_table *table,
                                 size_t count);

SK_END_C

#endif
