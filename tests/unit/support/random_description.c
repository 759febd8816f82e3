#include "tests/unit/support/random_description.h"

#include "tests/unit/support/random_code.h"

#define WAY(via) (1U << SK_VIA_##via)

void *random_values(sk_field_type type, size_t count) {
    void *values = NEW(double, count);
    for (size_t k = 0; k < count; k++) {
        if (type == SK_FIELD_F64)
            ((double *)values)[k] = between(-1, 1);
        else if (type == SK_FIELD_F32)
            ((float *)values)[k] = (float)between(-1, 1);
        else if (type == SK_FIELD_I32)
            ((int32_t *)values)[k] = (int32_t)below(9) - 4;
        else if (type == SK_FIELD_I64)
            ((int64_t *)values)[k] = (int64_t)below(9) - 4;
        else
            ((uint8_t *)values)[k] = !one_in(3);
    }
    return values;
}

/* ---- Neurons and wiring ---- */

static void make_graph(tree *made, uint32_t neurons) {
    sk_wiring *wiring = &made->wiring;
    *wiring = (sk_wiring){neurons, 0, NEW(uint32_t, neurons + 1), NULL, NULL};
    for (uint32_t k = 0; k < neurons; k++)
        wiring->indptr[k + 1] = wiring->edges += below(7);
    wiring->targets = draw_indices(wiring->edges, neurons);
    wiring->weights = NEW(int16_t, wiring->edges);
    for (uint32_t edge = 0; edge < wiring->edges; edge++)
        wiring->weights[edge] = (int16_t)((int)below(9) - 3);
}

/* They are ranges in any order, or else interleaved. Some neurons may be in none. */
static void make_populations(tree *made) {
    int count = 1 + (int)below(MOST_POPULATIONS), turn = (int)below(count);
    uint32_t neurons = one_in(3) ? below(5) : 0, left[MOST_POPULATIONS], first = neurons;
    for (int k = 0; k < count; k++) {
        neurons += left[k] = made->sizes[k] =
            (uint32_t)(one_in(2) ? 1 + below(150) : PICK(1, 31, 33, 64, 65, 257, 300));
        made->neurons[k] = NEW(uint32_t, made->sizes[k]);
    }
    bool interleaved = one_in(3);
    for (uint32_t neuron = first; neuron < neurons; neuron++) {
        for (turn = interleaved ? (int)below(count) : turn; !left[turn];)
            turn = (turn + 1) % count;
        made->neurons[turn][made->sizes[turn] - left[turn]--] = neuron;
    }
    static const char *const events[] = {"burst"};
    for (int k = 0; k < count; k++) {
        sk_population_description *population = &made->populations[k];
        *population = (sk_population_description){text_of("p%d", k), .events = events, .event_count = 1};
        if (interleaved || one_in(4))
            population->neurons = (sk_array){made->neurons[k], made->sizes[k]};
        else
            population->first = made->neurons[k][0], population->count = made->sizes[k];
        made->emitters[k][0] = made->emitters[k][1] = NOBODY;
    }
    made->description.population_count = count;
    make_graph(made, neurons);
}

static sk_end_description make_end(const tree *made, int population, uint32_t count) {
    uint32_t size = made->sizes[population];
    sk_end_description end = {.population = made->populations[population].name};
    if (count < size && one_in(2))
        end.members = (sk_array){draw_ascending(count, size), count};
    else if (count < size)
        end.first = below(size - count + 1), end.count = count;
    return end;
}

static sk_array make_positions(const sk_end_description *end, uint32_t choices, size_t count,
                               bool ascending) {
    uint32_t *positions = draw_indices(count, choices);
    for (size_t k = 0; k < count; k++) {
        uint32_t choice = ascending ? (uint32_t)(k * choices / count) : positions[k];
        positions[k] =
            end->members.data ? ((const uint32_t *)end->members.data)[choice] : end->first + choice;
    }
    return (sk_array){positions, count};
}

static void make_projection(tree *made, int index) {
    sk_projection_description *given = &made->projections[index];
    int from = made->sources[index] = (int)below(made->description.population_count);
    int to = made->targets[index] = one_in(3) ? from : (int)below(made->description.population_count);
    uint32_t sources = one_in(3) ? 1 + below(made->sizes[from]) : made->sizes[from];
    uint32_t targets = one_in(3) ? 1 + below(made->sizes[to]) : made->sizes[to];
    *given = (sk_projection_description){text_of("s%d", index), .rule = below(SK_WIRE_OUT_DEGREE + 1)};
    if (given->rule == SK_WIRE_ONE_TO_ONE)
        sources = targets = (uint32_t)sk_min(sources, targets);
    if (given->rule == SK_WIRE_ALL_TO_ALL)
        sources = (uint32_t)sk_min(sources, 1500 / targets);
    given->sources = make_end(made, from, sources);
    given->targets = make_end(made, to, targets);
    size_t edges = one_in(15) ? 0 : below(1200);
    double pairs = (double)sources * targets;
    given->no_self = given->rule >= SK_WIRE_ALL_TO_ALL && sources > 1 && targets > 1 && one_in(2);
    given->distinct = given->rule >= SK_WIRE_TOTAL && one_in(2);
    if (given->rule == SK_WIRE_LIST) {
        given->i = make_positions(&given->sources, sources, edges, one_in(2));
        given->j = make_positions(&given->targets, targets, edges, one_in(4));
    } else if (given->rule == SK_WIRE_GRAPH) {
        size_t listed = below(made->wiring.edges + 1);
        *(one_in(2) ? &given->only : &given->without) =
            (sk_array){one_in(2) ? draw_ascending(listed, made->wiring.edges) : NULL, listed};
    } else if (given->rule == SK_WIRE_PROBABILITY || given->rule == SK_WIRE_EXPRESSION) {
        given->probability = (double)edges < pairs ? (double)edges / pairs : 1;
    } else if (given->rule == SK_WIRE_TOTAL) {
        given->no_self &= from != to || (sources == made->sizes[from] && targets == sources);
        given->number = given->distinct ? sk_min(edges, sources * (targets - given->no_self)) : edges;
    } else if (given->rule > SK_WIRE_TOTAL) {
        uint32_t choices = (given->rule == SK_WIRE_IN_DEGREE ? sources : targets) - given->no_self;
        given->number = given->distinct ? sk_min(below(7), choices) : below(7);
    }
}

/* ---- Fields ---- */

static tree_field *add_field(tree *made, int population, int projection, sk_field_description given) {
    const char *owner = population != NOBODY   ? made->populations[population].name
                        : projection != NOBODY ? made->projections[projection].name
                                               : NULL;
    bool each = !given.shared && !given.length;
    given.name = text_of("f%d", made->field_count);
    tree_field *field = &made->fields[made->field_count];
    *field = (tree_field){given,
                          population,
                          projection,
                          each && population != NOBODY,
                          each && projection != NOBODY,
                          .name = owner ? text_of("%s.%s", owner, given.name) : given.name};
    return field; /* counted once it has its first value, which must not read it */
}

static setting setting_for(tree *made, const tree_field *field) {
    return (setting){made,
                     field->population,
                     field->projection,
                     field->per_neuron || field->per_edge || field->given.length,
                     field->per_edge,
                     field->per_edge,
                     NOBODY,
                     .constant = field->given.constant};
}

static void add_random_field(tree *made, int population, int projection, sk_field_description given) {
    tree_field *field = add_field(made, population, projection, given);
    size_t count = field->per_neuron ? made->sizes[population]
                   : field->per_edge ? made->projections[projection].i.count
                                     : sk_max(given.length, 1);
    setting in = setting_for(made, field);
    in.population = given.length ? NOBODY : population;
    if (count && one_in(3))
        field->given.values = (sk_array){random_values(given.type, count), count};
    else if (one_in(5))
        field->given.number = value_type_of(given.type) == SK_REAL ? between(-1, 1) : below(2);
    else
        field->first = random_expression(&in, value_type_of(given.type), 2);
    made->field_count++;
}

static void add_random_fields(tree *made, int population, int projection, bool checked) {
    bool has_elements = population != NOBODY || projection != NOBODY;
    for (int k = 0, count = 2 + (int)below(5); k < count; k++) {
        sk_field_description given = {.type = one_in(2) ? SK_FIELD_F64 : below(SK_FIELD_BOOL + 1),
                                      .constant = one_in(3) || (made->only_sums && projection != NOBODY),
                                      .shared = !has_elements || one_in(5),
                                      .length = one_in(8) ? 1 + below(300) : 0,
                                      .unchecked = !checked};
        if (population != NOBODY && k < 2) /* for sums and their guards */
            given = (sk_field_description){.type = k ? SK_FIELD_BOOL : below(2), .unchecked = !checked};
        given.takes_reward = given.shared && !given.length && !given.constant && given.type == SK_FIELD_F64;
        add_random_field(made, population, projection, given);
    }
}

/* Two delays, and then two weights. */
static void add_set_aside_fields(tree *made, int projection) {
    for (int k = 0; k < 4; k++) {
        sk_field_description given = {.type = k < 2       ? SK_FIELD_I32 + below(2)
                                              : one_in(3) ? SK_FIELD_F64
                                                          : SK_FIELD_F32,
                                      .constant = true,
                                      .shared = k < 2 && one_in(3)};
        tree_field *field = add_field(made, NOBODY, projection, given);
        node *least = integer_literal((int64_t)PICK(0, 0, 1, 2, 5, 31));
        node *drawn = k < 2 ? make(FORM_UNIFORM, SK_REAL, integer_literal(0),
                                   integer_literal((int64_t)PICK(2, 4, 9, MOST_DELAY - 31)), NULL)
                            : make(FORM_UNIFORM, SK_REAL, real_literal(PICK(-0.1, 0.02, 0.05)),
                                   real_literal(PICK(0.1, -0.05)), NULL);
        field->first =
            k < 2 ? make(FORM_PLUS, SK_INTEGER, least, make(FORM_INT, SK_INTEGER, drawn, NULL, NULL), NULL)
            : one_in(5) ? real_literal(PICK(0.1, 0.25))
                        : drawn;
        field->set_aside = true;
        made->field_count++;
    }
}

static int first_field(const tree *made, int population, int projection, bool set_aside) {
    int k = 0;
    while (made->fields[k].population != population || made->fields[k].projection != projection ||
           made->fields[k].set_aside != set_aside)
        k++;
    return k;
}

/* ---- Stages ---- */

typedef struct {
    tree *made;
    bool local; /* only events cross between neurons, which lets a GPU run several steps between barriers */
    int weights_used[MOST_PROJECTIONS];
} planner;

static tree_stage *add_stage(tree *made, int population, int projection, sk_over over, setting *in) {
    int index = (int)made->description.stage_count++;
    sk_stage_description *given = &made->given_stages[index];
    tree_stage *stage = &made->stages[index];
    *given = (sk_stage_description){population != NOBODY   ? made->populations[population].name
                                    : projection != NOBODY ? made->projections[projection].name
                                                           : "",
                                    over, .every = 0};
    *stage = (tree_stage){population, projection, 0, NOBODY, .count = 0};
    bool edges = projection != NOBODY && over != SK_OVER_ONCE;
    *in = (setting){made,  population, projection, over != SK_OVER_ONCE,
                    edges, edges,      index,      .apart = !one_in(6)};
    if (over <= SK_OVER_ONCE && one_in(5))
        given->phase = below(given->every = 2 + below(2));
    if (over >= SK_OVER_EVENT && one_in(4) && (edges || made->emitters[population][1] != NOBODY))
        stage->event = 1, given->event = "burst";
    if (over >= SK_OVER_SOURCE_EVENT && !one_in(over == SK_OVER_SOURCE_EVENT ? 5 : 2))
        given->delay =
            made->fields[stage->delay = first_field(made, NOBODY, projection, true) + (int)below(2)]
                .given.name;
    return stage;
}

static void add_statements(setting *in, tree_stage *stage, unsigned ways) {
    for (int k = 1 + (int)below(3); k > 0; k--)
        add_assignment(in, stage, random_target(in, ways));
}

static void add_emitter(planner *plan, int population, int event) {
    setting in;
    tree_stage *stage = add_stage(plan->made, population, NOBODY, SK_OVER_ALL, &in);
    in.apart = true;
    add_statements(&in, stage, WAY(SELF));
    node *target = make(FORM_EVENT, SK_BOOLEAN, NULL, NULL, NULL);
    target->which = event;
    node *chance = make(FORM_PLUS, SK_REAL, real_literal(PICK(0.02, 0.1, 0.1, 0.3, 2)),
                        make(FORM_TIMES, SK_REAL, real_literal(0.05),
                             make(FORM_SIN, SK_REAL, random_expression(&in, SK_REAL, 1), NULL, NULL), NULL),
                        NULL);
    node *fires = make(FORM_LESS, SK_BOOLEAN, make(FORM_UNIFORM, SK_REAL, NULL, NULL, NULL), chance, NULL);
    stage->statements[stage->count++] =
        (statement){target, fires, one_in(8) ? random_expression(&in, SK_BOOLEAN, 1) : NULL, FORM_EQUAL};
    plan->made->emitters[population][event] = in.stage;
    if (one_in(3))
        add_assignment(&in, stage, random_target(&in, WAY(SELF)));
}

static void add_summed(planner *plan, int projection) {
    tree *made = plan->made;
    setting in;
    tree_stage *stage = add_stage(made, NOBODY, projection, SK_OVER_SOURCE_EVENT, &in);
    in.constant = in.no_draws = stage->summed = true;
    int sum = first_field(made, made->targets[projection], NOBODY, false);
    for (int k = 1 + one_in(4); k > 0; k--) {
        node *amount = plan->weights_used[projection] < 2 && !one_in(4)
                           ? field_node(made,
                                        first_field(made, NOBODY, projection, true) + 2 +
                                            plan->weights_used[projection]++,
                                        SK_VIA_SELF)
                           : make(FORM_TIMES, SK_REAL, real_literal(PICK(0.125, 0.01)),
                                  random_expression(&in, below(2), 1), NULL);
        stage->statements[stage->count++] = (statement){
            field_node(made, sum, SK_VIA_TARGET), amount,
            one_in(3) ? field_node(made, sum + 1, SK_VIA_TARGET) : NULL, one_in(4) ? FORM_MINUS : FORM_PLUS};
    }
}

static void add_ordered(planner *plan, int projection) {
    tree *made = plan->made;
    setting in;
    tree_stage *stage =
        add_stage(made, NOBODY, projection,
                  PICK(SK_OVER_SOURCE_EVENT, SK_OVER_SOURCE_EVENT, SK_OVER_TARGET_EVENT, SK_OVER_ALL), &in);
    made->given_stages[in.stage].ordered = true;
    in.apart |= plan->local;
    if (one_in(3)) { /* as for gap junctions */
        int target = first_field(made, made->targets[projection], NOBODY, false);
        in.constant = true;
        node *amount = make(FORM_TIMES, SK_REAL, real_literal(0.1), random_expression(&in, SK_REAL, 1), NULL);
        stage->statements[stage->count++] = (statement){
            field_node(made, target, SK_VIA_TARGET), amount,
            one_in(3) ? random_expression(&in, SK_BOOLEAN, 1) : NULL, PICK(FORM_PLUS, FORM_MINUS)};
        return;
    }
    in.own_end_only = plan->local || one_in(2);
    add_statements(&in, stage,
                   WAY(SELF) | (plan->local || !one_in(4) ? WAY(TARGET)
                                : one_in(2)               ? WAY(SOURCE)
                                                          : ~0U));
}

static void add_other(planner *plan) {
    tree *made = plan->made;
    int population = (int)below(made->description.population_count);
    int projection =
        made->description.projection_count ? (int)below(made->description.projection_count) : NOBODY;
    setting in;
    if (projection != NOBODY && one_in(2)) {
        if (one_in(2) && !made->only_sums)
            add_ordered(plan, projection);
        else
            for (int k = 1 + (int)below(3); k > 0; k--)
                add_summed(plan, (int)below(made->description.projection_count));
    } else if (!plan->local && one_in(4)) {
        tree_stage *stage = add_stage(made, one_in(2) ? population : NOBODY, NOBODY, SK_OVER_ONCE, &in);
        in.apart = false;
        add_statements(&in, stage, WAY(SHARED) | WAY(INDEX));
    } else {
        bool after_spike = made->emitters[population][0] != NOBODY && one_in(2);
        tree_stage *stage =
            add_stage(made, population, NOBODY, after_spike ? SK_OVER_EVENT : SK_OVER_ALL, &in);
        in.apart |= plan->local;
        add_statements(&in, stage, !plan->local && one_in(6) ? ~0U : WAY(SELF));
    }
}

static void make_stages(tree *made) {
    planner plan = {made, one_in(3) || made->only_sums, {0}};
    for (int k = (int)below(3); k > 0; k--)
        add_other(&plan);
    for (int population = 0; population < (int)made->description.population_count; population++)
        for (int event = 0; event < EVENTS; event++)
            if (!one_in(event ? 2 : 12))
                add_emitter(&plan, population, event);
    for (int k = 3 + (int)below(7); k > 0; k--)
        add_other(&plan);
}

static tree *make_description(bool only_sums) {
    tree *made = NEW(tree, 1);
    made->only_sums = only_sums;
    made->description = (sk_description){PICK(0.1, 1, 0.025), draw(), .populations = made->populations,
                                         .projections = made->projections, .stages = made->given_stages};
    bool checked = one_in(4);
    make_populations(made);
    add_random_fields(made, NOBODY, NOBODY, checked);
    for (int k = 0; k < (int)made->description.population_count; k++)
        add_random_fields(made, k, NOBODY, checked);
    made->description.projection_count = one_in(12) ? 0 : 1 + below(MOST_PROJECTIONS);
    for (int k = 0; k < (int)made->description.projection_count; k++) {
        make_projection(made, k);
        setting in = {made, NOBODY, k, .has_ends = true, .stage = NOBODY, .constant = true};
        if (made->projections[k].rule == SK_WIRE_EXPRESSION)
            made->probabilities[k] =
                make(FORM_TIMES, SK_REAL, real_literal(made->projections[k].probability),
                     make(FORM_COS, SK_REAL, random_expression(&in, SK_REAL, 2), NULL, NULL), NULL);
        add_random_fields(made, NOBODY, k, checked);
        add_set_aside_fields(made, k);
    }
    make_stages(made);
    print_description(made);
    return made;
}

tree *random_description(void) {
    return make_description(false);
}

tree *random_summed_description(void) {
    return make_description(true);
}
