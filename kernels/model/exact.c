#include "kernels/model/exact.h"

#include <mpfr.h>

/* Wide enough that rounding again to a double, subnormal or not, rounds the true value. */
#define PRECISION 192

static double rounded(int (*function)(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t), double x) {
    MPFR_DECL_INIT(value, PRECISION);
    mpfr_set_d(value, x, MPFR_RNDN);
    function(value, value, MPFR_RNDN);
    double result = mpfr_get_d(value, MPFR_RNDN);
    mpfr_free_cache2(MPFR_FREE_LOCAL_CACHE); /* the caller's thread may end without telling us */
    return result;
}

double sk_exp(double x) {
    return rounded(mpfr_exp, x);
}

double sk_tanh(double x) {
    return rounded(mpfr_tanh, x);
}
