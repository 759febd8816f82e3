#include "tests/unit/support/random_code.h"

node *make(form form, sk_value_type type, node *a, node *b, node *c) {
    node *made = NEW(node, 1);
    *made = (node){form, type, {a, b, c}, .which = 0};
    return made;
}

static node *leaf(form form, sk_value_type type, int which) {
    node *made = make(form, type, NULL, NULL, NULL);
    made->which = which;
    return made;
}

node *real_literal(double value) {
    node *made = leaf(FORM_LITERAL, SK_REAL, 0);
    made->literal.real = value < 0 ? -value : value;
    return value < 0 ? make(FORM_NEGATIVE, SK_REAL, made, NULL, NULL) : made;
}

node *integer_literal(int64_t value) {
    node *made = leaf(FORM_LITERAL, SK_INTEGER, 0);
    made->literal.integer = value < 0 ? -value : value;
    return value < 0 ? make(FORM_NEGATIVE, SK_INTEGER, made, NULL, NULL) : made;
}

node *field_node(const tree *made, int field, sk_via via) {
    node *n = leaf(FORM_FIELD, value_type_of(made->fields[field].given.type), field);
    n->via = via;
    return n;
}

/* The ways in which the code can reach a field. */
static unsigned ways_to(const setting *in, const tree_field *field) {
    if (field->set_aside || (in->constant && !field->given.constant))
        return 0;
    if (!field->per_neuron && !field->per_edge)
        return 1U << (field->given.length ? SK_VIA_INDEX : SK_VIA_SHARED);
    unsigned ways = (field->per_edge && in->stage == NOBODY) || (in->apart && !field->given.constant)
                        ? 0
                        : 1U << SK_VIA_INDEX;
    if (field->per_edge)
        return ways | (in->has_edge && field->projection == in->projection) << SK_VIA_SELF;
    ways |= (in->has_element && field->population == in->population) << SK_VIA_SELF;
    if (field->given.constant || !in->own_end_only)
        ways |= (in->has_ends && field->population == in->made->sources[in->projection]) << SK_VIA_SOURCE;
    return ways | (in->has_ends && field->population == in->made->targets[in->projection]) << SK_VIA_TARGET;
}

static node *random_index(setting *in, const tree_field *field) {
    node *any = random_expression(in, SK_INTEGER, 1);
    if (in->wild && one_in(3))
        return any;
    uint32_t count = field->per_neuron ? in->made->sizes[field->population]
                     : field->per_edge ? 9
                                       : field->given.length;
    return make(FORM_MODULO, SK_INTEGER, any, integer_literal(count), NULL);
}

/* A type of -1 stands for any. */
static node *random_field(setting *in, int type, unsigned ways, bool state) {
    for (int tries = 0; tries < 200 && in->made->field_count; tries++) {
        int index = (int)below(in->made->field_count);
        const tree_field *field = &in->made->fields[index];
        sk_via via = below(5);
        if (!((ways_to(in, field) & ways) >> via & 1) || (state && field->given.constant) ||
            (type >= 0 && value_type_of(field->given.type) != (sk_value_type)type) ||
            (via == SK_VIA_INDEX && field->per_edge && !in->wild) ||
            (via == SK_VIA_INDEX && !state && !one_in(6)))
            continue;
        node *n = field_node(in->made, index, via);
        n->x[0] = via == SK_VIA_INDEX ? random_index(in, field) : NULL;
        return n;
    }
    return NULL;
}

node *random_target(setting *in, unsigned ways) {
    return random_field(in, -1, ways, true);
}

static node *input(sk_input_name name) {
    return leaf(FORM_DRIVE + name, name == SK_INPUT_WAIVER ? SK_BOOLEAN : SK_REAL, 0);
}

static node *random_given_name(setting *in, sk_value_type type) {
    bool steps = in->stage != NOBODY && !in->constant,
         of_neuron = steps && in->has_element && in->population != NOBODY;
    int event = (int)below(EVENTS);
    if (type == SK_BOOLEAN && of_neuron && in->made->emitters[in->population][event] != NOBODY)
        return leaf(FORM_EVENT, type, event);
    if (type == SK_BOOLEAN)
        return of_neuron ? input(SK_INPUT_WAIVER) : NULL;
    if (type == SK_REAL && of_neuron && !one_in(3))
        return input(below(3));
    if (type == SK_REAL)
        return leaf(steps && in->wild ? FORM_TIME : FORM_DT, type, 0);
    if (in->has_edge && in->stage == NOBODY && in->made->projections[in->projection].rule == SK_WIRE_GRAPH &&
        one_in(2))
        return leaf(FORM_GRAPH_WEIGHT, type, 0);
    if (steps && one_in(3))
        return make(FORM_MODULO, type, leaf(FORM_STEP, type, 0), integer_literal(11), NULL);
    form position = in->has_edge && one_in(3) ? FORM_EDGE : in->has_ends && one_in(2) ? FORM_J : FORM_I;
    return in->has_element || in->has_ends
               ? make(FORM_MODULO, type, leaf(position, type, 0), integer_literal(7), NULL)
               : NULL;
}

static node *random_leaf(setting *in, sk_value_type type) {
    int temporary = in->temporary_count ? (int)below(in->temporary_count) : NOBODY;
    if (temporary != NOBODY && in->wild && in->temporaries[temporary] == type && one_in(2))
        return leaf(FORM_TEMPORARY, type, temporary);
    node *found = one_in(5)   ? NULL
                  : one_in(4) ? random_given_name(in, type)
                              : random_field(in, (int)type, ~0U, false);
    if (found)
        return found;
    if (type == SK_REAL)
        return real_literal(in->wild && one_in(8) ? PICK(0, 1e300, -1e19, 5e-324, 2.5) : between(-1, 1));
    if (type == SK_INTEGER)
        return integer_literal(in->wild && one_in(8) ? INT64_MAX >> below(40) : (int64_t)below(9) - 4);
    found = leaf(FORM_LITERAL, type, 0);
    found->literal.integer = one_in(2);
    return found;
}

static node *number(setting *in, int depth) {
    return random_expression(in, one_in(4) ? (one_in(3) ? SK_BOOLEAN : SK_INTEGER) : SK_REAL, depth);
}

static node *random_real_draw(setting *in, int depth) {
    node *n = leaf(FORM_UNIFORM + below(4), SK_REAL, 0);
    if (n->form == FORM_GAMMA)
        n->x[0] = in->wild ? number(in, depth) : real_literal(between(0.2, 3));
    if (n->form > FORM_NORMAL || one_in(3))
        return n;
    bool bounded = n->form == FORM_NORMAL && one_in(2);
    n->x[0] = bounded ? real_literal(between(-0.5, 0.5)) : number(in, depth);
    n->x[1] = bounded ? real_literal(between(0.5, 1)) : number(in, depth);
    n->x[2] = bounded ? real_literal(between(-1, 0)) : NULL;
    n->x[3] = bounded ? integer_literal(1) : NULL;
    return n;
}

static node *random_real(setting *in, int depth) {
    if (!in->no_draws && one_in(8))
        return random_real_draw(in, depth);
    node *a = random_expression(in, SK_REAL, depth);
    switch (below(in->wild ? 10 : 7)) {
    case 0:
        return make(PICK(FORM_NEGATIVE, FORM_ABS, FORM_SIGN), SK_REAL, a, NULL, NULL);
    case 1:
        return make(FORM_FLOAT + below(FORM_SQRT - FORM_FLOAT), SK_REAL, one_in(4) ? number(in, depth) : a,
                    NULL, NULL);
    case 2:
        return one_in(2) ? make(FORM_CLIP, SK_REAL, a, number(in, 0), random_expression(in, SK_REAL, 0))
                         : make(FORM_WHERE, SK_REAL, random_expression(in, SK_BOOLEAN, depth), a,
                                number(in, depth));
    case 7:
        return make(FORM_SQRT + below(FORM_POW - FORM_SQRT), SK_REAL, a, NULL, NULL);
    case 8:
        return make(PICK(FORM_OVER, FORM_FLOOR_OVER, FORM_MODULO, FORM_POW), SK_REAL, number(in, depth), a,
                    NULL);
    case 9:
        return make(FORM_POWER, SK_REAL, number(in, depth),
                    one_in(3) ? make(FORM_NEGATIVE, SK_REAL, a, NULL, NULL) : integer_literal(below(6)),
                    NULL);
    default: {
        form op = PICK(FORM_PLUS, FORM_PLUS, FORM_MINUS, FORM_TIMES, FORM_TIMES, FORM_MIN, FORM_MAX);
        return one_in(2) ? make(op, SK_REAL, a, number(in, depth), NULL)
                         : make(op, SK_REAL, number(in, depth), a, NULL);
    }
    }
}

static node *random_integer(setting *in, int depth) {
    if (!in->no_draws && one_in(8))
        return one_in(3) ? make(FORM_BINOMIAL, SK_INTEGER, integer_literal(below(40)), number(in, 0), NULL)
                         : make(FORM_POISSON, SK_INTEGER,
                                one_in(2) ? real_literal(between(0, 12)) : number(in, 0), NULL, NULL);
    node *a = random_expression(in, one_in(5) ? SK_BOOLEAN : SK_INTEGER, depth);
    switch (below(6)) {
    case 0:
        return make(PICK(FORM_NEGATIVE, FORM_ABS, FORM_SIGN), SK_INTEGER, a, NULL, NULL);
    case 1:
        return make(PICK(FORM_INT, FORM_ROUND), SK_INTEGER, number(in, depth), NULL, NULL);
    case 2:
        return make(FORM_WHERE, SK_INTEGER, random_expression(in, SK_BOOLEAN, depth), a,
                    random_expression(in, SK_INTEGER, depth));
    default:
        return make(PICK(FORM_PLUS, FORM_MINUS, FORM_TIMES, FORM_FLOOR_OVER, FORM_MODULO, FORM_MIN, FORM_MAX),
                    SK_INTEGER, a, random_expression(in, SK_INTEGER, depth), NULL);
    }
}

static node *random_boolean(setting *in, int depth) {
    if (one_in(2)) {
        node *a = number(in, depth);
        return make(FORM_LESS + below(6), SK_BOOLEAN, a, number(in, depth), NULL);
    }
    form op = PICK(FORM_OR, FORM_AND, FORM_NOT, FORM_WHERE);
    node *a = random_expression(in, SK_BOOLEAN, depth),
         *b = op == FORM_NOT ? NULL : random_expression(in, SK_BOOLEAN, depth);
    return make(op, SK_BOOLEAN, a, b, op == FORM_WHERE ? random_expression(in, SK_BOOLEAN, depth) : NULL);
}

node *random_expression(setting *in, sk_value_type type, int depth) {
    if (depth <= 0 || one_in(5))
        return random_leaf(in, type);
    return (type == SK_REAL      ? random_real
            : type == SK_INTEGER ? random_integer
                                 : random_boolean)(in, depth - 1);
}

/* What is wild goes through a temporary and is kept in bounds, or NaN would soon be all that is compared. */
static node *bounded_wild_value(setting *in, tree_stage *stage) {
    in->wild = true;
    node *value = random_expression(in, SK_REAL, 3),
         *temporary = leaf(FORM_TEMPORARY, SK_REAL, in->temporary_count);
    in->wild = false;
    in->temporaries[in->temporary_count++] = SK_REAL;
    stage->statements[stage->count++] = (statement){temporary, value, NULL, FORM_EQUAL};
    if (one_in(4) && stage->count + 2 < MOST_STATEMENTS) {
        value = random_expression(in, SK_REAL, 1);
        stage->statements[stage->count++] =
            (statement){temporary, value, random_expression(in, SK_BOOLEAN, 1), FORM_TIMES};
    }
    node *small =
        make(FORM_LESS, SK_BOOLEAN, make(FORM_ABS, SK_REAL, temporary, NULL, NULL), integer_literal(4), NULL);
    return one_in(25) ? temporary : make(FORM_WHERE, SK_REAL, small, temporary, real_literal(between(-1, 1)));
}

void add_assignment(setting *in, tree_stage *stage, node *target) {
    if (!target || stage->count + 4 > MOST_STATEMENTS)
        return;
    statement made = {target, .symbol = target->type == SK_BOOLEAN || one_in(2)
                                            ? FORM_EQUAL
                                            : PICK(FORM_PLUS, FORM_PLUS, FORM_MINUS)};
    if (target->type == SK_REAL && one_in(8)) {
        made.symbol = PICK(FORM_TIMES, FORM_OVER);
        made.value = real_literal(made.symbol == FORM_TIMES ? between(0.5, 1) : between(1, 2));
    } else if (target->type == SK_REAL) {
        made.value = one_in(2)   ? bounded_wild_value(in, stage)
                     : one_in(4) ? number(in, 0)
                                 : make(FORM_TANH, SK_REAL, number(in, 2), NULL, NULL);
    } else {
        in->wild = one_in(3);
        made.value = random_expression(in, target->type, 2);
        in->wild = false;
        if (target->type == SK_INTEGER && !one_in(10))
            made.value = make(FORM_MODULO, SK_INTEGER, made.value, integer_literal(5), NULL);
    }
    made.condition = one_in(4) ? random_expression(in, SK_BOOLEAN, 1) : NULL;
    stage->statements[stage->count++] = made;
}
