#include "kernels/math/dispatch.h"

#include "kernels/math/arrays.h"

/* Without this, an `out` that is also an input might fail the compiler's test for overlap. */
#ifdef __clang__
#define INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

#define BRANCHLESS(name, arity, T, real)                                                        \
    LOOP sk_##name##_##T##_array_loop(real *out, SK_INPUTS_##arity(real), size_t count) {       \
        INDEPENDENT                                                                             \
        for (size_t i = 0; i < count; i++)                                                      \
            out[i] = sk_##name##_##T(SK_ARGUMENTS_##arity([i]));                                \
    }                                                                                           \
    DISPATCH(sk_##name##_##T##_array, (real * out, SK_INPUTS_##arity(real), size_t count), out, \
             SK_ARGUMENTS_##arity(), count)

#define BRANCHING(name, arity, T, real, natural)                                                \
    LOOP sk_##name##_##T##_array_loop(real *out, SK_INPUTS_##arity(real), size_t count) {       \
        for (size_t first = 0; first < count; first += GROUP) {                                 \
            size_t end = sk_min(first + GROUP, count);                                          \
            natural slow = 0;                                                                   \
            for (size_t i = first; i < end; i++)                                                \
                slow += sk_##name##_is_slow_##T(SK_ARGUMENTS_##arity([i]));                     \
            if (slow) {                                                                         \
                for (size_t i = first; i < end; i++)                                            \
                    out[i] = sk_##name##_##T(SK_ARGUMENTS_##arity([i]));                        \
                continue;                                                                       \
            }                                                                                   \
            INDEPENDENT                                                                         \
            for (size_t i = first; i < end; i++)                                                \
                out[i] = sk_##name##_quick_##T(SK_ARGUMENTS_##arity([i]));                      \
        }                                                                                       \
    }                                                                                           \
    DISPATCH(sk_##name##_##T##_array, (real * out, SK_INPUTS_##arity(real), size_t count), out, \
             SK_ARGUMENTS_##arity(), count)

#define BRANCHLESS_FORMS(name, arity) BRANCHLESS(name, arity, f64, double) BRANCHLESS(name, arity, f32, float)
#define BRANCHING_FORMS(name, arity) \
    BRANCHING(name, arity, f64, double, uint64_t) BRANCHING(name, arity, f32, float, uint32_t)
SK_BRANCHLESS_FUNCTIONS(BRANCHLESS_FORMS)
SK_BRANCHING_FUNCTIONS(BRANCHING_FORMS)
