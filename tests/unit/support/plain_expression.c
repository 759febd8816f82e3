#include "tests/unit/support/plain_expression.h"

#include <math.h>

#include "kernels/compile/operations.h"

double plain_input(const moment *at, sk_input_kind kind, bool waivers_only) {
    double sum = 0;
    uint32_t neuron = at->plain->made->neurons[at->population][at->element];
    for (const sk_input *in = at->plain->inputs; in < at->plain->inputs + at->plain->input_count; in++) {
        uint64_t age = at->step < in->origin ? 0 : at->step - in->origin;
        if (in->kind != kind || in->muted || (waivers_only && !in->waives_refractory) ||
            (in->period && (at->step < in->origin || age % in->period >= in->on_steps)))
            continue;
        for (size_t k = 0; k < in->neuron_count; k++) {
            if (in->neurons[k] != neuron || (kind == SK_EVENTS && in->steps[k] != at->step))
                continue;
            size_t frame = in->value_count > in->neuron_count
                               ? age / in->frame_steps % (in->value_count / in->neuron_count)
                               : 0;
            sum +=
                kind == SK_SILENCE || waivers_only
                    ? 1
                    : ((const double *)in->values)[in->value_count == 1 ? 0 : frame * in->neuron_count + k];
        }
    }
    return sum;
}

sk_value *plain_place(moment *at, const node *n) {
    if (n->form == FORM_TEMPORARY)
        return &at->temporaries[n->which];
    int64_t index = n->via == SK_VIA_INDEX    ? plain_value(at, n->x[0]).integer
                    : n->via == SK_VIA_SOURCE ? at->i
                    : n->via == SK_VIA_TARGET ? at->j
                    : n->via == SK_VIA_SELF   ? at->element
                                              : 0;
    return index >= 0 && index < at->plain->counts[n->which] ? &at->plain->fields[n->which][index] : NULL;
}

double plain_real(moment *at, const node *n) {
    sk_value value = plain_value(at, n);
    return n->type == SK_REAL ? value.real : (double)value.integer;
}

static double real_draw(moment *at, const node *n, const double *x) {
    sk_draw key = {at->seed, at->step, n->stream, at->element};
    if (n->form == FORM_UNIFORM)
        return n->x[0] ? x[0] + (x[1] - x[0]) * sk_uniform_f64(key) : sk_uniform_f64(key);
    if (n->form != FORM_NORMAL)
        return n->form == FORM_GAMMA ? sk_gamma_f64(key, x[0]) : sk_exponential_f64(key);
    double z =
        n->x[2] ? sk_normal_between(key, (x[2] - x[0]) / x[1], (x[3] - x[0]) / x[1]) : sk_normal_f64(key);
    return n->x[2] ? sk_clip_f64(x[0] + x[1] * z, x[2], x[3]) : n->x[0] ? x[0] + x[1] * z : z;
}

static double power(const node *exponent, double x, double y) {
    if (exponent->form != FORM_LITERAL || y < 2 || y > 4)
        return sk_pow_f64(x, y);
    return y == 2 ? x * x : y == 3 ? x * x * x : (x * x) * (x * x);
}

static double real_operation(moment *at, const node *n) {
    double x[4] = {0};
    for (int k = 0; k < 4 && n->x[k]; k++)
        x[k] = plain_real(at, n->x[k]);
    switch (n->form) {
#define GIVES(name, value) \
    case FORM_##name:      \
        return value;
#define CALLS(name, function) GIVES(name, sk_##function##_f64(x[0]))
        // clang-format off
        GIVES(PLUS, x[0] + x[1]) GIVES(MINUS, x[0] - x[1]) GIVES(TIMES, x[0] * x[1]) GIVES(OVER, x[0] / x[1])
        GIVES(FLOOR_OVER, sk_floor_divide_f64(x[0], x[1])) GIVES(MODULO, sk_mod_f64(x[0], x[1]))
        GIVES(NEGATIVE, -x[0]) GIVES(POWER, power(n->x[1], x[0], x[1])) GIVES(POW, sk_pow_f64(x[0], x[1]))
        GIVES(WHERE, x[0] != 0 ? x[1] : x[2]) GIVES(FLOAT, x[0]) GIVES(ABS, fabs(x[0])) GIVES(SQRT, sqrt(x[0]))
        GIVES(FLOOR, floor(x[0])) GIVES(CEIL, ceil(x[0])) GIVES(MIN, sk_min_f64(x[0], x[1]))
        GIVES(MAX, sk_max_f64(x[0], x[1]))
        CALLS(SIGN, sign) CALLS(SIN, sin) CALLS(COS, cos) CALLS(TAN, tan) CALLS(ARCSIN, arcsin)
        CALLS(ARCCOS, arccos) CALLS(ARCTAN, arctan) CALLS(SINH, sinh) CALLS(COSH, cosh) CALLS(TANH, tanh)
        CALLS(EXP, exp) CALLS(EXPM1, expm1) CALLS(EXPREL, exprel) CALLS(LOG, log) CALLS(LOG1P, log1p)
        CALLS(LOG10, log10) GIVES(CLIP, sk_min_f64(sk_max_f64(x[0], x[1]), x[2]))
        GIVES(DT, at->plain->made->description.dt_ms)
        GIVES(TIME, (double)at->step * at->plain->made->description.dt_ms)
        GIVES(DRIVE, plain_input(at, SK_DRIVE, false)) GIVES(RATE, plain_input(at, SK_POISSON, false))
        GIVES(TIMED, plain_input(at, SK_EVENTS, false))
            // clang-format on
            default : return real_draw(at, n, x);
    }
}

static int64_t saturated(double x) {
    return isnan(x) ? 0 : x >= 0x1p63 ? INT64_MAX : x <= -0x1p63 ? INT64_MIN : (int64_t)x;
}

static int64_t floor_quotient(int64_t a, int64_t b) {
    return b == 0 ? 0 : b == -1 ? (int64_t) - (uint64_t)a : a / b - (a % b != 0 && (a < 0) != (b < 0));
}

static int64_t integer_draw(moment *at, const node *n) {
    sk_draw key = {at->seed, at->step, n->stream, at->element};
    if (n->form == FORM_BINOMIAL)
        return sk_binomial(key, plain_value(at, n->x[0]).integer, plain_real(at, n->x[1]));
    double mean = plain_real(at, n->x[0]);
    return mean > 0 && mean <= 8 ? sk_poisson_from_word(sk_draw_word(key), mean, sk_exp_f64(-mean))
                                 : sk_poisson(key, mean);
}

static bool comparison(moment *at, const node *n) {
    bool less, equal, more;
    if (n->x[0]->type == SK_REAL || n->x[1]->type == SK_REAL) {
        double a = plain_real(at, n->x[0]), b = plain_real(at, n->x[1]);
        less = a<b, equal = a == b, more = a> b;
    } else {
        int64_t a = plain_value(at, n->x[0]).integer, b = plain_value(at, n->x[1]).integer;
        less = a<b, equal = a == b, more = a> b;
    }
    return (bool[]){less, less || equal, more, more || equal, equal, !equal}[n->form - FORM_LESS];
}

static int64_t integer_operation(moment *at, const node *n) {
    if (n->form >= FORM_LESS && n->form <= FORM_UNEQUAL)
        return comparison(at, n);
    if (n->form == FORM_POISSON || n->form == FORM_BINOMIAL)
        return integer_draw(at, n);
    if ((n->form == FORM_INT || n->form == FORM_ROUND) && n->x[0]->type == SK_REAL)
        return saturated((n->form == FORM_INT ? trunc : nearbyint)(plain_real(at, n->x[0])));
    int64_t x[3] = {0};
    for (int k = 0; k < 3 && n->x[k]; k++)
        x[k] = plain_value(at, n->x[k]).integer;
    uint64_t a = x[0], b = x[1]; /* these wrap */
    switch (n->form) {
        // clang-format off
        GIVES(OR, a || b) GIVES(AND, a && b) GIVES(NOT, !a) GIVES(WHERE, a ? x[1] : x[2])
        GIVES(PLUS, a + b) GIVES(MINUS, a - b) GIVES(TIMES, a * b) GIVES(NEGATIVE, -a)
        GIVES(FLOOR_OVER, floor_quotient(x[0], x[1])) GIVES(MODULO, b ? a - b * floor_quotient(x[0], x[1]) : 0)
        GIVES(ABS, x[0] < 0 ? -a : a) GIVES(SIGN, (x[0] > 0) - (x[0] < 0))
        GIVES(MIN, x[0] < x[1] ? x[0] : x[1]) GIVES(MAX, x[0] > x[1] ? x[0] : x[1])
        GIVES(STEP, at->step) GIVES(I, at->i) GIVES(J, at->j) GIVES(EDGE, at->element)
        GIVES(GRAPH_WEIGHT, at->plain->edges[at->projection].graph_weights[at->element])
        GIVES(WAIVER, plain_input(at, SK_POISSON, true) > 0)
        GIVES(EVENT, at->plain->had[at->population][n->which][at->element])
            // clang-format on
            default : return x[0];
    }
}

sk_value plain_value(moment *at, const node *n) {
    if (n->form == FORM_LITERAL)
        return n->literal;
    if (n->form == FORM_FIELD || n->form == FORM_TEMPORARY) {
        const sk_value *place = plain_place(at, n);
        return place ? *place : n->type == SK_REAL ? (sk_value){.real = NAN} : (sk_value){.integer = 0};
    }
    return n->type == SK_REAL ? (sk_value){.real = real_operation(at, n)}
                              : (sk_value){.integer = integer_operation(at, n)};
}
