#include "kernels/math/exact.h"

#include <mpfr.h>

/* Wide enough that rounding again to a double, subnormal or not, rounds the true value. */
#define PRECISION 192

static double finish(mpfr_srcptr value) {
    double result = mpfr_get_d(value, MPFR_RNDN);
    mpfr_free_cache2(MPFR_FREE_LOCAL_CACHE); /* the caller's thread may end without telling us */
    return result;
}

static double rounded(int (*function)(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t), double x) {
    MPFR_DECL_INIT(value, PRECISION);
    mpfr_set_d(value, x, MPFR_RNDN);
    function(value, value, MPFR_RNDN);
    return finish(value);
}

double sk_exp(double x) {
    return rounded(mpfr_exp, x);
}

double sk_tanh(double x) {
    return rounded(mpfr_tanh, x);
}

double sk_exp_difference(double dt, double tau_m, double tau_s) {
    /* The subtraction can cancel 53 bits for close times, and 60 more for a short step. */
    MPFR_DECL_INIT(fade, PRECISION + 128);
    MPFR_DECL_INIT(leak, PRECISION + 128);
    mpfr_set_d(fade, -dt, MPFR_RNDN);
    mpfr_div_d(leak, fade, tau_m, MPFR_RNDN);
    mpfr_div_d(fade, fade, tau_s, MPFR_RNDN);
    mpfr_exp(leak, leak, MPFR_RNDN);
    mpfr_exp(fade, fade, MPFR_RNDN);
    mpfr_sub(fade, fade, leak, MPFR_RNDN);
    mpfr_set_d(leak, tau_s, MPFR_RNDN);
    mpfr_sub_d(leak, leak, tau_m, MPFR_RNDN);
    mpfr_mul_d(fade, fade, tau_s, MPFR_RNDN);
    mpfr_div(fade, fade, leak, MPFR_RNDN);
    return finish(fade);
}
