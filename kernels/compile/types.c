#include "kernels/compile/types.h"

static uint32_t one(sk_builder *builder, sk_op op, sk_value_type type, uint32_t a) {
    return sk_build(builder, op, type, a, SK_NONE, SK_NONE);
}

static uint32_t two(sk_builder *builder, sk_op op, sk_value_type type, uint32_t a, uint32_t b) {
    return sk_build(builder, op, type, a, b, SK_NONE);
}

static bool is_real(const sk_builder *builder, uint32_t value) {
    return sk_type_of(builder, value) == SK_REAL;
}

uint32_t sk_as_integer(sk_builder *builder, uint32_t value, const char *what) {
    if (is_real(builder, value))
        sk_refuse(builder->compiler, SK_INVALID, "%.60s takes an integer, not a real; use int() or round()",
                  what);
    return sk_type_of(builder, value) == SK_BOOLEAN ? one(builder, SK_OP_FROM_BOOL, SK_INTEGER, value)
                                                    : value;
}

uint32_t sk_as_real(sk_builder *builder, uint32_t value) {
    if (is_real(builder, value))
        return value;
    if (builder->code[value].op == SK_OP_LITERAL)
        return sk_build_literal(builder, SK_REAL,
                                (sk_value){.real = (double)builder->code[value].literal.integer});
    return one(builder, SK_OP_TO_REAL, SK_REAL, sk_as_integer(builder, value, ""));
}

uint32_t sk_as_boolean(sk_builder *builder, uint32_t value, const char *what) {
    if (sk_type_of(builder, value) != SK_BOOLEAN)
        sk_refuse(builder->compiler, SK_INVALID, "%.60s takes a boolean, not a number; use a comparison",
                  what);
    return value;
}

uint32_t sk_as_field(sk_builder *builder, uint32_t value, const sk_program_field *field) {
    switch (field->type) {
    case SK_FIELD_F64:
        return sk_as_real(builder, value);
    case SK_FIELD_F32:
        return one(builder, SK_OP_TO_F32, SK_REAL, sk_as_real(builder, value));
    case SK_FIELD_I32:
        return one(builder, SK_OP_TO_I32, SK_INTEGER, sk_as_integer(builder, value, field->name));
    case SK_FIELD_I64:
        return sk_as_integer(builder, value, field->name);
    default:
        return sk_as_boolean(builder, value, field->name);
    }
}

/* The operation on reals, or the one on integers if there is one and no argument is a real. */
typedef struct {
    const char *name;
    size_t arguments;
    sk_op on_reals, on_integers;
} operation;

#define REALS_ONLY SK_OP_COUNT

static const operation arithmetic[] = {
    {"+", 2, SK_OP_ADD, SK_OP_ADD_INT},
    {"-", 2, SK_OP_SUBTRACT, SK_OP_SUBTRACT_INT},
    {"*", 2, SK_OP_MULTIPLY, SK_OP_MULTIPLY_INT},
    {"/", 2, SK_OP_DIVIDE, REALS_ONLY},
    {"//", 2, SK_OP_FLOOR_DIVIDE, SK_OP_FLOOR_DIVIDE_INT},
    {"%", 2, SK_OP_MOD, SK_OP_MOD_INT},
    {"-", 1, SK_OP_NEGATE, SK_OP_NEGATE_INT},
    {"<", 2, SK_OP_LESS, SK_OP_LESS_INT},
    {"<=", 2, SK_OP_AT_MOST, SK_OP_AT_MOST_INT},
    {"==", 2, SK_OP_EQUAL, SK_OP_EQUAL_INT},
    {"abs", 1, SK_OP_ABS, SK_OP_ABS_INT},
    {"sign", 1, SK_OP_SIGN, SK_OP_SIGN_INT},
    {"min", 2, SK_OP_MIN, SK_OP_MIN_INT},
    {"max", 2, SK_OP_MAX, SK_OP_MAX_INT},
    {"floor", 1, SK_OP_FLOOR, REALS_ONLY},
    {"ceil", 1, SK_OP_CEIL, REALS_ONLY},
    {"sqrt", 1, SK_OP_SQRT, REALS_ONLY},
    {"pow", 2, SK_OP_POW, REALS_ONLY},
    {"exp", 1, SK_OP_EXP, REALS_ONLY},
    {"expm1", 1, SK_OP_EXPM1, REALS_ONLY},
    {"exprel", 1, SK_OP_EXPREL, REALS_ONLY},
    {"log", 1, SK_OP_LOG, REALS_ONLY},
    {"log1p", 1, SK_OP_LOG1P, REALS_ONLY},
    {"log10", 1, SK_OP_LOG10, REALS_ONLY},
    {"sin", 1, SK_OP_SIN, REALS_ONLY},
    {"cos", 1, SK_OP_COS, REALS_ONLY},
    {"tan", 1, SK_OP_TAN, REALS_ONLY},
    {"arcsin", 1, SK_OP_ARCSIN, REALS_ONLY},
    {"arccos", 1, SK_OP_ARCCOS, REALS_ONLY},
    {"arctan", 1, SK_OP_ARCTAN, REALS_ONLY},
    {"sinh", 1, SK_OP_SINH, REALS_ONLY},
    {"cosh", 1, SK_OP_COSH, REALS_ONLY},
    {"tanh", 1, SK_OP_TANH, REALS_ONLY},
};

/* With a count of 0, any of that name. */
static const operation *find_arithmetic(sk_text name, size_t count) {
    for (const operation *each = arithmetic; each < arithmetic + SK_COUNT_OF(arithmetic); each++)
        if ((!count || each->arguments == count) && sk_text_is(name, each->name))
            return each;
    return NULL;
}

static uint32_t apply_found(sk_builder *builder, const operation *found, uint32_t a, uint32_t b) {
    bool integers =
        found->on_integers != REALS_ONLY && !is_real(builder, a) && (b == SK_NONE || !is_real(builder, b));
    bool compares =
        found->on_reals == SK_OP_LESS || found->on_reals == SK_OP_AT_MOST || found->on_reals == SK_OP_EQUAL;
    a = integers ? sk_as_integer(builder, a, "") : sk_as_real(builder, a);
    if (b != SK_NONE)
        b = integers ? sk_as_integer(builder, b, "") : sk_as_real(builder, b);
    return two(builder, integers ? found->on_integers : found->on_reals,
               compares   ? SK_BOOLEAN
               : integers ? SK_INTEGER
                          : SK_REAL,
               a, b);
}

static uint32_t apply(sk_builder *builder, const char *name, uint32_t a, uint32_t b) {
    return apply_found(builder, find_arithmetic(sk_text_of(name), b == SK_NONE ? 1 : 2), a, b);
}

static uint32_t power(sk_builder *builder, uint32_t base, uint32_t exponent) {
    base = sk_as_real(builder, base);
    const sk_instruction *given = &builder->code[sk_as_real(builder, exponent)];
    double n = given->op == SK_OP_LITERAL ? given->literal.real : 0;
    if (n != 2 && n != 3 && n != 4)
        return apply(builder, "pow", base, exponent);
    uint32_t square = apply(builder, "*", base, base);
    return n == 2 ? square : apply(builder, "*", square, n == 3 ? base : square);
}

uint32_t sk_build_unary(sk_builder *builder, sk_text symbol, uint32_t a) {
    if (sk_text_is(symbol, "not"))
        return one(builder, SK_OP_NOT, SK_BOOLEAN, sk_as_boolean(builder, a, "'not'"));
    if (sk_text_is(symbol, "-"))
        return apply(builder, "-", a, SK_NONE);
    return is_real(builder, a) ? a : sk_as_integer(builder, a, "");
}

uint32_t sk_build_binary(sk_builder *builder, sk_text symbol, uint32_t a, uint32_t b) {
    if (sk_text_is(symbol, "and") || sk_text_is(symbol, "or")) {
        bool both = sk_text_is(symbol, "and");
        sk_as_boolean(builder, a, both ? "'and'" : "'or'");
        sk_as_boolean(builder, b, both ? "'and'" : "'or'");
        return two(builder, both ? SK_OP_AND : SK_OP_OR, SK_BOOLEAN, a, b);
    }
    if (sk_text_is(symbol, "**"))
        return power(builder, a, b);
    if (sk_text_is(symbol, "!="))
        return one(builder, SK_OP_NOT, SK_BOOLEAN, apply(builder, "==", a, b));
    if (*symbol.text == '>')
        return apply(builder, symbol.length == 1 ? "<" : "<=", b, a);
    return apply_found(builder, find_arithmetic(symbol, 2), a, b);
}

uint32_t sk_build_select(sk_builder *builder, uint32_t condition, uint32_t a, uint32_t b) {
    sk_as_boolean(builder, condition, "a condition");
    if (is_real(builder, a) || is_real(builder, b)) {
        a = sk_as_real(builder, a);
        return sk_build(builder, SK_OP_SELECT, SK_REAL, condition, a, sk_as_real(builder, b));
    }
    if (sk_type_of(builder, a) != sk_type_of(builder, b)) {
        a = sk_as_integer(builder, a, "");
        b = sk_as_integer(builder, b, "");
    }
    return sk_build(builder, SK_OP_SELECT_INT, sk_type_of(builder, a), condition, a, b);
}

/* ---- Functions that are more than one operation. Arguments past those given are SK_NONE. ---- */

static uint32_t where(sk_builder *builder, const uint32_t *x) {
    return sk_build_select(builder, x[0], x[1], x[2]);
}

static uint32_t clip(sk_builder *builder, const uint32_t *x) {
    return apply(builder, "min", apply(builder, "max", x[0], x[1]), x[2]);
}

static uint32_t to_float(sk_builder *builder, const uint32_t *x) {
    return sk_as_real(builder, x[0]);
}

static uint32_t to_int(sk_builder *builder, const uint32_t *x) {
    return is_real(builder, x[0]) ? one(builder, SK_OP_TO_INT, SK_INTEGER, x[0])
                                  : sk_as_integer(builder, x[0], "");
}

static uint32_t nearest(sk_builder *builder, const uint32_t *x) {
    return is_real(builder, x[0]) ? one(builder, SK_OP_ROUND, SK_INTEGER, x[0])
                                  : sk_as_integer(builder, x[0], "");
}

static uint32_t uniform(sk_builder *builder, const uint32_t *x) {
    uint32_t u = sk_build_draw(builder, SK_OP_UNIFORM, SK_REAL, SK_NONE, SK_NONE);
    if (x[0] == SK_NONE)
        return u;
    uint32_t low = sk_as_real(builder, x[0]);
    return apply(builder, "+", low, apply(builder, "*", apply(builder, "-", x[1], low), u));
}

static uint32_t normal(sk_builder *builder, const uint32_t *x) {
    if (x[2] == SK_NONE) {
        uint32_t z = sk_build_draw(builder, SK_OP_NORMAL, SK_REAL, SK_NONE, SK_NONE);
        return x[0] == SK_NONE ? z : apply(builder, "+", x[0], apply(builder, "*", x[1], z));
    }
    uint32_t mean = sk_as_real(builder, x[0]), sd = apply(builder, "abs", sk_as_real(builder, x[1]), SK_NONE);
    uint32_t low = apply(builder, "/", apply(builder, "-", x[2], mean), sd);
    uint32_t high = apply(builder, "/", apply(builder, "-", x[3], mean), sd);
    uint32_t z = sk_build_draw(builder, SK_OP_NORMAL_BETWEEN, SK_REAL, low, high);
    /* Rounding could put it just outside. */
    return clip(builder, (uint32_t[]){apply(builder, "+", mean, apply(builder, "*", sd, z)), x[2], x[3]});
}

static uint32_t exponential(sk_builder *builder, const uint32_t *x) {
    return sk_build_draw(builder, SK_OP_EXPONENTIAL, SK_REAL, x[0], x[1]);
}

static uint32_t gamma_draw(sk_builder *builder, const uint32_t *x) {
    return sk_build_draw(builder, SK_OP_GAMMA, SK_REAL, sk_as_real(builder, x[0]), SK_NONE);
}

static uint32_t poisson(sk_builder *builder, const uint32_t *x) {
    uint32_t mean = sk_as_real(builder, x[0]);
    return sk_build_draw(builder, SK_OP_POISSON, SK_INTEGER, mean,
                         apply(builder, "exp", apply(builder, "-", mean, SK_NONE), SK_NONE));
}

static uint32_t binomial(sk_builder *builder, const uint32_t *x) {
    uint32_t n = sk_as_integer(builder, x[0], "binomial's n");
    return sk_build_draw(builder, SK_OP_BINOMIAL, SK_INTEGER, n, sk_as_real(builder, x[1]));
}

static const struct {
    const char *name, *takes;
    unsigned counts; /* a bit for each number of arguments */
    uint32_t (*build)(sk_builder *builder, const uint32_t *arguments);
} functions[] = {
    {"where", "3", 1 << 3, where},
    {"clip", "3", 1 << 3, clip},
    {"float", "1", 1 << 1, to_float},
    {"int", "1", 1 << 1, to_int},
    {"round", "1", 1 << 1, nearest},
    {"uniform", "0 or 2", 1 << 0 | 1 << 2, uniform},
    {"normal", "0, 2 or 4", 1 << 0 | 1 << 2 | 1 << 4, normal},
    {"exponential", "0", 1 << 0, exponential},
    {"gamma", "1", 1 << 1, gamma_draw},
    {"poisson", "1", 1 << 1, poisson},
    {"binomial", "2", 1 << 2, binomial},
};

uint32_t sk_build_call(sk_builder *builder, sk_text name, const uint32_t *arguments, size_t count) {
    uint32_t x[SK_MAX_ARGUMENTS];
    for (size_t k = 0; k < SK_MAX_ARGUMENTS; k++)
        x[k] = k < count ? arguments[k] : SK_NONE;
    for (size_t k = 0; k < SK_COUNT_OF(functions); k++) {
        if (!sk_text_is(name, functions[k].name))
            continue;
        if (!(functions[k].counts >> count & 1))
            sk_refuse(builder->compiler, SK_INVALID, "%s is given %zu arguments, but takes %s",
                      functions[k].name, count, functions[k].takes);
        return functions[k].build(builder, x);
    }
    const operation *found = find_arithmetic(name, 0);
    if (!found)
        sk_refuse(builder->compiler, SK_INVALID, "there is no function '%.*s'", SK_SHOWN(name));
    if (found->arguments != count)
        sk_refuse(builder->compiler, SK_INVALID, "%s is given %zu arguments, but takes %zu", found->name,
                  count, found->arguments);
    return apply_found(builder, found, x[0], x[1]);
}
