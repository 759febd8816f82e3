/* A number held as the sum of two reals, which carries the digits that rounding would drop. */

typedef struct {
    real high, low;
} PAIR;

SK_INLINE PAIR SK(pair_of)(real high, real low) {
    PAIR result = {high, low};
    return result;
}

SK_INLINE real SK(pair_value)(PAIR a) {
    return a.high + a.low;
}

/* Exact if |a| >= |b| or a is 0. */
SK_INLINE PAIR SK(ordered_sum)(real a, real b) {
    real sum = a + b;
    return SK(pair_of)(sum, (a - sum) + b);
}

SK_INLINE PAIR SK(exact_sum)(real a, real b) {
    real sum = a + b, from_b = sum - a;
    return SK(pair_of)(sum, (a - (sum - from_b)) + (b - from_b));
}

SK_INLINE PAIR SK(exact_product)(real a, real b) {
    real product = a * b;
    return SK(pair_of)(product, FMA(a, b, -product));
}

/* a * b + c, where |a * b| is not much above |c|, or c is 0. */
SK_INLINE PAIR SK(pair_fma)(real a, real b, real c) {
    real sum = FMA(a, b, c);
    return SK(pair_of)(sum, FMA(a, b, c - sum));
}

/* Leaves out the product of the low parts. */
SK_INLINE PAIR SK(pair_multiply)(PAIR a, PAIR b) {
    PAIR product = SK(exact_product)(a.high, b.high);
    return SK(pair_of)(product.high, FMA(a.low, b.high, FMA(a.high, b.low, product.low)));
}

SK_INLINE real SK(pair_quotient)(PAIR a, PAIR b) {
    real inverse = 1 / SK(pair_value)(b), quotient = SK(pair_value)(a) * inverse;
    return FMA(FMA(-quotient, b.high, a.high) + FMA(-quotient, b.low, a.low), inverse, quotient);
}
