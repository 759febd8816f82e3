/* The maths functions against MPFR, the array forms against the scalar ones, and digests of every result. */
#include <inttypes.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>
#include <mpfr.h>

#include "kernels/math/arrays.h"
#include "tests/unit/math/digests.h"
#include "tests/unit/math/subjects.h"

enum { REFERENCE_BITS = 120 };

static run_arguments arguments;
static run_results results;

#define REFERENCE(name) static void true_##name(mpfr_t y, mpfr_t *x)
#define FROM_MPFR(name, call)     \
    REFERENCE(name) {             \
        call(y, x[0], MPFR_RNDN); \
    }
/* clang-format off */
FROM_MPFR(canonical, mpfr_set)   FROM_MPFR(abs, mpfr_abs)          FROM_MPFR(floor, mpfr_rint_floor)
FROM_MPFR(ceil, mpfr_rint_ceil)  FROM_MPFR(trunc, mpfr_rint_trunc) FROM_MPFR(sqrt, mpfr_sqrt)
FROM_MPFR(exp, mpfr_exp)         FROM_MPFR(expm1, mpfr_expm1)      FROM_MPFR(log, mpfr_log)
FROM_MPFR(log1p, mpfr_log1p)     FROM_MPFR(log10, mpfr_log10)      FROM_MPFR(sin, mpfr_sin)
FROM_MPFR(cos, mpfr_cos)         FROM_MPFR(tan, mpfr_tan)          FROM_MPFR(arcsin, mpfr_asin)
FROM_MPFR(arccos, mpfr_acos)     FROM_MPFR(arctan, mpfr_atan)      FROM_MPFR(sinh, mpfr_sinh)
FROM_MPFR(cosh, mpfr_cosh)       FROM_MPFR(tanh, mpfr_tanh)

REFERENCE(pow) {
    mpfr_pow(y, x[0], x[1], MPFR_RNDN);
}
/* clang-format on */

REFERENCE(sign) {
    mpfr_set_d(y, mpfr_nan_p(x[0]) ? NAN : (double)mpfr_sgn(x[0]), MPFR_RNDN);
}

REFERENCE(min) {
    mpfr_min(y, x[0], x[1], MPFR_RNDN);
    if (mpfr_unordered_p(x[0], x[1]))
        mpfr_set_nan(y);
}

REFERENCE(max) {
    mpfr_max(y, x[0], x[1], MPFR_RNDN);
    if (mpfr_unordered_p(x[0], x[1]))
        mpfr_set_nan(y);
}

REFERENCE(clip) {
    true_max(y, x);
    mpfr_set(x[1], y, MPFR_RNDN);
    true_min(y, x + 1);
}

REFERENCE(floor_divide) {
    bool opposite = !mpfr_signbit(x[0]) != !mpfr_signbit(x[1]);
    mpfr_div(y, x[0], x[1], MPFR_RNDD);
    mpfr_floor(y, y);
    if (mpfr_inf_p(x[0]) && !mpfr_zero_p(x[1]))
        mpfr_set_nan(y);
    else if (mpfr_regular_p(x[0]) && mpfr_inf_p(x[1]) && opposite)
        mpfr_set_si(y, -1, MPFR_RNDN);
}

REFERENCE(mod) {
    mpfr_fmod(y, x[0], x[1], MPFR_RNDN);
    if (mpfr_regular_p(y) && !mpfr_signbit(y) != !mpfr_signbit(x[1]))
        mpfr_add(y, y, x[1], MPFR_RNDN);
    mpfr_copysign(y, y, x[1], MPFR_RNDN);
}

REFERENCE(exprel) {
    mpfr_expm1(y, x[0], MPFR_RNDN);
    if (mpfr_zero_p(x[0]))
        mpfr_set_si(y, 1, MPFR_RNDN);
    else if (!mpfr_inf_p(y))
        mpfr_div(y, y, x[0], MPFR_RNDN);
}

#define REFERENCE_ROW(name, arity) true_##name,
static void (*const references[])(mpfr_t y, mpfr_t *x) = {SK_FUNCTIONS(REFERENCE_ROW)};

static double allowed_ulps(size_t f, double result) {
    switch (f - functions[f].single) {
    case FUNCTION_canonical_f64:
    case FUNCTION_abs_f64:
    case FUNCTION_sign_f64:
    case FUNCTION_floor_f64:
    case FUNCTION_ceil_f64:
    case FUNCTION_trunc_f64:
    case FUNCTION_min_f64:
    case FUNCTION_max_f64:
    case FUNCTION_clip_f64:
        return 0;
    case FUNCTION_floor_divide_f64:
        return fabs(result) < (functions[f].single ? 0x1p24 : 0x1p53) ? 0 : 2;
    case FUNCTION_sqrt_f64:
    case FUNCTION_mod_f64:
        return 0.5;
    default:
        return 2;
    }
}

/* Infinite for a wrong sign, a wrong NaN or a wrong special case. Changes `truth`. */
static double ulps_from(mpfr_t truth, uint64_t bits, bool single) {
    if (mpfr_nan_p(truth))
        return bits == (single ? 0x7FC00000U : 0x7FF8000000000000U) ? 0 : INFINITY;
    double got = single ? sk_from_bits_f32((uint32_t)bits) : sk_from_bits_f64(bits);
    double rounded = single ? mpfr_get_flt(truth, MPFR_RNDN) : mpfr_get_d(truth, MPFR_RNDN);
    if (isnan(got) || !signbit(got) != !signbit(rounded))
        return INFINITY;
    if (!mpfr_regular_p(truth) || isinf(got) || isinf(rounded))
        return got == rounded ? 0 : INFINITY;
    long unit = sk_max_i64(mpfr_get_exp(truth) - (single ? 24 : 53), single ? -149 : -1074);
    mpfr_sub_d(truth, truth, got, MPFR_RNDN);
    mpfr_mul_2si(truth, truth, -unit, MPFR_RNDN);
    return fabs(mpfr_get_d(truth, MPFR_RNDN));
}

static double argument_of(size_t f, int position, size_t i) {
    return functions[f].single ? arguments.f32[position][i] : arguments.f64[position][i];
}

static void report(const double *worst) {
    for (size_t f = 0; f < FUNCTIONS; f++)
        if (case_scale() > 1 && worst[f] > 0)
            printf("%-18s %.2f ulp\n", functions[f].name, worst[f]);
}

static void within_two_ulps_of_mpfr(void **state) {
    (void)state;
    mpfr_t x[3], truth;
    mpfr_inits2(REFERENCE_BITS, x[0], x[1], x[2], truth, (mpfr_ptr)NULL);
    double worst[FUNCTIONS] = {0};
    for (uint64_t first = 0; first < CYCLE * case_scale(); first += RUN) {
        fill_run(&arguments, first);
        for (size_t f = 0; f < FUNCTIONS; f++) {
            bool edge_pairs = functions[f].arity > 1 && first < 2 * RUN;
            for (size_t i = 0; i < (edge_pairs || case_scale() > 1 ? RUN : RUN / 4); i++) {
                for (int position = 0; position < 3; position++)
                    mpfr_set_d(x[position], argument_of(f, position, i), MPFR_RNDN);
                references[f / 2](truth, x);
                double wanted = mpfr_get_d(truth, MPFR_RNDN);
                uint64_t bits = functions[f].scalar(&arguments, i);
                double ulps = ulps_from(truth, bits, functions[f].single);
                if (ulps > allowed_ulps(f, wanted))
                    fail_msg("%s(%a, %a) has bits %" PRIx64 ", %g ulp from %a", functions[f].name,
                             argument_of(f, 0, i), argument_of(f, 1, i), bits, ulps, wanted);
                worst[f] = fmax(worst[f], ulps);
            }
        }
    }
    report(worst);
    mpfr_clears(x[0], x[1], x[2], truth, (mpfr_ptr)NULL);
    mpfr_free_cache();
}

/* The double forms are references that are quick enough for every float, which a scale of 64 tries. */
static void floats_are_within_two_ulps_of_doubles(void **state) {
    (void)state;
    static run_results wide;
    uint64_t stride = 4096 / (case_scale() * case_scale()) | 1;
    double worst[FUNCTIONS] = {0};
    for (uint64_t bits = 0; bits <= UINT32_MAX;) {
        for (size_t i = 0; i < RUN; i++, bits += stride)
            arguments.f64[0][i] = arguments.f32[0][i] = sk_from_bits_f32((uint32_t)bits);
        for (size_t f = FUNCTION_exp_f32; f < FUNCTIONS; f += 2) {
            if (functions[f].arity > 1)
                continue;
            functions[f].array(&results, &arguments, 0, RUN);
            functions[f - 1].array(&wide, &arguments, 0, RUN);
            for (size_t i = 0; i < RUN; i++) {
                double got = results.f32[i], truth = wide.f64[i];
                double binade = sk_from_bits_f64(sk_bits_f64(truth) & 0x7FF0000000000000U);
                double ulps = fabs(got - truth) / sk_at_least_f64(binade * 0x1p-23, 0x1p-149);
                if (ulps <= 2)
                    worst[f] = sk_at_least_f64(worst[f], ulps);
                else if (sk_bits_f32(results.f32[i]) != sk_bits_f32(sk_canonical_f32((float)truth)))
                    fail_msg("%s(%a) is %a, not %a", functions[f].name, arguments.f64[0][i], got, truth);
            }
        }
    }
    report(worst);
}

static void whole_powers_and_their_logarithms_are_exact(void **state) {
    (void)state;
    for (int base = 2; base < 1000; base++) {
        double power = base;
        for (int n = 1; power < 0x1p53; n++, power *= base) {
            assert_true(sk_pow_f64(base, n) == power);
            assert_true(power >= 0x1p24 || sk_pow_f32((float)base, (float)n) == power);
            assert_true(base != 10 || (sk_log10_f64(power) == n && sk_log10_f32((float)power) == n));
        }
        assert_true(sk_pow_f64(base * base, 0.5) == base);
    }
    for (int n = -1074; n < 1024; n++)
        assert_true(sk_pow_f64(2, n) == ldexp(1, n));
}

static void arrays_equal_scalars(void **state) {
    (void)state;
    for (uint64_t first = 0; first < 2 * CYCLE * case_scale(); first += RUN) {
        fill_run(&arguments, first);
        for (const math_function *function = functions; function < functions + FUNCTIONS; function++) {
            /* Pieces of every length and alignment, from the end, so that a write past one would show. */
            for (size_t end = RUN, length = 0; end > 0; end -= length) {
                length = sk_min(end, 1 + mix(first + end) % 200);
                function->array(&results, &arguments, end - length, length);
            }
            function->array(&results, &arguments, 1, 0);
            for (size_t i = 0; i < RUN; i++)
                if (result_bits(function, &results, i) != function->scalar(&arguments, i))
                    fail_msg("%s differs in case %" PRIu64, function->name, first + i);
        }
    }
}

static void arrays_work_in_place(void **state) {
    (void)state;
    for (uint64_t first = 0; first < CYCLE; first += RUN) {
        fill_run(&arguments, first);
        double *a = arguments.f64[0], *b = arguments.f64[1];
        sk_mod_f64_array(results.f64, a, b, RUN);
        sk_mod_f64_array(b, a, b, RUN);
        assert_memory_equal(b, results.f64, sizeof results.f64);
        sk_exp_f64_array(results.f64, a, RUN);
        sk_exp_f64_array(a, a, RUN);
        assert_memory_equal(a, results.f64, sizeof results.f64);
    }
}

static void conversions_saturate(void **state) {
    (void)state;
    for (uint64_t number = 0; number < CYCLE; number++) {
        double x = argument_f64(number, 0);
        float y = argument_f32(number, 0);
        MPFR_DECL_INIT(wide, 53);
        mpfr_set_d(wide, x, MPFR_RNDN);
        long from_x = mpfr_get_si(wide, MPFR_RNDZ); /* saturates, and gives 0 for NaN */
        mpfr_set_d(wide, y, MPFR_RNDN);
        long from_y = mpfr_get_si(wide, MPFR_RNDZ);
        assert_true(sk_f64_to_i64(x) == from_x && sk_f32_to_i64(y) == from_y);
        assert_true(sk_f64_to_i32(x) == sk_clip_i64(from_x, INT32_MIN, INT32_MAX));
        assert_true(sk_f32_to_i32(y) == sk_clip_i64(from_y, INT32_MIN, INT32_MAX));
    }
}

static void integers_divide_as_in_python(void **state) {
    (void)state;
    for (uint64_t number = 0; number < CYCLE; number++) {
        int64_t a = argument_integer(number, 0), b = argument_integer(number, 1);
        int64_t quotient = sk_floor_divide_i64(a, b), rest = sk_mod_i64(a, b);
        if (b == 0) {
            assert_true(quotient == 0 && rest == 0);
        } else {
            assert_true(b > 0 ? 0 <= rest && rest < b : b < rest && rest <= 0);
            assert_true((__int128)quotient * b + rest == a || (a == INT64_MIN && b == -1));
        }
        int32_t c = (int32_t)a, d = (int32_t)b;
        assert_true(sk_floor_divide_i32(c, d) == (int32_t)sk_floor_divide_i64(c, d));
        assert_true(sk_mod_i32(c, d) == sk_mod_i64(c, d));
    }
}

static void integers_wrap(void **state) {
    (void)state;
    assert_true(sk_add_i32(INT32_MAX, 1) == INT32_MIN && sk_subtract_i64(INT64_MIN, 1) == INT64_MAX);
    assert_true(sk_abs_i32(INT32_MIN) == INT32_MIN && sk_abs_i64(-5) == 5 && sk_sign_i64(INT64_MIN) == -1);
    assert_true(sk_floor_divide_i64(INT64_MIN, -1) == INT64_MIN);
    for (int64_t base = -20; base <= 20; base++) {
        uint64_t power = 1;
        for (int32_t n = 0; n < 100; n++, power *= (uint64_t)base) {
            assert_true(sk_pow_i64(base, n) == (int64_t)power);
            assert_true(sk_pow_i32((int32_t)base, n) == (int32_t)power);
            assert_true(sk_pow_i64(base, -n) == (n == 0 || base * base == 1 ? (int64_t)power : 0));
        }
    }
}

static void results_never_change(void **state) {
    (void)state;
    uint64_t sums[FUNCTIONS + OTHERS] = {0};
    for (uint64_t first = 0; first < 2 * CYCLE; first += RUN)
        add_checksums(first, sums);
    size_t changed = 0;
    for (size_t k = 0; k < FUNCTIONS + OTHERS; k++) {
        size_t row = 0;
        while (row < SK_COUNT_OF(digests) && strcmp(digests[row].name, subject_name(k)) != 0)
            row++;
        if (row == SK_COUNT_OF(digests) || digests[row].checksum != sums[k]) {
            printf("    {\"%s\", 0x%016" PRIx64 "},\n", subject_name(k), sums[k]);
            changed++;
        }
    }
    assert_int_equal(changed, 0);
}

int main(int argc, char **argv) {
    static const struct CMUnitTest tests[] = {
        cmocka_unit_test(within_two_ulps_of_mpfr),
        cmocka_unit_test(floats_are_within_two_ulps_of_doubles),
        cmocka_unit_test(whole_powers_and_their_logarithms_are_exact),
        cmocka_unit_test(arrays_equal_scalars),
        cmocka_unit_test(arrays_work_in_place),
        cmocka_unit_test(conversions_saturate),
        cmocka_unit_test(integers_divide_as_in_python),
        cmocka_unit_test(integers_wrap),
        cmocka_unit_test(results_never_change),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
