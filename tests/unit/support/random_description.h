/* Random descriptions. Each is made as a tree, which the plain loop follows, and printed as the text that the
 * engine is given. Its memory lasts for one case. */
#ifndef SPIKED_TESTS_UNIT_SUPPORT_RANDOM_DESCRIPTION_H
#define SPIKED_TESTS_UNIT_SUPPORT_RANDOM_DESCRIPTION_H

#include "kernels/compile/code.h"
#include "kernels/compile/description.h"
#include "tests/unit/support/rig.h"

#define MOST_POPULATIONS 3
#define MOST_PROJECTIONS 4
#define MOST_FIELDS 128
#define MOST_STAGES 48
#define MOST_STATEMENTS 12
#define MOST_DELAY 70
#define EVENTS 2 /* of each population: "spike" and "burst" */
#define NOBODY (-1)

/* X(NAME, text, how tightly it binds or else 0 for a function) */
// clang-format off
#define FORMS(X) \
    X(OR, "or", 1) X(AND, "and", 2) X(NOT, "not ", 3) X(LESS, "<", 4) X(AT_MOST, "<=", 4) X(MORE, ">", 4) \
    X(AT_LEAST, ">=", 4) X(EQUAL, "==", 4) X(UNEQUAL, "!=", 4) X(PLUS, "+", 5) X(MINUS, "-", 5) \
    X(TIMES, "*", 6) X(OVER, "/", 6) X(FLOOR_OVER, "//", 6) X(MODULO, "%", 6) X(NEGATIVE, "-", 7) \
    X(POWER, "**", 8) X(WHERE, "where", 0) X(ABS, "abs", 0) X(SIGN, "sign", 0) X(MIN, "min", 0) \
    X(MAX, "max", 0) X(CLIP, "clip", 0) X(INT, "int", 0) X(ROUND, "round", 0) \
    /* These keep finite values finite, */ \
    X(FLOAT, "float", 0) X(FLOOR, "floor", 0) X(CEIL, "ceil", 0) X(SIN, "sin", 0) X(COS, "cos", 0) \
    X(ARCTAN, "arctan", 0) X(TANH, "tanh", 0) \
    /* and these may not. */ \
    X(SQRT, "sqrt", 0) X(EXP, "exp", 0) X(EXPM1, "expm1", 0) X(EXPREL, "exprel", 0) X(LOG, "log", 0) \
    X(LOG1P, "log1p", 0) X(LOG10, "log10", 0) X(TAN, "tan", 0) X(ARCSIN, "arcsin", 0) \
    X(ARCCOS, "arccos", 0) X(SINH, "sinh", 0) X(COSH, "cosh", 0) X(POW, "pow", 0) \
    X(UNIFORM, "uniform", 0) X(NORMAL, "normal", 0) X(EXPONENTIAL, "exponential", 0) X(GAMMA, "gamma", 0) \
    X(POISSON, "poisson", 0) X(BINOMIAL, "binomial", 0) \
    X(STEP, "step", 9) X(DT, "dt", 9) X(TIME, "t", 9) X(I, "i", 9) X(J, "j", 9) X(EDGE, "edge", 9) \
    X(GRAPH_WEIGHT, "graph_weight", 9) X(DRIVE, "input_drive", 9) X(RATE, "input_rate", 9) \
    X(TIMED, "input_events", 9) X(WAIVER, "input_waiver", 9) \
    X(LITERAL, "", 9) X(FIELD, "", 9) X(TEMPORARY, "", 9) X(EVENT, "", 9)
// clang-format on

#define FORM_NAME(name, text, binding) FORM_##name,
typedef enum { FORMS(FORM_NAME) } form;
#undef FORM_NAME

typedef struct node {
    form form;
    sk_value_type type;
    struct node *x[4]; /* a field's is its index */
    sk_value literal;
    int which; /* the field, temporary or event */
    sk_via via;
    uint32_t stream;
} node;

typedef struct {
    node *target, *value, *condition;
    form symbol; /* FORM_EQUAL for a plain assignment */
} statement;

typedef struct {
    sk_field_description given;
    int population, projection;
    bool per_neuron, per_edge;
    bool set_aside; /* a delay, or a weight whose only use is as an amount */
    node *first;
    const char *name; /* as clients see it */
} tree_field;

typedef struct {
    int population, projection, event, delay;
    bool summed;
    statement statements[MOST_STATEMENTS];
    int count;
} tree_stage;

typedef struct {
    sk_description description;
    bool only_sums; /* no other stage is over edges, and none is serial */
    sk_wiring wiring;
    sk_population_description populations[MOST_POPULATIONS];
    sk_projection_description projections[MOST_PROJECTIONS];
    sk_stage_description given_stages[MOST_STAGES];

    uint32_t sizes[MOST_POPULATIONS], *neurons[MOST_POPULATIONS];
    int sources[MOST_PROJECTIONS], targets[MOST_PROJECTIONS];
    node *probabilities[MOST_PROJECTIONS];
    tree_field fields[MOST_FIELDS];
    int field_count;
    tree_stage stages[MOST_STAGES];
    int emitters[MOST_POPULATIONS][EVENTS]; /* the stage, or NOBODY */
    unsigned inputs[MOST_POPULATIONS];      /* a bit for each sk_input_name that is read */
} tree;

tree *random_description(void);
tree *random_summed_description(void);

/* Up to six inputs that the description reads, which matter soon after this step. */
sk_input *random_inputs(const tree *made, uint64_t step, size_t *count);

/* Gives the tree its texts, and each draw its stream. */
void print_description(tree *made);

static inline sk_value_type value_type_of(sk_field_type type) {
    return type <= SK_FIELD_F32 ? SK_REAL : type == SK_FIELD_BOOL ? SK_BOOLEAN : SK_INTEGER;
}

/* Small values of a field's type. */
void *random_values(sk_field_type type, size_t count);

__attribute__((format(printf, 1, 2))) const char *text_of(const char *format, ...);

#endif
