/* Batches of descriptions whose trials have their own first values, inputs and changes. */
#include <stdlib.h>

#include "tests/unit/support/job.h"
#include "tests/unit/support/random_description.h"

static bool on_gpu(void) {
    return sk_device_describe(tested.device)->backend == SK_CUDA;
}

/* ---- Random descriptions ---- */

static const tree *random_tree;
static size_t random_trials_in_blocks;

static void draw_change(const job *work, sk_trial_change *change) {
    (void)work;
    change->inputs = random_inputs(random_tree, change->step, &change->input_count);
}

/* A field of edges gets one value for all, since only the wiring knows how many there are. */
static bool draw_first_values(const job *work, const tree_field *chosen, sk_first_values *values) {
    sk_field field;
    MUST(sk_model_find_first(&work->spec.params, work->wiring.neurons, chosen->name, &(uint32_t){0}, &field,
                             &rig_error));
    size_t places = field.count && one_in(2) ? 1 + below(2 * field.count) : 0;
    size_t count = one_in(3) || !field.count ? 1 : places ? places : field.count;
    *values = (sk_first_values){chosen->name,
                                field.type,
                                random_values(chosen->given.type, count),
                                count,
                                places ? draw_indices(places, (uint32_t)field.count) : NULL,
                                places};
    return !field.feeds_wiring && !(chosen->set_aside && value_type_of(chosen->given.type) == SK_INTEGER);
}

static void random_case(unsigned number) {
    const tree *made = random_tree = number % 8 == 7 ? random_description() : random_summed_description();
    sk_program *program;
    MUST(sk_program_compile(&made->description, made->wiring.neurons, &program, &rig_error));
    job work =
        make_job(made->wiring, sk_params_of_program(program), rig_quick ? 5 : 30, (uint64_t)PICK(1, 9, 40));
    sk_readout_spec readout = draw_readout(made->wiring.neurons);
    sk_first_values common, own;
    work.spec.readout = one_in(3) ? &readout : NULL;
    work.spec.expected_trials = rig_quick ? 1000 : (uint64_t)PICK(20, 1000);
    work.spec.firsts = &common;
    work.spec.first_count = draw_first_values(&work, &made->fields[below(made->field_count)], &common);
    const uint32_t *varied = draw_indices(6, made->field_count);
    for (sk_trial *trial = work.trials; trial < work.trials + work.count; trial++) {
        trial->inputs = random_inputs(made, 0, &trial->input_count);
        give_changes(&work, trial, 2, draw_change);
        for (uint32_t k = below(5); k > 0; k--)
            if (draw_first_values(&work, &made->fields[varied[below(6)]], &own))
                give_first_values(&work, trial, own);
    }
    if (job_is_sound(&work))
        MUST(run_job(&work, work.count));
    random_trials_in_blocks += work.finished_in_blocks;
    sk_program_free(program);
}

static void random_descriptions(void **state) {
    (void)state;
    const char *cases = getenv("SPIKED_TEST_CASES");
    unsigned count = cases ? (unsigned)strtoul(cases, NULL, 10) : 24;
    random_trials_in_blocks = 0;
    rig_cases(count, cases ? count : 3, random_case);
    assert_true(!on_gpu() || random_trials_in_blocks > 0);
}

/* ---- Networks that are mostly at rest ---- */

enum { LARGE = 2600, MIDDLE = 600, SMALL = 40, NEURONS = LARGE + MIDDLE + SMALL, DRIVEN = 12 };

/* The middle population is the graph's even neurons from LARGE on, and the small one lies between them. */
static sk_program *compile_sparse(bool has_long_delays) {
    static const sk_field_description own[] = {{"gains", .constant = true, .length = 9, .number = 1},
                                               {"scale", .constant = true, .shared = true, .number = 1}};
    static const sk_field_description cell[] = {
        {"rest", .constant = true, .shared = true, .number = -2},
        {"tau", .constant = true, .shared = true, .number = 3},
        {"threshold", .constant = true, .expression = "uniform(0.9, 1.1)"},
        {"kind", .type = SK_FIELD_I32, .constant = true, .expression = "i % 3"},
        {"strength", .constant = true, .number = 1},
        {"v", .expression = "where(i % 501 == 7, uniform(-2, 2), rest)"},
        {"g", .type = SK_FIELD_F32},
        {"wait", .type = SK_FIELD_I32},
        {"awake", .type = SK_FIELD_BOOL, .number = 1}};
    static const char update[] =
        "awake = wait <= 0; wait -= not awake\n"
        "v = rest + (v - rest) * exp(-dt / tau) + g + input_drive + input_events if awake\n"
        "v += 4 * binomial(1, input_rate * dt / 1000); g *= 0.5; spike = v > threshold";
    const sk_field_description edge[] = {
        {"delay", .type = SK_FIELD_I32, .constant = true,
         .expression = has_long_delays ? "3 + edge % 40" : "edge % 5"},
        {"w", .constant = true, .expression = "(edge % 4 - 0.7) * gains[3 * kind_pre + kind_post]"},
        {"x", .type = SK_FIELD_F32, .constant = true, .expression = "uniform(0.5, 2) * scale"}};
    uint32_t *middle = NEW(uint32_t, MIDDLE), *small = NEW(uint32_t, SMALL);
    for (uint32_t k = 0; k < MIDDLE; k++)
        middle[k] = LARGE + k + (uint32_t)sk_min(k, SMALL);
    for (uint32_t k = 0; k < SMALL; k++)
        small[k] = LARGE + 2 * k + 1;
    const sk_population_description populations[] = {
        {"a", .count = LARGE, .fields = cell, SK_COUNT_OF(cell)},
        {"b", {middle, MIDDLE}, .fields = cell, SK_COUNT_OF(cell)},
        {"c", {small, SMALL}, .fields = cell, SK_COUNT_OF(cell)}};
    static const char *const ends[][3] = {
        {"aa", "a", "a"}, {"ab", "a", "b"}, {"bc", "b", "c"}, {"ca", "c", "a"}};
    static const char *const amounts[] = {"g_post += w", "v_post += x if awake_post",
                                          "g_post += 1.5 * strength_pre",
                                          "g_post += 0.75; v_post -= 0.1 * w"};
    sk_projection_description projections[4];
    sk_stage_description stages[10];
    for (int k = 0; k < 4; k++) {
        projections[k] = (sk_projection_description){
            ends[k][0],         {.population = ends[k][1]}, {.population = ends[k][2]},
            SK_WIRE_OUT_DEGREE, .number = k ? 1 : 3,        .fields = edge,
            SK_COUNT_OF(edge)};
        stages[3 + k] =
            (sk_stage_description){ends[k][0], SK_OVER_SOURCE_EVENT, amounts[k], .delay = "delay"};
    }
    for (int k = 0; k < 3; k++) {
        stages[k] = (sk_stage_description){populations[k].name, SK_OVER_ALL, .code = update};
        stages[7 + k] =
            (sk_stage_description){populations[k].name, SK_OVER_EVENT, .code = "v = rest; wait = 4"};
    }
    sk_description description = {0.1, 5, own, 2, populations, 3, projections, 4, stages, 10};
    sk_program *program;
    MUST(sk_program_compile(&description, NEURONS, &program, &rig_error));
    return program;
}

static void draw_stimulus(const job *work, sk_trial_change *change) {
    sk_input *inputs = NEW(sk_input, 4);
    const uint32_t *driven = draw_indices(DRIVEN, NEURONS);
    uint64_t *steps = NEW(uint64_t, DRIVEN);
    for (int k = 0; k < DRIVEN; k++)
        steps[k] = change->step + below(work->spec.steps / 2);
    inputs[0] = steady_input(SK_POISSON, driven, DRIVEN, 900);
    inputs[1] = steady_input(SK_DRIVE, draw_indices(3, NEURONS), 3, 0.8);
    inputs[1].on_steps = (inputs[1].period = 17) / 2;
    inputs[2] = steady_input(SK_EVENTS, draw_indices(DRIVEN, NEURONS), DRIVEN, 3.5);
    inputs[2].steps = steps;
    inputs[3] = steady_input(SK_SILENCE, driven, 2, 0);
    *change = (sk_trial_change){change->step, inputs, 1 + below(4), NULL, 0};
}

static sk_first_values some_values(const char *name, double low, double high, size_t places, uint32_t size) {
    size_t count = sk_max(places, 1);
    double *values = NEW(double, count);
    for (size_t k = 0; k < count; k++)
        values[k] = between(low, high);
    return (sk_first_values){name, SK_F64, values, count, places ? draw_indices(places, size) : NULL, places};
}

static job sparse_job(const sk_program *program, size_t count) {
    sk_wiring wiring = {NEURONS, 0, NEW(uint32_t, NEURONS + 1), NULL, NULL};
    job work = make_job(wiring, sk_params_of_program(program), count, rig_quick ? 60 : 200);
    work.spec.active_counts = true;
    for (sk_trial *trial = work.trials; trial < work.trials + count; trial++) {
        sk_trial_change first = {0};
        draw_stimulus(&work, &first);
        trial->inputs = first.inputs;
        trial->input_count = first.input_count;
        give_changes(&work, trial, 2, draw_stimulus);
    }
    return work;
}

static void sparse_case(unsigned number) {
    sk_program *program = compile_sparse(number % 2);
    job work = sparse_job(program, rig_quick ? 7 : 40);
    work.spec.expected_trials = number < 2 ? 5 : 500;
    sk_readout_spec readout = {draw_ascending(NEURONS, NEURONS), NEURONS, 2,
                               draw_matrix(3, NEURONS, SK_F32, false)};
    work.spec.readout = number % 3 ? NULL : &readout;
    for (sk_trial *trial = work.trials; trial < work.trials + work.count; trial++) {
        const sk_first_values choices[] = {some_values("gains", 0, 1.5, 5, 9),
                                           some_values("scale", 0.5, 2, 0, 0),
                                           some_values("a.threshold", -2.5, 1, 4, LARGE),
                                           some_values("b.strength", 0, 3, 300, MIDDLE),
                                           some_values("a.rest", -2.2, -1, 0, 0),
                                           some_values("b.v", -2, 3, 6, MIDDLE),
                                           some_values("c.tau", 1, 9, 0, 0),
                                           some_values("ca.w", -9, 9, 9, SMALL)};
        for (size_t k = 0; k < SK_COUNT_OF(choices); k++)
            if (one_in(2) && (number % 4 != 2 || k == 0))
                give_first_values(&work, trial, choices[k]);
    }
    MUST(run_job(&work, work.count));
    assert_true(work.spikes > 20 * work.count);
    if (on_gpu())
        expect_number("the trials that ran in blocks", work.finished_in_blocks, work.count);
    sk_program_free(program);
}

static void quiet_trials_keep_only_the_neurons_that_move(void **state) {
    (void)state;
    rig_cases(8, 2, sparse_case);
}

static void a_trial_that_moves_too_many_starts_again_on_the_grid(void **state) {
    (void)state;
    rig_begin();
    sk_program *program = compile_sparse(false);
    job work = sparse_job(program, 5);
    work.spec.expected_trials = 3;
    work.spec.steps = 60;
    give_first_values(&work, &work.trials[0], some_values("a.v", -1.9, -1.8, 0, 0));
    give_first_values(&work, &work.trials[2], some_values("gains", 20, 30, 0, 0));
    for (size_t k = 0; k < work.count; k++)
        work.trials[k].change_count = 0;
    MUST(run_job(&work, work.count));
    if (on_gpu())
        expect_number("the trials that ran in blocks", work.finished_in_blocks, 3);
    sk_program_free(program);
}

static void fault_case(unsigned number) {
    static const struct {
        const char *name;
        double value;
        sk_status status;
        const char *words;
    } faults[] = {{"gains", 1e308, SK_INVALID, "not finite"},
                  {"gains", 1e251, SK_INVALID, "over the limit"},
                  {"c.tau", -1e-6, SK_NOT_FINITE, "c.v of neuron"}};
    sk_program *program = compile_sparse(false);
    job work = sparse_job(program, 4);
    give_first_values(&work, &work.trials[2],
                      some_values(faults[number].name, faults[number].value, faults[number].value, 0, 0));
    expect_refusal(run_job(&work, work.count), faults[number].status, faults[number].words);
    assert_false(work.finished[2]);
    sk_program_free(program);
}

static void a_trial_with_a_fault_fails_as_a_network_would(void **state) {
    (void)state;
    rig_cases(3, 3, fault_case);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_descriptions),
        cmocka_unit_test(quiet_trials_keep_only_the_neurons_that_move),
        cmocka_unit_test(a_trial_that_moves_too_many_starts_again_on_the_grid),
        cmocka_unit_test(a_trial_with_a_fault_fails_as_a_network_would),
    };
    return rig_main(argc, argv, tests, SK_COUNT_OF(tests));
}
