/* Checked statements, as straight-line code in which each instruction makes one value. Instruction k makes
 * value k, and its arguments are earlier values. operations.h computes each operation. */
#ifndef SPIKED_KERNELS_COMPILE_CODE_H
#define SPIKED_KERNELS_COMPILE_CODE_H

#include "kernels/math/portable.h"

#define SK_NONE 0xFFFFFFFFU

/* A double, an int64_t, or 0 or 1. Loading widens a field's type to one of these. */
typedef enum { SK_REAL, SK_INTEGER, SK_BOOLEAN } sk_value_type;

typedef union {
    double real;
    int64_t integer; /* booleans too */
} sk_value;

/* Which element of a field is meant. */
typedef enum {
    SK_VIA_SELF,   /* the neuron or edge that the code runs for, or the entry of a table being filled */
    SK_VIA_SOURCE, /* that edge's source neuron */
    SK_VIA_TARGET,
    SK_VIA_SHARED, /* the only one */
    SK_VIA_INDEX,  /* a computed one. Out of range, a load gives NaN or 0 and a store does nothing */
} sk_via;

/* Operations that depend on their arguments alone, as X(NAME, arguments, expression). In the expression,
 * A, B and C are the arguments as reals, and I, J and K as integers or booleans. */
#define SK_REAL_OPERATIONS(X)      \
    X(ADD, 2, A + B)               \
    X(SUBTRACT, 2, A - B)          \
    X(MULTIPLY, 2, (A) * (B))      \
    X(DIVIDE, 2, A / B)            \
    X(NEGATE, 1, -A)               \
    X(TO_REAL, 1, (double)I)       \
    X(TO_F32, 1, (double)(float)A) \
    X(SELECT, 3, I ? B : C)

/* These too give reals: X(NAME, arguments, name), which is sk_name_f64 of kernels/math. */
#define SK_FUNCTION_OPERATIONS(X)    \
    X(ABS, 1, abs)                   \
    X(SIGN, 1, sign)                 \
    X(FLOOR, 1, floor)               \
    X(CEIL, 1, ceil)                 \
    X(MIN, 2, min)                   \
    X(MAX, 2, max)                   \
    X(FLOOR_DIVIDE, 2, floor_divide) \
    X(MOD, 2, mod)                   \
    X(SQRT, 1, sqrt)                 \
    X(POW, 2, pow)                   \
    X(EXP, 1, exp)                   \
    X(EXPM1, 1, expm1)               \
    X(EXPREL, 1, exprel)             \
    X(LOG, 1, log)                   \
    X(LOG1P, 1, log1p)               \
    X(LOG10, 1, log10)               \
    X(SIN, 1, sin)                   \
    X(COS, 1, cos)                   \
    X(TAN, 1, tan)                   \
    X(ARCSIN, 1, arcsin)             \
    X(ARCCOS, 1, arccos)             \
    X(ARCTAN, 1, arctan)             \
    X(SINH, 1, sinh)                 \
    X(COSH, 1, cosh)                 \
    X(TANH, 1, tanh)

/* These give integers or booleans, as the instruction's type says. */
#define SK_INTEGER_OPERATIONS(X)                      \
    X(ADD_INT, 2, sk_add_i64(I, J))                   \
    X(SUBTRACT_INT, 2, sk_subtract_i64(I, J))         \
    X(MULTIPLY_INT, 2, sk_multiply_i64(I, J))         \
    X(NEGATE_INT, 1, sk_negate_i64(I))                \
    X(FLOOR_DIVIDE_INT, 2, sk_floor_divide_i64(I, J)) \
    X(MOD_INT, 2, sk_mod_i64(I, J))                   \
    X(ABS_INT, 1, sk_abs_i64(I))                      \
    X(SIGN_INT, 1, sk_sign_i64(I))                    \
    X(MIN_INT, 2, sk_min_i64(I, J))                   \
    X(MAX_INT, 2, sk_max_i64(I, J))                   \
    X(TO_INT, 1, sk_f64_to_i64(A))                    \
    X(ROUND, 1, sk_round_to_i64(A))                   \
    X(TO_I32, 1, (int64_t)(int32_t)(uint32_t)(I))     \
    X(FROM_BOOL, 1, (int64_t)I)                       \
    X(SELECT_INT, 3, I ? J : K)                       \
    X(LESS, 2, A < B)                                 \
    X(AT_MOST, 2, A <= B)                             \
    X(EQUAL, 2, A == B)                               \
    X(LESS_INT, 2, I < J)                             \
    X(AT_MOST_INT, 2, I <= J)                         \
    X(EQUAL_INT, 2, I == J)                           \
    X(AND, 2, (I) & (J))                              \
    X(OR, 2, I | J)                                   \
    X(NOT, 1, I ^ 1)

/* Draws, where AT is an sk_draw: the seed, the step, the instruction's stream and the element. */
#define SK_REAL_DRAWS(X)                              \
    X(UNIFORM, 0, sk_uniform_f64(AT))                 \
    X(NORMAL, 0, sk_normal_f64(AT))                   \
    X(NORMAL_BETWEEN, 2, sk_normal_between(AT, A, B)) \
    X(EXPONENTIAL, 0, sk_exponential_f64(AT))         \
    X(GAMMA, 1, sk_gamma_f64(AT, A))

/* POISSON's second argument is exp(-A), so that it can be computed once. */
#define SK_INTEGER_DRAWS(X)                   \
    X(POISSON, 2, sk_poisson_count(AT, A, B)) \
    X(BINOMIAL, 2, sk_binomial(AT, I, B))

#define SK_OP_NAME(name, arguments, meaning) SK_OP_##name,
typedef enum {
    SK_OP_LITERAL,
    SK_OP_LOAD,         /* of field `of`. With SK_VIA_INDEX, argument 0 is the index */
    SK_OP_STORE,        /* argument 0, which the field's type holds exactly. The index is argument 1 */
    SK_OP_EVENT,        /* whether this neuron has had event `of` in this step */
    SK_OP_EMIT,         /* argument 0 says whether it has; once for each event in the whole program */
    SK_OP_STEP,         /* integer */
    SK_OP_DT,           /* in ms */
    SK_OP_POSITION,     /* integer: the element's number, or its source's or target's, as `via` says */
    SK_OP_GRAPH_WEIGHT, /* integer; only in first values of edges that come from the graph */
    SK_OP_INPUT,        /* this neuron's, of the sk_input_name in `of` */
    SK_REAL_OPERATIONS(SK_OP_NAME) SK_FUNCTION_OPERATIONS(SK_OP_NAME) SK_INTEGER_OPERATIONS(SK_OP_NAME)
        SK_REAL_DRAWS(SK_OP_NAME) SK_INTEGER_DRAWS(SK_OP_NAME) SK_OP_COUNT
} sk_op;
#undef SK_OP_NAME

typedef enum {
    SK_INPUT_DRIVE,
    SK_INPUT_RATE,
    SK_INPUT_EVENTS,
    SK_INPUT_WAIVER,
    SK_INPUT_NAMES
} sk_input_name;

#define SK_INPUT_TEXTS \
    { "input_drive", "input_rate", "input_events", "input_waiver" }

/* A value with neither of these changes only when a client writes a constant. */
enum { SK_VARIES_BY_ELEMENT = 1, SK_VARIES_BY_STEP = 2 };

typedef struct {
    uint8_t op;            /* sk_op */
    uint8_t type;          /* sk_value_type; for a store, its argument's */
    uint8_t via;           /* sk_via */
    uint8_t varies;        /* a shared field that the block itself stores varies by element */
    uint32_t arguments[3]; /* SK_NONE past the last */
    uint32_t of;           /* the field, event, input or stream */
    sk_value literal;
} sk_instruction;

/* Nothing in it is unused, and nothing is computed twice. Unless its stage is serial, each field that it
 * stores is loaded at most once before that, and stored once. */
typedef struct {
    sk_instruction *code;
    uint32_t count;
    uint32_t result; /* of an expression, in the type that is wanted; SK_NONE for statements */
} sk_block;

#endif
