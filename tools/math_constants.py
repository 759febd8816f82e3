"""Derives the constants and polynomials of the maths functions, in rational arithmetic.

./dev py -m tools.math_constants > kernels/math/constants.h
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from math import comb, factorial

TAYLOR_TERMS = 60
TWO_OVER_PI_WORDS = 19  # reaches 192 bits past the largest double


@dataclass(frozen=True)
class Precision:
    name: str
    c_type: str
    suffix: str
    digits: int

    def round(self, value: Fraction) -> Fraction:
        unit = Fraction(2) ** (value.numerator.bit_length() - value.denominator.bit_length() - self.digits)
        if abs(value) >= unit * 2**self.digits:
            unit *= 2
        return round(value / unit) * unit

    def literal(self, value: Fraction) -> str:
        return re.sub(r"\.?0*p", "p", float(self.round(value)).hex()) + self.suffix


@dataclass(frozen=True)
class Series:
    name: str
    formula: str
    taylor: Callable[[int], Fraction]
    low: str
    high: str
    degrees: tuple[int, int]  # for each of PRECISIONS


def arctanh_of_inverse(n: int, sign: int = 1) -> Fraction:
    """arctanh(1 / n), or arctan(1 / n) if the sign is -1, to 1,400 bits."""
    one = 1 << 1400
    return Fraction(sum(sign**k * (one // ((2 * k + 1) * n ** (2 * k + 1))) for k in range(450)), one)


PI = 16 * arctanh_of_inverse(5, -1) - 4 * arctanh_of_inverse(239, -1)
LN2 = 2 * arctanh_of_inverse(3)
LN10 = 3 * LN2 + 2 * arctanh_of_inverse(9)

PRECISIONS = [Precision("f64", "double", "", 53), Precision("f32", "float", "F", 24)]

# A constant with several names is their sum: each part is what the ones before it left over.
CONSTANTS = [
    (["LN2", "LN2_LOW"], LN2),
    (["LOG2_E"], 1 / LN2),
    (["LOG10_E", "LOG10_E_LOW"], 1 / LN10),
    (["HALF_PI", "HALF_PI_LOW", "HALF_PI_LOWEST"], PI / 2),
    (["TWO_OVER_PI"], 2 / PI),
    (["TWO_THIRDS", "TWO_THIRDS_LOW"], Fraction(2, 3)),
]


def inverse_factorials(first: int, stride: int, sign: int = 1) -> Callable[[int], Fraction]:
    return lambda k: Fraction(sign ** (k + first // 2), factorial(first + stride * k))


def arcsin_term(k: int) -> Fraction:
    return Fraction(comb(2 * k + 2, k + 1), 4 ** (k + 1) * (2 * k + 3))


SERIES = [
    Series("exp", "exp(x) = 1 + x + x^2 P(x)", inverse_factorials(2, 1), "-0.3467", "0.3467", (9, 4)),
    Series("expm1", "expm1(x) = x + x^2 P(x)", inverse_factorials(2, 1), "-0.3467", "0.3467", (10, 5)),
    Series("sinh", "sinh(r) = r + r^3 P(r^2)", inverse_factorials(3, 2), "0", "0.1202", (4, 2)),
    Series("cosh", "cosh(r) = 1 + r^2 P(r^2)", inverse_factorials(2, 2), "0", "0.1202", (5, 2)),
    Series("log", "2 arctanh(s) = 2 s + s^3 P(s^2)", lambda k: Fraction(2, 2 * k + 3), "0", "0.0295", (6, 2)),
    Series(
        "pow",
        "2 arctanh(s) = 2 s + 2 s^3 / 3 + s^5 P(s^2)",
        lambda k: Fraction(2, 2 * k + 5),
        "0",
        "0.0295",
        (7, 3),
    ),
    Series("sin", "sin(r) = r + r^3 P(r^2)", inverse_factorials(3, 2, -1), "0", "0.625", (6, 3)),
    Series("cos", "cos(r) = 1 - r^2 / 2 + r^4 P(r^2)", inverse_factorials(4, 2, -1), "0", "0.625", (5, 2)),
    Series("arcsin", "arcsin(t) = t + t^3 P(t^2)", arcsin_term, "0", "0.25", (12, 5)),
    Series(
        "arctan",
        "arctan(t) = t + t^3 P(t^2)",
        lambda k: Fraction((-1) ** (k + 1), 2 * k + 3),
        "0",
        "0.25",
        (12, 5),
    ),
]


def chebyshev_polynomials(low: Fraction, high: Fraction) -> list[list[Fraction]]:
    """Their coefficients on [low, high], lowest first."""
    offset, slope = -(high + low) / (high - low), 2 / (high - low)
    rows, zero = [[Fraction(1)], [offset, slope]], Fraction(0)
    while len(rows) < TAYLOR_TERMS:
        terms = zip([*rows[-1], zero], [zero, *rows[-1]], [*rows[-2], zero, zero], strict=True)
        rows.append([2 * offset * same + 2 * slope * lower - older for same, lower, older in terms])
    return rows


def economise(series: Series, degree: int) -> list[Fraction]:
    """Cancels the Taylor series' high terms with Chebyshev polynomials, which is close to minimax."""
    coefficients = [series.taylor(k) for k in range(TAYLOR_TERMS)]
    for row in reversed(chebyshev_polynomials(Fraction(series.low), Fraction(series.high))[degree + 1 :]):
        factor = coefficients[-1] / row[-1]
        coefficients = [c - factor * t for c, t in zip(coefficients, row, strict=True)][:-1]
    return coefficients


def function(series: Series, precision: Precision, degree: int) -> Iterator[str]:
    first, *rest = map(precision.literal, economise(series, degree))
    real, fma = precision.c_type, f"sk_fma_{precision.name}"
    # Two chains in x^2 halve the time that each fma waits for the one before.
    chains = {"odd": rest[0::2], "even": rest[1::2]}
    yield f"SK_INLINE {real} sk_{series.name}_series_{precision.name}({real} x) {{"
    for name, chain in chains.items():
        yield f"    {real} {name} = {chain[-1]};"
        yield from (f"    {name} = {fma}({name}, x * x, {c});" for c in reversed(chain[:-1]))
    yield f"    return {fma}({fma}(even, x, odd), x, {first});"
    yield "}\n"


def header() -> Iterator[str]:
    yield "/* Written by tools/math_constants.py. */"
    yield "#ifndef SPIKED_KERNELS_MATH_CONSTANTS_H\n#define SPIKED_KERNELS_MATH_CONSTANTS_H\n"
    yield '#include "kernels/math/primitives.h"\n'
    for precision in PRECISIONS:
        for names, value in CONSTANTS:
            for name in names:
                yield f"#define SK_{name}_{precision.name.upper()} ({precision.literal(value)})"
                value -= precision.round(value)
        yield ""
    for series in SERIES:
        yield f"/* P in {series.formula}, on [{series.low}, {series.high}]. */"
        for precision, degree in zip(PRECISIONS, series.degrees, strict=True):
            yield from function(series, precision, degree)
    yield "/* 2 / pi in base 2^64. Digit 0 is the whole part. */"
    yield "SK_INLINE uint64_t sk_two_over_pi_digit(uint32_t index) {"
    yield "    static const uint64_t digits[] = {"
    digits = [f"0x{int(2 / PI * 2 ** (64 * k)) % 2**64:016X}," for k in range(TWO_OVER_PI_WORDS + 1)]
    yield from ("        " + " ".join(digits[k : k + 5]) for k in range(0, len(digits), 5))
    yield "    };\n    return digits[index];\n}\n\n#endif"


if __name__ == "__main__":
    print("\n".join(header()))
