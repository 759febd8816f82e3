/* The maths functions, with the same bits on every processor and GPU. docs/functions.md defines them.
 *
 * Each is written once, for a type `real`, in a file that is included below for double and again for float.
 * They choose between values rather than branch, so that loops over them vectorise. The compiler must not
 * fuse a multiply with an add. */
#ifndef SPIKED_KERNELS_MATH_FUNCTIONS_H
#define SPIKED_KERNELS_MATH_FUNCTIONS_H

#include "kernels/math/constants.h"
#include "kernels/math/integers.h"

/* X(name, number of arguments), for sk_NAME_f64 and sk_NAME_f32. */
#define SK_FUNCTIONS(X) SK_BRANCHLESS_FUNCTIONS(X) SK_BRANCHING_FUNCTIONS(X)

/* clang-format off */
#define SK_BRANCHLESS_FUNCTIONS(X)                                                                      \
    X(canonical, 1) X(abs, 1) X(sign, 1) X(floor, 1) X(ceil, 1) X(trunc, 1) X(min, 2) X(max, 2)         \
    X(clip, 3) X(floor_divide, 2) X(sqrt, 1) X(pow, 2) X(exp, 1) X(expm1, 1) X(exprel, 1) X(log, 1)     \
    X(log1p, 1) X(log10, 1) X(arcsin, 1) X(arccos, 1) X(arctan, 1) X(sinh, 1) X(cosh, 1) X(tanh, 1)
/* clang-format on */

/* These branch to a slow path where sk_NAME_is_slow says so. Elsewhere they equal sk_NAME_quick. */
#define SK_BRANCHING_FUNCTIONS(X) X(mod, 2) X(sin, 1) X(cos, 1) X(tan, 1)

#define SK_REAL_BITS 64
#include "kernels/math/precision.h"
#define SK_REAL_BITS 32
#include "kernels/math/precision.h"

#endif
