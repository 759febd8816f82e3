/* The draws against their distributions, by chi-square. The true chances come from libm and MPFR. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <mpfr.h>

#include "kernels/math/arrays.h"
#include "tests/unit/math/subjects.h"

enum { SAMPLES = 200000, BINS = 128 };

static const char *sampled; /* for messages */

static uint64_t samples(void) {
    return SAMPLES * case_scale();
}

/* Neighbouring elements and steps, as a network would use. */
static sk_draw sample_at(uint32_t stream, uint64_t i) {
    return (sk_draw){.seed = 7, .step = i / 1000, .stream = stream, .element = (uint32_t)(i % 1000)};
}

/* Merges bins until each expects 20, and allows 5 deviations (Wilson and Hilferty's transform). */
static void expect_fit(const uint64_t *counts, const double *chances, double parameter) {
    double statistic = 0, expected = 0, seen = 0, remaining = (double)samples(), freedom = -1;
    for (size_t k = 0; k < BINS; k++) {
        expected += chances[k] * (double)samples(), seen += (double)counts[k];
        if ((expected >= 20 && remaining - expected >= 20) || k == BINS - 1) {
            statistic += (seen - expected) * (seen - expected) / expected;
            remaining -= expected, freedom++;
            expected = seen = 0;
        }
    }
    double variance = 2 / (9 * freedom),
           deviations = (cbrt(statistic / freedom) - 1 + variance) / sqrt(variance);
    if (!(deviations < 5))
        fail_msg("%s (%g): chi-square is %g with %g degrees of freedom", sampled, parameter, statistic,
                 freedom);
}

/* A continuous distribution, with bins of equal width from `low` to `high` and the tails in the end bins. */
typedef struct {
    const char *name;
    double (*draw)(sk_draw at, double parameter);
    double (*cumulative)(double x, double parameter);
    double parameter, low, high;
} continuous;

static size_t bin_of(double position) {
    assert_false(isnan(position));
    return (size_t)fmin(fmax(position, 0), BINS - 1);
}

static void expect_continuous(continuous d, uint32_t stream) {
    uint64_t counts[BINS] = {0};
    double chances[BINS], width = (d.high - d.low) / BINS, below = 0;
    for (uint64_t i = 0; i < samples(); i++)
        counts[bin_of((d.draw(sample_at(stream, i), d.parameter) - d.low) / width)]++;
    for (size_t k = 0; k < BINS; k++) {
        double upto = k == BINS - 1 ? 1 : d.cumulative(d.low + width * (double)(k + 1), d.parameter);
        chances[k] = upto - below, below = upto;
    }
    sampled = d.name;
    expect_fit(counts, chances, d.parameter);
}

#define OF_DRAW(name, expression)                      \
    static double name(sk_draw at, double parameter) { \
        (void)parameter;                               \
        return expression;                             \
    }
#define OF_X(name, expression)                       \
    static double name(double x, double parameter) { \
        (void)parameter;                             \
        return expression;                           \
    }

OF_DRAW(uniform_f64, sk_uniform_f64(at))
OF_DRAW(uniform_f32, sk_uniform_f32(at))
OF_DRAW(uniform_low_bits, fmod(sk_uniform_f64(at) * 0x1p46, 1))
OF_DRAW(normal_f64, sk_normal_f64(at))
OF_DRAW(normal_f32, sk_normal_f32(at))
OF_DRAW(exponential, sk_exponential_f64(at))
OF_DRAW(standard_gamma, (sk_gamma_f64(at, parameter) - parameter) / sqrt(parameter))
OF_DRAW(standard_poisson, (double)(sk_poisson(at, parameter) - (int64_t)parameter) / sqrt(parameter))
OF_DRAW(poisson_low_bits, (double)(sk_poisson(at, parameter) % BINS) / BINS)
OF_DRAW(standard_binomial, (double)(sk_binomial(at, INT64_MAX, 0.25) - INT64_MAX / 4) / sqrt(0x3p59))
OF_DRAW(binomial_low_bits, (double)(sk_binomial(at, INT64_MAX, 0.75) % BINS) / BINS)
OF_X(uniform_cumulative, x)
OF_X(normal_cumulative, erfc(-x / sqrt(2)) / 2)
OF_X(exponential_cumulative, -expm1(-x))

static double gamma_cumulative(double x, double shape) {
    double term = exp(shape * log(x) - x - lgamma(shape + 1)), sum = 0;
    for (int k = 1; term > 1e-18 * sum; k++)
        sum += term, term *= x / (shape + k);
    return sum;
}

static void continuous_draws_fit(void **state) {
    (void)state;
    const continuous cases[] = {
        {"uniform_f64", uniform_f64, uniform_cumulative, 0, 0, 1},
        {"uniform_f32", uniform_f32, uniform_cumulative, 0, 0, 1},
        {"uniform_low_bits", uniform_low_bits, uniform_cumulative, 0, 0, 1},
        {"normal_f64", normal_f64, normal_cumulative, 0, -5, 5},
        {"normal_f32", normal_f32, normal_cumulative, 0, -5, 5},
        {"exponential", exponential, exponential_cumulative, 0, 0, 14},
        {"gamma", sk_gamma_f64, gamma_cumulative, 0.01, 0, 1},
        {"gamma", sk_gamma_f64, gamma_cumulative, 0.7, 0, 8},
        {"gamma", sk_gamma_f64, gamma_cumulative, 1, 0, 10},
        {"gamma", sk_gamma_f64, gamma_cumulative, 4.5, 0, 20},
        {"gamma", sk_gamma_f64, gamma_cumulative, 900, 780, 1020},
    };
    for (uint32_t k = 0; k < SK_COUNT_OF(cases); k++)
        expect_continuous(cases[k], k);
}

static void huge_parameters_give_normal_draws_with_random_low_bits(void **state) {
    (void)state;
    const continuous cases[] = {
        {"gamma", standard_gamma, normal_cumulative, 1e18, -5, 5},
        {"poisson", standard_poisson, normal_cumulative, 1e13, -5, 5},
        {"poisson", standard_poisson, normal_cumulative, 4e18, -5, 5},
        {"poisson_low_bits", poisson_low_bits, uniform_cumulative, 4e18, 0, 1},
        {"binomial", standard_binomial, normal_cumulative, 0, -5, 5},
        {"binomial_low_bits", binomial_low_bits, uniform_cumulative, 0, 0, 1},
    };
    for (uint32_t k = 0; k < SK_COUNT_OF(cases); k++)
        expect_continuous(cases[k], 100 + k);
}

/* Poisson if n is 0, with mean p. */
static double chance_of(int64_t k, int64_t n, double p) {
    if (n == 0)
        return exp((double)k * log(p) - p - lgamma((double)k + 1));
    if (k > n)
        return 0;
    MPFR_DECL_INIT(all, 128);
    MPFR_DECL_INIT(rest, 128);
    mpfr_set_si(all, n + 1, MPFR_RNDN), mpfr_lngamma(all, all, MPFR_RNDN);
    mpfr_set_si(rest, n - k + 1, MPFR_RNDN), mpfr_lngamma(rest, rest, MPFR_RNDN);
    mpfr_sub(all, all, rest, MPFR_RNDN);
    return exp(mpfr_get_d(all, MPFR_RNDN) - lgamma((double)k + 1) + (double)k * log(p) +
               (double)(n - k) * log1p(-p));
}

static void expect_counts(int64_t n, double p, uint32_t stream) {
    double mean = n ? (double)n * p : p, reach = 8 * sqrt(n ? mean * (1 - p) : mean) + 10,
           chances[BINS] = {0};
    int64_t low = (int64_t)fmax(mean - reach, 0), width = (int64_t)(2 * reach / BINS) + 1;
    uint64_t counts[BINS] = {0};
    for (uint64_t i = 0; i < samples(); i++) {
        int64_t k = n ? sk_binomial(sample_at(stream, i), n, p) : sk_poisson(sample_at(stream, i), p);
        assert_true(k >= low && k < low + width * BINS && (n == 0 || k <= n));
        counts[(k - low) / width]++;
    }
    for (int64_t k = 0; k < width * BINS; k++)
        chances[k / width] += chance_of(low + k, n, p);
    sampled = n ? "binomial" : "poisson";
    expect_fit(counts, chances, mean);
}

static void poisson_draws_fit(void **state) {
    (void)state;
    const double means[] = {0.002, 0.5, 1, 2.32, 9.99, 10, 14.6, 37.5, 1000.25, 1e6};
    for (uint32_t k = 0; k < SK_COUNT_OF(means); k++)
        expect_counts(0, means[k], 200 + k);
}

static void binomial_draws_fit(void **state) {
    (void)state;
    const double cases[][2] = {{1, 0.3},      {5, 0.5},    {19, 0.5},     {20, 0.5},
                               {40, 0.71},    {100, 0.98}, {101, 0.1},    {1000, 2e-3},
                               {5000, 0.333}, {1e6, 0.9},  {1e18, 3e-18}, {1e18, 3e-17}};
    for (uint32_t k = 0; k < SK_COUNT_OF(cases); k++)
        expect_counts((int64_t)cases[k][0], cases[k][1], 300 + k);
    mpfr_free_cache();
}

static void parameters_out_of_range_have_defined_results(void **state) {
    (void)state;
    sk_draw at = sample_at(0, 0);
    const double nothing[] = {0, -0.0, -1, -INFINITY, NAN};
    for (size_t k = 0; k < SK_COUNT_OF(nothing); k++) {
        assert_true(sk_poisson(at, nothing[k]) == 0 && sk_binomial(at, 9, nothing[k]) == 0);
        assert_int_equal(sk_bits_f64(sk_gamma_f64(at, nothing[k])), k < 2 ? 0 : 0x7FF8000000000000U);
    }
    assert_true(sk_poisson(at, 0x1p63) == INT64_MAX && sk_poisson(at, INFINITY) == INT64_MAX);
    assert_true(sk_binomial(at, 9, 1) == 9 && sk_binomial(at, 9, 7) == 9 && sk_binomial(at, -9, 0.5) == 0);
    assert_true(sk_gamma_f64(at, INFINITY) == INFINITY && sk_gamma_f64(at, 0x1p-1074) == 0);
    for (at.element = 0; at.element < 100; at.element++)
        assert_true(sk_poisson(at, nextafter(0x1p63, 0)) > INT64_MAX / 2);
}

static void extreme_words_give_finite_draws(void **state) {
    (void)state;
    assert_true(sk_fraction_f64(~0U, ~0U) < 1 && sk_fraction_f32(~0U) < 1);
    assert_true(fabs(sk_normals_of((sk_philox_block){{~0U, ~0U, 0, 0}}).first - 8.49) < 0.01);
    assert_true(fabs(sk_normals_of((sk_philox_block){{0}}).first - sqrt(0x1p-51)) < 1e-20);
    assert_true(fabsf(sk_normal_from_block_f32((sk_philox_block){{0}}) - 8.16F) < 0.01F);
    assert_true(sk_normal_from_block_f32((sk_philox_block){{~0U, ~0U, ~0U, ~0U}}) == 0);
}

static void a_normal_is_box_and_mullers_to_14_digits(void **state) {
    (void)state;
    for (sk_draw at = {.seed = 5}; at.element < 100000; at.element++) {
        sk_philox_block block = sk_draw_block(at, 0);
        block.word[0] |= 0xFFFFFU << at.element % 21; /* towards the tails */
        double radius = sqrt(-2 * log(2 - sk_mantissa_of(block.word[0], block.word[1] | 1)));
        double angle = acos(0) * (sk_mantissa_of(block.word[2], block.word[3]) - 1);
        sk_normals both = sk_normals_of(block);
        assert_true(fabs(both.first - (block.word[2] >> 31 ? -radius : radius) * cos(angle)) <=
                    1e-14 * radius);
        assert_true(fabs(both.second - (block.word[0] >> 31 ? -radius : radius) * sin(angle)) <=
                    1e-14 * radius);
    }
}

static void the_normals_of_steps_in_a_row_are_independent(void **state) {
    (void)state;
    enum { DRAWS = 1000000 };
    double products = 0, square_products = 0, odd_squares = 0;
    for (sk_draw at = {.seed = 6, .step = 4}; at.element < DRAWS; at.element++) {
        double even = sk_normal_f64(at), odd = sk_normal_f64((sk_draw){at.seed, 5, 0, at.element});
        products += even * odd / DRAWS;
        square_products += even * even * odd * odd / DRAWS;
        odd_squares += odd * odd / DRAWS;
    }
    /* Each bound is about five standard errors. */
    assert_true(fabs(products) < 0.005 && fabs(square_products - 1) < 0.014 && fabs(odd_squares - 1) < 0.007);
}

static void poisson_tables_have_the_true_chances(void **state) {
    (void)state;
    for (int sixteenths = 0; sixteenths <= 16 * SK_POISSON_WORD_MEAN; sixteenths++) {
        double mean = sixteenths / 16.0, exp_minus_mean = sk_exp_f64(-mean), cumulative = 0;
        sk_poisson_table table;
        sk_poisson_table_fill(&table, mean);
        uint32_t words[5 * SK_POISSON_TABLE_LENGTH];
        int32_t counts[SK_COUNT_OF(words)];
        for (uint32_t k = 0; k < SK_POISSON_TABLE_LENGTH; k++) {
            cumulative += mean > 0 ? chance_of(k, 0, mean) : k == 0;
            assert_true(fabs(table.last[k] + 1.0 - cumulative * 0x1p32) < 0.501);
            const uint32_t near[] = {0, table.last[k], table.last[k] + 1, UINT32_MAX, (uint32_t)mix(k + 1)};
            for (size_t i = 0; i < SK_COUNT_OF(near); i++)
                words[5 * k + i] = near[i];
        }
        sk_poisson_from_table_array(counts, words, &table, SK_COUNT_OF(words));
        for (size_t i = 0; i < SK_COUNT_OF(words); i++) {
            assert_int_equal(counts[i], sk_poisson_from_word(words[i], mean, exp_minus_mean));
            assert_int_equal(counts[i], sk_poisson_from_table(words[i], &table));
        }
    }
}

#define EXPECT_ARRAY_FORM(name, type)                                           \
    do {                                                                        \
        type got[1000] = {0}, wanted[1000] = {0};                               \
        name##_array(got, at, count);                                           \
        for (sk_draw one = at; one.element - at.element < count; one.element++) \
            wanted[one.element - at.element] = name(one);                       \
        assert_memory_equal(got, wanted, sizeof got);                           \
    } while (0)

static void arrays_equal_scalars(void **state) {
    (void)state;
    for (uint32_t count = 0; count < 1000; count += 1 + count / 16) {
        sk_draw at = draw_at((uint64_t)count * RUN);
        if (count % 3 == 0)
            at.element = UINT32_MAX - count / 2; /* wraps */
        EXPECT_ARRAY_FORM(sk_draw_word, uint32_t);
        EXPECT_ARRAY_FORM(sk_uniform_f64, double);
        EXPECT_ARRAY_FORM(sk_uniform_f32, float);
        EXPECT_ARRAY_FORM(sk_normal_f64, double);
        EXPECT_ARRAY_FORM(sk_normal_f32, float);
        EXPECT_ARRAY_FORM(sk_exponential_f64, double);
    }
}

static void arrays_with_parameters_equal_scalars(void **state) {
    (void)state;
    enum { COUNT = RUN - 3 };
    static double x[COUNT], p[COUNT], gammas[COUNT];
    static int64_t n[COUNT], poissons[COUNT], binomials[COUNT];
    for (uint64_t first = 0; first < CYCLE * case_scale(); first += RUN) {
        for (size_t i = 0; i < COUNT; i++)
            x[i] = parameter(first + i, 0), n[i] = trials(first + i), p[i] = chance(first + i);
        sk_gamma_f64_array(gammas, draw_at(first), x, COUNT);
        sk_poisson_array(poissons, draw_at(first), x, COUNT);
        sk_binomial_array(binomials, draw_at(first), n, p, COUNT);
        for (size_t i = 0; i < COUNT; i++) {
            assert_int_equal(sk_bits_f64(gammas[i]), others[OTHER_gamma].bits(first + i));
            assert_int_equal(poissons[i], others[OTHER_poisson].bits(first + i));
            assert_int_equal(binomials[i], others[OTHER_binomial].bits(first + i));
        }
    }
}

int main(void) {
    static const struct CMUnitTest tests[] = {
        cmocka_unit_test(continuous_draws_fit),
        cmocka_unit_test(huge_parameters_give_normal_draws_with_random_low_bits),
        cmocka_unit_test(poisson_draws_fit),
        cmocka_unit_test(binomial_draws_fit),
        cmocka_unit_test(parameters_out_of_range_have_defined_results),
        cmocka_unit_test(extreme_words_give_finite_draws),
        cmocka_unit_test(a_normal_is_box_and_mullers_to_14_digits),
        cmocka_unit_test(the_normals_of_steps_in_a_row_are_independent),
        cmocka_unit_test(poisson_tables_have_the_true_chances),
        cmocka_unit_test(arrays_equal_scalars),
        cmocka_unit_test(arrays_with_parameters_equal_scalars),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
