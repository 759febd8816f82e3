/* Random descriptions against the plain loop, bit for bit, through random splits, thread counts, inputs,
 * writes, rewards, resets, and moves of the saved state between back ends. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "kernels/compile/program.h"
#include "tests/unit/support/plain_description.h"

typedef struct {
    backend *on;
    sk_graph *graph;
    sk_network *network;
} subject;

typedef struct {
    tree *made;
    sk_program *program;
    sk_account account;
    uint64_t first_step;
    plain_network *plain;
    subject now;
} trial;

static subject create(trial *t, backend *on, uint64_t seed) {
    subject made = {on, NULL, NULL};
    sk_network_spec spec = {
        .params = sk_params_of_program(t->program), .seed = seed, .first_step = t->first_step};
    force_threads(on, 1 + below(5));
    force_blocks(on, (uint32_t)PICK(0, 1, 1, 2, 3, 5, 32), (uint32_t)PICK(0, 1, 1, 2, 3, 12));
    MUST(sk_graph_create(on->device, &t->made->wiring, &t->account, &made.graph, &rig_error));
    MUST(sk_network_create(made.graph, &spec, &t->account, &made.network, &rig_error));
    force_blocks(on, 0, 0);
    return made;
}

static void destroy(subject *gone) {
    sk_network_destroy(gone->network);
    sk_graph_destroy(gone->graph);
    force_threads(gone->on, 0);
}

static void expect_field(const trial *t, const char *name, sk_type type, const void *wanted, size_t count) {
    void *got = NEW(double, count + 1);
    MUST(sk_network_read(t->now.network, name, 0, count, got, &rig_error));
    expect_bits(name, type, got, wanted, count);
    expect_refusal(sk_network_read(t->now.network, name, count, 1, got, &rig_error), SK_INVALID,
                   "values, so not");
}

static void expect_state(const trial *t) {
    const tree *made = t->made;
    for (size_t k = 0; k < made->description.projection_count; k++) {
        const plain_edges *edges = &t->plain->edges[k];
        expect_field(t, text_of("s%zu.edge_count", k), SK_I64, &(int64_t){edges->count}, 1);
        expect_field(t, text_of("s%zu.i", k), SK_U32, edges->i, edges->count);
        expect_field(t, text_of("s%zu.j", k), SK_U32, edges->j, edges->count);
    }
    for (int k = 0; k < made->field_count; k++)
        expect_field(t, made->fields[k].name, sk_type_of_field(made->fields[k].given.type),
                     plain_network_read(t->plain, k), t->plain->counts[k]);
    for (int k = 0; k < (int)made->description.population_count * EVENTS; k++) {
        size_t count;
        const uint32_t *words = plain_network_history(t->plain, k / EVENTS, k % EVENTS, &count);
        expect_field(t, text_of("p%d.%s.history", k / EVENTS, k % EVENTS ? "burst" : "spike"), SK_U32, words,
                     count);
    }
}

static void change_inputs(trial *t) {
    size_t count;
    sk_input *inputs = random_inputs(t->made, t->plain->step, &count);
    note("%zu inputs", count);
    MUST(sk_network_set_inputs(t->now.network, t->plain->inputs = inputs, t->plain->input_count = count,
                               &rig_error));
}

static void write_field(trial *t) {
    int index = (int)below(t->made->field_count);
    const tree_field *field = &t->made->fields[index];
    if (field->set_aside && value_type_of(field->given.type) == SK_INTEGER)
        return;
    size_t offset = one_in(2) ? 0 : below(t->plain->counts[index] + 1),
           count = t->plain->counts[index] - offset;
    const void *values = random_values(field->given.type, count);
    note("write %zu of %s", count, field->name);
    MUST(sk_network_write(t->now.network, field->name, offset, count, values, &rig_error));
    plain_network_write(t->plain, index, offset, count, values);
}

/* As a snapshot or a fork does. */
static void move(trial *t) {
    subject next = create(t, one_in(3) ? &cpu : &tested, draw());
    note("move to the %s back end", next.on == &cpu ? "other" : "tested");
    sk_field field;
    sk_network_begin_writes(next.network, true);
    for (size_t k = 0; sk_network_field(t->now.network, k, &field); k++) {
        if (!(field.uses & SK_SAVE))
            continue;
        void *values = NEW(double, field.count);
        MUST(sk_network_read(t->now.network, field.name, 0, field.count, values, &rig_error));
        MUST(sk_network_write(next.network, field.name, 0, field.count, values, &rig_error));
    }
    MUST(sk_network_end_writes(next.network, &rig_error));
    sk_network_seek(next.network, t->plain->step, t->plain->seed);
    MUST(sk_network_set_inputs(next.network, t->plain->inputs, t->plain->input_count, &rig_error));
    destroy(&t->now);
    t->now = next;
}

static void reset(trial *t) {
    const plain_network *before = t->plain;
    note("reset");
    t->plain = plain_network_create(t->made, draw(), t->first_step);
    t->plain->inputs = before->inputs;
    t->plain->input_count = before->input_count;
    MUST(sk_network_reset(t->now.network, t->plain->seed, false, &rig_error));
}

/* The words that the engine's refusal must have; NULL if all is finite. */
static const char *first_not_finite(const plain_network *plain) {
    for (int k = 0; k < plain->made->field_count; k++) {
        const tree_field *field = &plain->made->fields[k];
        for (uint32_t e = 0;
             !field->given.unchecked && value_type_of(field->given.type) == SK_REAL && e < plain->counts[k];
             e++)
            if (!isfinite(plain->fields[k][e].real))
                return text_of("%s%s is not finite after step %" PRIu64, field->name,
                               field->per_neuron
                                   ? text_of(" of neuron %u", plain->made->neurons[field->population][e])
                               : field->per_edge     ? text_of(" of edge %u", e)
                               : field->given.length ? text_of("[%u]", e)
                                                     : "",
                               plain->step - 1);
    }
    return NULL;
}

static const uint32_t *expect_spikes(const plain_network *plain, const uint32_t *got, uint32_t count) {
    const tree *made = plain->made;
    bool *fired = NEW(bool, made->wiring.neurons);
    for (size_t population = 0; population < made->description.population_count; population++)
        for (uint32_t k = 0; k < made->sizes[population]; k++)
            fired[made->neurons[population][k]] = plain->had[population][0][k];
    uint32_t *wanted = NEW(uint32_t, made->wiring.neurons), spikes = 0;
    for (uint32_t neuron = 0; neuron < made->wiring.neurons; neuron++)
        if (fired[neuron])
            wanted[spikes++] = neuron;
    expect_number(text_of("the spikes of step %" PRIu64, plain->step - 1), count, spikes);
    expect_bits("spikes", SK_U32, got, wanted, spikes);
    return got + spikes;
}

/* Traces a random field of neurons, and returns it and the probes' positions. */
static int choose_probes(const trial *t, sk_slice *slice, uint32_t **positions) {
    int index;
    do
        index = (int)below(t->made->field_count);
    while (!t->made->fields[index].per_neuron);
    const tree_field *field = &t->made->fields[index];
    slice->probe_count = one_in(2) ? 0 : (uint32_t)sk_min(1 + below(40), t->plain->counts[index]);
    slice->probe_every = 1 + below(3);
    uint32_t *probes = NEW(uint32_t, slice->probe_count);
    *positions = draw_ascending(slice->probe_count, t->plain->counts[index]);
    for (uint32_t k = 0; k < slice->probe_count; k++)
        probes[k] = t->made->neurons[field->population][(*positions)[k]];
    slice->probes = probes;
    sk_params params = sk_params_of_program(t->program);
    sk_field found;
    MUST(sk_model_find_traced(&params, t->made->wiring.neurons, one_in(2) ? field->name : field->given.name,
                              &slice->traced, &found, &rig_error));
    return index;
}

/* False once the state is no longer finite. */
static bool run(trial *t) {
    plain_network *plain = t->plain;
    double reward = between(-1, 1);
    sk_slice slice = {.steps = one_in(3) ? 1 : 1 + below(24),
                      .spikes = !one_in(4),
                      .budget_ns = one_in(6),
                      .rewards = &reward,
                      .reward_count = one_in(4)};
    uint32_t *positions;
    int traced = choose_probes(t, &slice, &positions);
    force_threads(t->now.on, 1 + below(5));
    const sk_result *result = sk_lane_run(t->now.on->lane, t->now.network, &slice);
    note("%" PRIu64 " of %" PRIu64 " steps from %" PRIu64, result->steps, slice.steps, plain->step);
    for (int k = 0; slice.reward_count && k < t->made->field_count; k++)
        if (t->made->fields[k].given.takes_reward)
            plain->fields[k]->real += reward;
    rig_error = result->error;
    bool failed = rig_error.status != SK_OK;
    const uint32_t *spikes = result->neurons;
    const double *samples = result->samples;
    for (uint64_t k = 0; k < (failed ? slice.steps : result->steps); k++) {
        plain_network_step(plain);
        const char *refusal = first_not_finite(plain);
        if (refusal) {
            expect_refusal(rig_error.status, SK_NOT_FINITE, refusal);
            return false;
        }
        if (slice.spikes && !failed)
            spikes = expect_spikes(plain, spikes, result->per_step[k]);
        for (uint32_t p = 0; !failed && (plain->step - 1) % slice.probe_every == 0 && p < slice.probe_count;
             p++) {
            sk_value value = plain->fields[traced][positions[p]];
            bool is_real = value_type_of(t->made->fields[traced].given.type) == SK_REAL;
            expect_bits("a sample", SK_F64, samples++,
                        &(double){!is_real            ? (double)value.integer
                                  : isnan(value.real) ? NAN
                                                      : value.real},
                        1);
        }
    }
    MUST(rig_error.status);
    return true;
}

static void check_description(unsigned number) {
    (void)number;
    trial t = {random_description(), .first_step = (uint64_t)PICK(0, 0, 0, 7, 0x1p24 - 9, 0x1p32 - 9)};
    MUST(sk_program_compile(&t.made->description, t.made->wiring.neurons, &t.program, &rig_error));
    t.plain = plain_network_create(t.made, draw(), t.first_step);
    t.now = create(&t, &tested, t.plain->seed);
    expect_state(&t);
    bool finite = true;
    for (int turn = 0; turn < 9 && (finite = run(&t)); turn++) {
        if (one_in(3))
            expect_state(&t);
        for (int changes = (int)below(3); changes > 0; changes--)
            (one_in(12) ? reset : one_in(5) ? move : one_in(2) ? change_inputs : write_field)(&t);
    }
    if (finite)
        expect_state(&t);
    destroy(&t.now);
    sk_program_free(t.program);
    expect_number("the bytes still charged", sk_account_used(&t.account), 0);
}

static void test_random_descriptions_follow_the_plain_loop(void **state) {
    (void)state;
    const char *cases = getenv("SPIKED_TEST_CASES");
    rig_cases(cases ? (unsigned)strtoul(cases, NULL, 10) : 200, 6, check_description);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_random_descriptions_follow_the_plain_loop)};
    return rig_main(argc, argv, tests, SK_COUNT_OF(tests));
}
