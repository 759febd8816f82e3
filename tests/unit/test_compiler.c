/* What the compiler refuses, and how it says so; and what it finds out about stages. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "tests/unit/support/rig.h"
#include "tests/unit/support/small_description.h"

static small made;

static int begin(void **state) {
    (void)state;
    small_begin(&made);
    return 0;
}

/* The description is then small again. */
static void refused(sk_status status, const char *words) {
    sk_program *program = NULL;
    expect_refusal(sk_program_compile(&made.description,
                                      made.populations[0].count > 40 ? SK_MAX_NEURONS : SMALL_NEURONS,
                                      &program, &rig_error),
                   status, words);
    assert_null(program);
    small_begin(&made);
}

static sk_program *compiled(void) {
    sk_program *program;
    MUST(sk_program_compile(&made.description, SMALL_NEURONS, &program, &rig_error));
    small_begin(&made);
    return program;
}

static char *repeated(const char *first, const char *middle, size_t times, const char *last) {
    char *text = NEW(char, strlen(first) + times * strlen(middle) + strlen(last) + 1),
         *end = stpcpy(text, first);
    while (times--)
        end = stpcpy(end, middle);
    stpcpy(end, last);
    return text;
}

static void test_a_mistake_gets_its_place_and_cause(void **state) {
    (void)state;
    static const struct {
        const char *owner, *code, *words;
    } mistakes[] = {
        {"b", "v = 1\nv += taux", "population 'b', stage 0, line 2, column 6: 'taux' is not a field"},
        {"s", "trace = (1 +\n  # why\n  v)",
         "projection 's', stage 0, line 3, column 3: 'v' is not a field of the projection"},
        {"a", "v = 1; vv = 0", "line 1, column 8: 'vv' is not a field, and as a temporary it is never read"},
        {"a", "vv += 1", "column 1: 'vv' is not a field"},
        {"a", "tau = 3", "'tau' is a constant"},
        {"a", "dt = 3", "'dt' cannot be assigned"},
        {"a", "n = v", "column 1: a.n takes an integer, not a real"},
        {"a", "n /= 2", "a.n takes an integer"},
        {"a", "awake = n", "a.awake takes a boolean"},
        {"a", "spike = v", "an event takes a boolean"},
        {"a", "spike += 1", "takes only '='"},
        {"a", "awake = spike", "'spike' is read before any stage has assigned it"},
        {"s", "trace = spike_pre", "only its own neuron's stages"},
        {"a", "v = 0 if n", "column 7: 'if' takes a boolean"},
        {"a", "v = 0 if awake else 1", "write where(condition, a, b)"},
        {"a", "awake = n and awake", "column 11: 'and' takes a boolean"},
        {"a", "awake = 0 < v < 1", "column 15: comparisons do not chain"},
        {"a", "v = v ^ 2", "column 7: '^' has no meaning here; a power is written **"},
        {"a", "v = 2 \xc3\x97 v", "the byte 0xc3 is allowed only in a comment"},
        {"a", "v = 10ms", "the number 10 is followed by 'm'"},
        {"a", "v = 0x10", "followed by 'x'"},
        {"a", "v = 1e999", "too large"},
        {"a", "n = 9223372036854775808", "too large"},
        {"a", "v = (1", "expected ')', but the text ends"},
        {"a", "v = 1 +\n2", "line 1, column 8: expected a value, but the line ends"},
        {"a", "v = 1)", "found ')'"},
        {"a", "v == 1", "expected =, +=, -=, *= or /="},
        {"a", "v = erf(v)", "column 5: there is no function 'erf'"},
        {"a", "v = exp()", "exp is given 0 arguments, but takes 1"},
        {"a", "v = normal(1)", "takes 0, 2 or 4"},
        {"a", "v = min(1, 2, 3, 4, 5)", "expected ')'"},
        {"a", "v = table", "needs an index"},
        {"a", "v = table[0.5]", "an index takes an integer"},
        {"a", "v = tau[0]", "takes no index"},
        {"a", "v = b.v", "needs an index"},
        {"a", "v = c.v[0]", "there is no population or projection 'c'"},
        {"a", "v = b.u[0]", "'b' has no field 'u'"},
        {"a", "v = j", "'j' has no value here"},
        {"s", "trace = input_drive", "has no value here"},
        {"a", "v = a.v[0]; spike = true", "it assigns an event, so"},
    };
    for (size_t k = 0; k < SK_COUNT_OF(mistakes); k++) {
        small_stage(&made, mistakes[k].owner, SK_OVER_ALL, mistakes[k].code);
        refused(SK_INVALID, mistakes[k].words);
    }
    small_stage(&made, "a", SK_OVER_ALL, "v = ?")->label = "up\xff\ndate";
    refused(SK_INVALID, "population 'a', stage 'up??date', line 1, column 5");
}

#define REFUSED(change, status, words) \
    do {                               \
        change;                        \
        refused(status, words);        \
    } while (0)

static void test_bad_parts_are_refused(void **state) {
    (void)state;
    sk_field_description *fields = made.neuron_fields;
    sk_projection_description *s = &made.projection;
    const sk_array backwards = {(uint32_t[]){3, 2}, 2}, far = {(uint32_t[]){3, 64}, 2};
    REFUSED(made.description.dt_ms = NAN, SK_INVALID, "dt_ms");
    REFUSED(made.description.population_count = 0, SK_INVALID, "no population");
    REFUSED(made.populations[1].first = 39, SK_INVALID, "neuron 39 is in population 'a' too");
    REFUSED(made.populations[1].first = UINT32_MAX, SK_INVALID, "do not fit the graph's 64");
    REFUSED(made.populations[1].neurons = backwards, SK_INVALID, "ascending and distinct");
    REFUSED(made.populations[1].neurons = far, SK_INVALID, "include 64");
    REFUSED(s->name = "a", SK_INVALID, "given twice");
    REFUSED(s->name = "a\"); }\n", SK_INVALID, "is not a name");
    REFUSED(fields[FIELD_X].name = "step", SK_INVALID, "has a meaning already");
    REFUSED(fields[FIELD_X].name = "burst", SK_INVALID, "given twice");
    REFUSED(fields[FIELD_X].type = 9, SK_INVALID, "unknown type");
    REFUSED(fields[FIELD_X].expression = "v", SK_INVALID,
            "field 'a.x', line 1, column 1: 'v' is not a constant");
    REFUSED(fields[FIELD_X].expression = "tau", SK_INVALID, "has no value yet");
    REFUSED(fields[FIELD_X].takes_reward = true, SK_INVALID, "to take rewards");
    REFUSED(fields[FIELD_N].number = 0.5, SK_INVALID, "not a whole number");
    REFUSED(fields[FIELD_N].number = 0x1p31, SK_INVALID, "not a whole number that its type holds");
    REFUSED(made.edge_fields[FIELD_W].number = 1e39, SK_INVALID, "not finite in its type");
    REFUSED(fields[FIELD_N].values = far, SK_INVALID, "2 values, but needs 40");
    REFUSED((fields[FIELD_TAU].values = (sk_array){&(double){NAN}, 1}), SK_INVALID, "value 0 is not finite");
    REFUSED(s->targets.population = "s", SK_INVALID, "no such population");
    REFUSED(s->targets.count = 25, SK_INVALID, "do not fit the population's 24");
    REFUSED(s->rule = SK_WIRE_ONE_TO_ONE, SK_INVALID, "40 sources and 24 targets");
    REFUSED((s->rule = SK_WIRE_LIST, s->i = backwards, s->j = far), SK_INVALID, "edge 1 has position 64");
    REFUSED((s->rule = SK_WIRE_LIST, s->i = backwards), SK_INVALID, "2 sources and 0 targets");
    REFUSED((s->rule = SK_WIRE_PROBABILITY, s->probability = 1.5), SK_INVALID, "not from 0 to 1");
    REFUSED((s->rule = SK_WIRE_EXPRESSION, s->expression = "w"), SK_INVALID, "has a value for each edge");
    REFUSED((s->rule = SK_WIRE_IN_DEGREE, s->number = 41, s->distinct = true), SK_INVALID,
            "41 distinct edges from 40 choices");
    REFUSED(s->distinct = true, SK_INVALID, "distinct is only for");
    REFUSED(s->rule = 40, SK_INVALID, "no wiring");
    REFUSED(small_stage(&made, "c", SK_OVER_ALL, ""), SK_INVALID, "no population or projection 'c'");
    REFUSED(small_stage(&made, "", SK_OVER_ALL, ""), SK_INVALID, "no owner");
    REFUSED(small_stage(&made, "a", SK_OVER_SOURCE_EVENT, ""), SK_INVALID, "only a projection's");
    REFUSED(small_stage(&made, "a", SK_OVER_EVENT, ""), SK_INVALID, "which no earlier stage assigns");
    REFUSED(small_stage(&made, "a", SK_OVER_ALL, "")->phase = 1, SK_INVALID, "phase");
    REFUSED(small_stage(&made, "s", SK_OVER_SOURCE_EVENT, "")->delay = "w", SK_INVALID,
            "must be a constant integer");
    REFUSED(small_stage(&made, "s", SK_OVER_SOURCE_EVENT, "")->event = "v", SK_INVALID, "has no event 'v'");
    small_stage(&made, "a", SK_OVER_ALL, "spike = true");
    REFUSED(small_stage(&made, "a", SK_OVER_ALL, "spike = false"), SK_INVALID,
            "an earlier stage assigns already");
}

static void test_limits_are_refused_before_anything_is_made(void **state) {
    (void)state;
    sk_projection_description *s = &made.projection;
    REFUSED(made.description.population_count = SK_MAX_POPULATIONS + 1, SK_LIMIT, "populations");
    REFUSED(made.description.projection_count = SK_MAX_PROJECTIONS + 1, SK_LIMIT, "projections");
    REFUSED(made.description.field_count = SK_MAX_FIELDS, SK_LIMIT, "fields");
    REFUSED(made.description.stage_count = SK_MAX_STAGES + 1, SK_LIMIT, "stages");
    REFUSED(made.populations[0].event_count = SK_MAX_EVENTS, SK_LIMIT, "events");
    REFUSED(made.own[1].length = SK_MAX_TABLE + 1, SK_LIMIT, "entries");
    REFUSED(s->name = repeated("", "s", SK_MAX_NAME + 1, ""), SK_LIMIT, "bytes of a name");
    REFUSED((s->rule = SK_WIRE_TOTAL, s->number = UINT64_MAX), SK_LIMIT, "edges");
    REFUSED((s->rule = SK_WIRE_IN_DEGREE, s->number = SK_MAX_EDGES), SK_LIMIT, "edges in all");
    REFUSED(small_stage(&made, "a", SK_OVER_ALL, repeated("", " ", SK_MAX_CODE + 1, "")), SK_LIMIT,
            "bytes of text");
    static const char *const nests[] = {"(", "-", "not ", "exp(", "2 ** ", "table["};
    for (size_t k = 0; k < SK_COUNT_OF(nests); k++)
        REFUSED(small_stage(&made, "a", SK_OVER_ALL, repeated("v = ", nests[k], 40000, "1")), SK_LIMIT,
                "nested");
    REFUSED(small_stage(&made, "a", SK_OVER_ALL, repeated("v = v", " + v", SK_MAX_OPERATIONS, "")), SK_LIMIT,
            "operations");

    static const struct {
        sk_rule_kind rule;
        const char *code, *words;
    } large[] = {{SK_WIRE_ALL_TO_ALL, "", "edges in all"},
                 {SK_WIRE_PROBABILITY, "", "edges in all"},
                 {SK_WIRE_EXPRESSION, "", "pairs"},
                 {SK_WIRE_ONE_TO_ONE, " + trace", "a step could take"}};
    for (size_t k = 0; k < SK_COUNT_OF(large); k++) {
        made.description.population_count = 1;
        made.populations[0].count = SK_MAX_NEURONS;
        s->targets.population = "a", s->rule = large[k].rule, s->probability = 0.01;
        REFUSED(small_stage(&made, "s", SK_OVER_ALL, repeated("trace = 1", large[k].code, 5000, "")),
                SK_LIMIT, large[k].words);
    }
}

static void test_stages_run_at_once_where_they_can(void **state) {
    (void)state;
    static const struct {
        const char *code;
        sk_order order;
    } stages[] = {
        {"v_post += w", SK_SUMMED},
        {"_scaled = w * x_pre / tau_post; v_post -= _scaled * table[j % 5] if awake_post", SK_SUMMED},
        {"v_post += w if n_post == 0", SK_BY_TARGET},
        {"v_post += w * uniform()", SK_BY_TARGET},
        {"v_post += trace; trace *= 0.9", SK_BY_TARGET},
        {"v_post += w * (v_pre - v_post)", SK_BY_TARGET},
        {"trace += v_pre * v_post", SK_INDEPENDENT},
        {"n_pre += 1", SK_BY_SOURCE},
        {"n_pre += 1; n_post += 1", SK_SERIAL},
        {"v_post += b.v[0]", SK_SERIAL},
        {"total += w", SK_SERIAL},
    };
    for (size_t k = 0; k < SK_COUNT_OF(stages); k++) {
        small_stage(&made, "s", SK_OVER_SOURCE_EVENT, stages[k].code);
        sk_program *program = compiled();
        expect_number(stages[k].code, program->stages->order, stages[k].order);
        sk_program_free(program);
    }
}

static void test_workers_wait_only_where_fields_cross(void **state) {
    (void)state;
    for (int gaps = 0; gaps < 2; gaps++) {
        small_stage(&made, "s", SK_OVER_ALL, gaps ? "v_post += w * v_pre" : "v_post += w * x_pre");
        small_stage(&made, "a", SK_OVER_ALL, "v *= exp(-dt / tau); spike = v > 1");
        small_stage(&made, "s", SK_OVER_SOURCE_EVENT, "v_post += trace; trace += 1");
        small_stage(&made, "s", SK_OVER_TARGET_EVENT, "trace -= v_post");
        sk_program *program = compiled();
        for (uint32_t k = 0; k < program->stage_count; k++)
            expect_number("whether a stage waits", program->stages[k].waits, gaps && k < 2);
        sk_program_free(program);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(test_a_mistake_gets_its_place_and_cause, begin),
        cmocka_unit_test_setup(test_bad_parts_are_refused, begin),
        cmocka_unit_test_setup(test_limits_are_refused_before_anything_is_made, begin),
        cmocka_unit_test_setup(test_stages_run_at_once_where_they_can, begin),
        cmocka_unit_test_setup(test_workers_wait_only_where_fields_cross, begin),
    };
    return rig_main_on_host(tests, SK_COUNT_OF(tests));
}
