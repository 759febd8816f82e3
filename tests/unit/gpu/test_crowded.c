/* Networks that overflow what random descriptions fit into: many tiles for a warp, more spikes than a word or
 * an outbox holds, thousands of edges onto one neuron, and long expressions. The CPU is the reference. */
#include <string.h>

#include "kernels/compile/program.h"
#include "tests/unit/support/random_description.h"
#include "tests/unit/support/small_description.h"

typedef struct {
    sk_graph *graph;
    sk_network *network;
} subject;

static subject create(const backend *on, const sk_program *program) {
    sk_wiring wiring = {program->neurons, 0, NEW(uint32_t, program->neurons + 1), NULL, NULL};
    sk_network_spec spec = {.params = sk_params_of_program(program), .seed = 5};
    subject made;
    MUST(sk_graph_create(on->device, &wiring, NULL, &made.graph, &rig_error));
    MUST(sk_network_create(made.graph, &spec, NULL, &made.network, &rig_error));
    return made;
}

static void destroy(const subject *gone) {
    sk_network_destroy(gone->network);
    sk_graph_destroy(gone->graph);
}

/* A budget or an interruption may end the slice at any step, and the CPU then takes as many. */
static uint64_t run_both(const subject *got, const subject *wanted, uint64_t steps, uint64_t budget_ns) {
    sk_slice slice = {.steps = steps, .budget_ns = budget_ns, .spikes = true};
    const sk_result *first = sk_lane_run(tested.lane, got->network, &slice);
    MUST((rig_error = first->error).status);
    slice = (sk_slice){.steps = first->steps, .spikes = true};
    const sk_result *second = sk_lane_run(cpu.lane, wanted->network, &slice);
    assert_true(first->spike_count > 0);
    expect_number("the steps", first->steps, second->steps);
    expect_bits("spikes in each step", SK_U32, first->per_step, second->per_step, first->steps);
    expect_bits("spikes", SK_U32, first->neurons, second->neurons, first->spike_count);
    return first->steps;
}

static void expect_same_fields(const subject *got, const subject *wanted) {
    sk_field field;
    for (size_t k = 0; sk_network_field(wanted->network, k, &field); k++) {
        if (!(field.uses & SK_READ))
            continue;
        void *values = NEW(double, field.count), *right = NEW(double, field.count);
        MUST(sk_network_read(got->network, field.name, 0, field.count, values, &rig_error));
        MUST(sk_network_read(wanted->network, field.name, 0, field.count, right, &rig_error));
        expect_bits(field.name, field.type, values, right, field.count);
    }
}

static void describe(small *made, bool plastic) {
    const char *weight = "uniform(0.5, 1)";
    for (int k = 0; k < 20; k++)
        weight = text_of("%s + 0.01 * sin(edge + %d)", weight, k);
    small_begin(made);
    made->populations[0].count = made->populations[1].first = plastic ? 2500 : 700;
    made->populations[1].count = plastic ? 45 : 900;
    made->projection.rule = SK_WIRE_PROBABILITY;
    made->projection.probability = plastic ? 0.9 : 0.3;
    made->edge_fields[FIELD_W].expression = weight;
    made->edge_fields[FIELD_DELAY].expression = "3 + int(uniform(0, 40))";
    small_stage(made, "a", SK_OVER_ALL, "spike = uniform() < where(step % 16 < 2, 0.9, 0.01)");
    small_stage(made, "b", SK_OVER_ALL,
                "v *= exp(-dt / tau); n += poisson(x / 50) + poisson(tau / 4) + poisson(tau) + binomial(3, x "
                "/ 40); spike = v > 400 + 20 * x");
    small_stage(made, "s", SK_OVER_SOURCE_EVENT,
                plastic ? "v_post += w + trace; trace *= 0.9" : "v_post += w")
        ->delay = "delay";
    if (plastic)
        small_stage(made, "s", SK_OVER_TARGET_EVENT, "trace += 0.01 * sin(v_post)");
    small_stage(made, "b", SK_OVER_EVENT, "v = 0");
    small_stage(made, "a", SK_OVER_ALL, "n += binomial(2, where(i % 23 == 0, x / 4000, 0))");
}

static void check_shape(unsigned number) {
    static const uint32_t shapes[][2] = {{3, 2}, {1, 4}, {0, 0}};
    small made;
    sk_program *program;
    describe(&made, number % 2);
    MUST(sk_program_compile(&made.description, 2600, &program, &rig_error));
    force_blocks(&tested, shapes[number / 2][0], shapes[number / 2][1]);
    subject got = create(&tested, program), wanted = create(&cpu, program);
    force_blocks(&tested, 0, 0);
    expect_number("the steps", run_both(&got, &wanted, 50, 0), 50);
    assert_true(run_both(&got, &wanted, 5000, 1) < 100);
    run_both(&got, &wanted, 3, 0);
    expect_same_fields(&got, &wanted);
    destroy(&got);
    destroy(&wanted);
    sk_program_free(program);
}

static void crowded_networks_give_the_bits_of_the_cpu(void **state) {
    (void)state;
    rig_begin();
    if (sk_device_describe(tested.device)->backend != SK_CUDA)
        skip();
    rig_cases(6, 2, check_shape);
}

static void a_step_too_long_for_one_thread_is_refused(void **state) {
    (void)state;
    rig_begin();
    if (sk_device_describe(tested.device)->backend != SK_CUDA)
        skip();
    small made;
    small_begin(&made);
    made.populations[1].count = 1 << 20;
    const char *code = "total += v";
    for (int k = 0; k < 40; k++)
        code = text_of("%s + x * %d", code, k);
    small_stage(&made, "b", SK_OVER_ALL, code);
    made.description.projection_count = 0;
    sk_program *program;
    MUST(sk_program_compile(&made.description, 1 << 21, &program, &rig_error));
    sk_wiring wiring = {program->neurons, 0, NEW(uint32_t, program->neurons + 1), NULL, NULL};
    sk_network_spec spec = {.params = sk_params_of_program(program)};
    subject refused = {0};
    MUST(sk_graph_create(tested.device, &wiring, NULL, &refused.graph, &rig_error));
    expect_refusal(sk_network_create(refused.graph, &spec, NULL, &refused.network, &rig_error), SK_LIMIT,
                   "leaves one thread");
    sk_graph_destroy(refused.graph);
    sk_program_free(program);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(crowded_networks_give_the_bits_of_the_cpu),
                                       cmocka_unit_test(a_step_too_long_for_one_thread_is_refused)};
    return rig_main(argc, argv, tests, SK_COUNT_OF(tests));
}
