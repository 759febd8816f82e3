/* Defines every function for the precision SK_REAL_BITS. Only functions.h includes this. */
#if SK_REAL_BITS == 64
#define real double
#define real_bits uint64_t
#define SK(name) sk_##name##_f64
#define CONSTANT(name) SK_##name##_F64
#define BUILTIN(name) SK_BUILTIN(name)
#define BY_PRECISION(f64, f32) (f64)
#else
#define real float
#define real_bits uint32_t
#define SK(name) sk_##name##_f32
#define CONSTANT(name) SK_##name##_F32
#define BUILTIN(name) SK_BUILTIN(name##f)
#define BY_PRECISION(f64, f32) (f32)
#endif

#define FMA SK(fma)
#define PAIR SK(pair)
#define FRACTION_BITS BY_PRECISION(52, 23)
#define EXPONENT_BIAS BY_PRECISION(1023, 127)
#define SIGN_BIT ((real_bits)1 << (SK_REAL_BITS - 1))
#define REAL_INFINITY SK(from_bits)(BY_PRECISION(0x7FF0000000000000U, 0x7F800000U))
#define REAL_NAN SK(from_bits)(BY_PRECISION(0x7FF8000000000000U, 0x7FC00000U))

/* Adding this rounds a small number to a whole one, and leaves it in the sum's lowest bits. */
#define ROUNDER BY_PRECISION(0x1.8p52, 0x1.8p23F)

/* Below this, x^2 is lost beside x. */
#define NEGLIGIBLE BY_PRECISION(0x1p-54, 0x1p-25F)

#include "kernels/math/basic.h"
#include "kernels/math/pair.h"

#include "kernels/math/exponential.h"
#include "kernels/math/logarithm.h"
#include "kernels/math/trigonometric.h"

#undef SK_REAL_BITS
#undef real
#undef real_bits
#undef SK
#undef CONSTANT
#undef BUILTIN
#undef BY_PRECISION
#undef FMA
#undef PAIR
#undef FRACTION_BITS
#undef EXPONENT_BIAS
#undef SIGN_BIT
#undef REAL_INFINITY
#undef REAL_NAN
#undef ROUNDER
#undef NEGLIGIBLE
