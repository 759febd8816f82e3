/* A random life for a subject. No draw depends on where a budget or an interrupt ended a slice, so a case is
 * the same on every run. */
#include <sched.h>

#include "tests/unit/support/subject.h"

void subject_draw_gains(subject *net, size_t count) {
    count = sk_min(count, net->oracle->wiring.edges);
    uint32_t *edges = draw_ascending(count, net->oracle->wiring.edges);
    float *gains = NEW(float, count);
    for (size_t k = 0; k < count; k++) {
        gains[k] = (float)(one_in(3) ? PICK(0.0, -0.0, 1, -1, 0.5, 0x1p-18, 0x1p-140) : between(0, 2));
        uint32_t other = below(k + 1), edge = edges[k];
        edges[k] = edges[other];
        edges[other] = edge;
    }
    subject_set_gains(net, edges, gains, count);
}

static void update_inputs(subject *net) {
    plain *oracle = net->oracle;
    note("updated the inputs");
    for (size_t k = 0; k < oracle->input_count; k++) {
        if (one_in(2))
            redraw_values(&oracle->spec.params, &oracle->inputs[k]);
        if (oracle->inputs[k].kind == SK_DRIVE && one_in(3))
            oracle->inputs[k].origin = oracle->step + below(3);
        oracle->inputs[k].muted = one_in(5);
    }
    MUST(sk_network_set_inputs(net->network, oracle->inputs, oracle->input_count, &rig_error));
}

static void replace_inputs(subject *net, uint32_t steps) {
    const plain *oracle = net->oracle;
    size_t count;
    sk_input *inputs = draw_inputs(&oracle->spec.params, oracle->wiring.neurons, oracle->step, steps, &count);
    subject_set_inputs(net, inputs, count);
}

/* Removes an input, or puts a new one before it or in its place. Some are large enough for their own table.
 */
static void change_one_input(subject *net, uint32_t steps) {
    const plain *oracle = net->oracle;
    size_t count = oracle->input_count, place = below(count + 1), drawn;
    sk_input *inputs = NEW(sk_input, count + 1),
             *others = draw_inputs(&oracle->spec.params, oracle->wiring.neurons, oracle->step, steps, &drawn);
    bool adds = count < 12 && !one_in(4), removes = place < count && (!adds || one_in(2));
    sk_input added = others[drawn - 1];
    if (!rig_quick && added.kind != SK_NOISE && one_in(3))
        added = draw_input(&oracle->spec.params, added.kind, (uint32_t)PICK(2500, 4200),
                           1 + below(oracle->wiring.neurons), oracle->step, steps);
    size_t kept = 0;
    for (size_t k = 0; k <= count; k++) {
        if (k == place && adds)
            inputs[kept++] = added;
        if (k < count && !(k == place && removes))
            inputs[kept++] = oracle->inputs[k];
    }
    subject_set_inputs(net, inputs, kept);
}

static void change_readout(subject *net) {
    uint32_t slot = (uint32_t)PICK(0, 3, SK_MAX_READOUTS - 1);
    sk_readout_spec spec = net->oracle->readouts[slot].spec;
    if (spec.neuron_count && one_in(2))
        spec.matrix = draw_matrix(5, spec.neuron_count, SK_F32, false);
    else
        spec = draw_readout(net->oracle->wiring.neurons);
    subject_set_readout(net, slot, one_in(5) ? NULL : &spec);
}

static void change_learning(subject *net) {
    uint32_t edges = net->oracle->wiring.edges, wanted = (uint32_t)PICK(0, 1, 33, 1000, 15000);
    size_t count = sk_min(edges, wanted);
    sk_learning_rule rule = draw_rule(param(&net->oracle->spec.params, "dt_ms"));
    subject_set_learning(net, rule, draw_ascending(count, edges), count);
}

static void reset(subject *net) {
    uint64_t seed = draw();
    bool keep_gains = one_in(2);
    note("reset, keeping gains %d", keep_gains);
    MUST(sk_network_reset(net->network, seed, keep_gains, &rig_error));
    plain_reset(net->oracle, seed, keep_gains);
}

/* One array is written while the others, and any spikes in flight, must stay. */
static void write_potentials(subject *net) {
    plain *oracle = net->oracle;
    note("wrote the potentials");
    for (uint32_t i = 0; i < oracle->wiring.neurons; i += 1 + below(9)) {
        if (oracle->is_tick)
            oracle->membrane[i] = (float)PICK(-0.0, 0.99, -5, 0x1p-149);
        else
            oracle->u[i] = PICK(-0.0, 6.99, 50, -5, 1e-320);
    }
    MUST(sk_network_write(net->network, oracle->is_tick ? "membrane" : "u", 0, oracle->wiring.neurons,
                          oracle->is_tick ? (void *)oracle->membrane : oracle->u, &rig_error));
}

void subject_change_something(subject *net, uint32_t steps) {
    bool is_tick = net->oracle->is_tick;
    if (one_in(4))
        update_inputs(net);
    if (one_in(12))
        replace_inputs(net, steps);
    while (one_in(3))
        change_one_input(net, steps);
    if (is_tick && one_in(10))
        subject_draw_gains(net, (size_t)PICK(1, 40, 5000));
    if (is_tick && one_in(10))
        change_learning(net);
    if (one_in(10))
        change_readout(net);
    if (one_in(20))
        write_potentials(net);
    if (one_in(50))
        reset(net);
    if (one_in(net->home == &cpu ? 2 : 20) && !net->is_member)
        subject_move(net, net->home == &cpu || one_in(2) ? &tested : &cpu);
}

sk_slice subject_draw_slice(const subject *net, uint32_t steps) {
    static const double rewards[] = {1, 0, -0.3, 25};
    uint32_t neurons = net->oracle->wiring.neurons;
    sk_slice slice = {.steps = steps, .rewards = rewards + below(2)};
    slice.reward_count = one_in(3) ? below(4) : 0;
    slice.budget_ns = (uint64_t)PICK(0, 0, 0, 1, 30000, 5000000);
    slice.clear_counts = one_in(4);
    slice.count = !one_in(4);
    slice.spikes = !one_in(3);
    slice.stamps = one_in(10);
    slice.probe_count = one_in(3) ? 1 + below(sk_min(neurons, 40)) : 0;
    slice.probes = draw_ascending(slice.probe_count, neurons);
    slice.probe_every = (uint32_t)PICK(1, 1, 3, 10);
    static const char *const variables[2][4] = {{"", "u", "g", "refractory"},
                                                {"", "membrane", "baseline", "refractory"}};
    sk_field field;
    MUST(sk_model_find_traced(&net->oracle->spec.params, neurons, variables[net->oracle->is_tick][below(4)],
                              &slice.traced, &field, &rig_error));
    slice.report.active_counts = one_in(2);
    slice.report.groups = draw_groups(neurons);
    for (uint32_t slot = 0; slot < SK_MAX_READOUTS; slot++) {
        const sk_readout_spec *spec = &net->oracle->readouts[slot].spec;
        slice.report.rates |= (uint32_t)(spec->neuron_count && one_in(2)) << slot;
        slice.report.readouts |= (uint32_t)(spec->matrix.outputs && one_in(2)) << slot;
    }
    return slice;
}

static void run_interrupted(subject *net, sk_slice slice) {
    sk_lane *lane = net->home->lane;
    sk_lane_start(lane, net->network, &slice);
    sk_lane_interrupt(lane);
    const sk_result *result;
    while (!(result = sk_lane_poll(lane)))
        sched_yield();
    subject_finish(net, slice, result);
}

void subject_exercise(subject *net, uint32_t steps) {
    if (net->oracle->input_count == 0)
        replace_inputs(net, steps);
    for (uint32_t left = steps; left;) {
        subject_change_something(net, left);
        uint32_t length = (uint32_t)PICK(0, 1, 1, 2, 7, 19, 20, 40, 150, steps / 4.0);
        sk_slice slice = subject_draw_slice(net, (uint32_t)sk_min(length, left));
        (one_in(10) ? run_interrupted : subject_run)(net, slice);
        if (one_in(3))
            subject_check_state(net);
        left -= (uint32_t)slice.steps;
    }
}
