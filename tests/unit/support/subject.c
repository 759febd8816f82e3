/* A subject owns its graph and network until subject_destroy; the rest of its memory is the case's. */
#include "tests/unit/support/subject.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static void build(subject *net, backend *home) {
    net->home = home;
    net->counts = NEW(uint64_t, net->oracle->wiring.neurons);
    MUST(sk_graph_create(home->device, &net->oracle->wiring, &net->account, &net->graph, &rig_error));
    MUST(sk_network_create(net->graph, &net->oracle->spec, &net->account, &net->network, &rig_error));
}

subject *subject_create(sk_wiring wiring, sk_network_spec spec) {
    const double *values = spec.params.values;
    note("%s, %u neurons, %u edges, from step %" PRIu64 ", parameters %g %g %g %g %g %g %g %g %g %g",
         sk_model_name(spec.params.model), wiring.neurons, wiring.edges, spec.first_step, values[0],
         values[1], values[2], values[3], values[4], values[5], values[6], values[7], values[8], values[9]);
    MUST(sk_wiring_check(&wiring, &rig_error));
    subject *net = NEW(subject, 1);
    net->oracle = plain_create(&wiring, &spec);
    net->account.name = "the test";
    build(net, &tested);
    return net;
}

void subject_destroy(subject *net) {
    subject_check_state(net);
    sk_network_destroy(net->network);
    sk_graph_destroy(net->graph);
    expect_number("memory still charged", sk_account_used(&net->account), 0);
}

void subject_set_inputs(subject *net, sk_input *inputs, size_t count) {
    static const char *const kinds[] = {"drive", "noise", "Poisson", "events", "silence", "refractory"};
    for (size_t k = 0; k < count; k++)
        note("input %zu: %s%s, %zu entries, %zu values, period %u", k, inputs[k].muted ? "muted " : "",
             kinds[inputs[k].kind], inputs[k].neuron_count, inputs[k].value_count, inputs[k].period);
    MUST(sk_network_set_inputs(net->network, inputs, count, &rig_error));
    net->oracle->inputs = inputs;
    net->oracle->input_count = count;
}

void subject_set_gains(subject *net, const uint32_t *edges, const float *gains, size_t count) {
    note("%zu gains", count);
    MUST(sk_network_set_gains(net->network, edges, gains, count, &rig_error));
    for (size_t k = 0; k < count; k++)
        net->oracle->gains[edges[k]] = net->oracle->first_gains[edges[k]] = gains[k];
}

void subject_set_learning(subject *net, sk_learning_rule rule, const uint32_t *edges, size_t count) {
    note("learning on %zu edges, window %g ms", count, rule.values[3]);
    MUST(sk_network_set_learning(net->network, &rule, edges, count, &rig_error));
    plain_set_learning(net->oracle, &rule, edges, count);
}

void subject_set_readout(subject *net, uint32_t slot, const sk_readout_spec *spec) {
    if (spec)
        note("readout %u: %u x %u, type %d, packed %d", slot, spec->matrix.outputs, spec->neuron_count,
             spec->matrix.type, spec->matrix.packed);
    MUST(sk_network_set_readout(net->network, slot, spec, &rig_error));
    plain_set_readout(net->oracle, slot, spec);
}

void subject_move(subject *net, backend *home) {
    note("moved to %s", sk_device_describe(home->device)->name);
    const plain *oracle = net->oracle;
    sk_graph *old_graph = net->graph;
    sk_network *old = net->network;
    build(net, home);
    size_t count;
    const uint32_t *edges = sk_network_gain_edges(old, &count);
    MUST(sk_network_set_inputs(net->network, oracle->inputs, oracle->input_count, &rig_error));
    MUST(sk_network_set_gains(net->network, edges, NULL, count, &rig_error));
    edges = sk_network_learning_edges(old, &count);
    MUST(sk_network_set_learning(net->network, &oracle->learning.rule, edges, count, &rig_error));
    for (uint32_t slot = 0; slot < SK_MAX_READOUTS; slot++)
        if (oracle->readouts[slot].spec.neuron_count)
            MUST(sk_network_set_readout(net->network, slot, &oracle->readouts[slot].spec, &rig_error));
    sk_field info;
    for (size_t k = 0; sk_network_field(old, k, &info); k++) {
        if (!(info.uses & SK_SAVE))
            continue;
        void *values = rig_allocate(info.count * sk_type_size(info.type));
        MUST(sk_network_read(old, info.name, 0, info.count, values, &rig_error));
        MUST(sk_network_write(net->network, info.name, 0, info.count, values, &rig_error));
    }
    sk_network_seek(net->network, sk_network_step(old), oracle->spec.seed);
    sk_network_destroy(old);
    sk_graph_destroy(old_graph);
}

static void check_array(subject *net, const char *name, sk_type type, const void *wanted, size_t count) {
    if (count == 0)
        return;
    void *got = rig_allocate(count * sk_type_size(type));
    MUST(sk_network_read(net->network, name, 0, count / 3, got, &rig_error));
    MUST(sk_network_read(net->network, name, count / 3, count - count / 3,
                         (char *)got + count / 3 * sk_type_size(type), &rig_error));
    expect_bits(name, type, got, wanted, count);
}

static void check_tick_state(subject *net) {
    const plain *oracle = net->oracle;
    size_t neurons = oracle->wiring.neurons, count;
    const uint32_t *edges = sk_network_gain_edges(net->network, &count);
    float *gains = NEW(float, count);
    for (size_t k = 0; k < count; k++)
        gains[k] = oracle->gains[edges[k]];
    check_array(net, "baseline", SK_F32, oracle->baseline, neurons);
    check_array(net, "refractory", SK_U8, oracle->wait, neurons);
    check_array(net, "traces", SK_F32, oracle->learning.traces, oracle->learning.count);
    check_array(net, "gains", SK_F32, gains, count);
    check_array(net, "membrane", SK_F32, oracle->membrane, neurons);
}

static void check_lif_state(subject *net) {
    const plain *oracle = net->oracle;
    size_t neurons = oracle->wiring.neurons, words = (oracle->delay / 32 + 1) * neurons;
    uint32_t *in_flight = NEW(uint32_t, words);
    for (uint32_t bit = 1; bit <= oracle->delay; bit++) {
        const bool *sent = oracle->sent + (oracle->step + bit) % (oracle->delay + 1) * neurons;
        for (size_t i = 0; i < neurons; i++)
            in_flight[bit / 32 * neurons + i] |= (uint32_t)sent[i] << bit % 32;
    }
    check_array(net, "g", SK_F64, oracle->g, neurons);
    check_array(net, "u", SK_F64, oracle->u, neurons);
    check_array(net, "in_flight", SK_U32, in_flight, words);
}

void subject_check_state(subject *net) {
    expect_number("the step", sk_network_step(net->network), net->oracle->step);
    (net->oracle->is_tick ? check_tick_state : check_lif_state)(net);
}

static void check_spikes(const plain *oracle, const uint32_t *got, uint32_t count, uint64_t step_in_slice) {
    for (uint32_t k = 0; k < count || k < oracle->spike_count; k++) {
        int64_t listed = k < count ? (int64_t)got[k] : -1,
                wanted = k < oracle->spike_count ? (int64_t)oracle->spikes[k] : -1;
        if (listed != wanted)
            rig_fail("step %" PRIu64 " of the slice has %u spikes for %u; spike %u is %" PRId64
                     ", not %" PRId64,
                     step_in_slice, count, oracle->spike_count, k, listed, wanted);
    }
}

static void check_samples(const plain *oracle, const sk_slice *slice, const double *got) {
    sk_field field;
    assert_true(sk_model_field(&oracle->spec.params, oracle->wiring.neurons, slice->traced, &field));
    for (uint32_t k = 0; k < slice->probe_count; k++) {
        char what[64];
        snprintf(what, sizeof what, "neuron %u's sample at step %" PRIu64, slice->probes[k],
                 oracle->step - 1);
        expect_bits(what, SK_F64, &got[k], &(double){plain_sample(oracle, field.name, slice->probes[k])}, 1);
    }
}

static void check_report(const subject *net, const sk_report_spec *report, const sk_result *result) {
    if (report->active_counts)
        expect_active(&result->active, net->counts, net->oracle->wiring.neurons);
    uint64_t *sums = NEW(uint64_t, report->groups.count);
    for (uint32_t group = 0; group < report->groups.count; group++)
        for (uint32_t k = report->groups.offsets[group]; k < report->groups.offsets[group + 1]; k++)
            sums[group] += net->counts[report->groups.members[k]];
    expect_counts("group counts", result->group_counts, sums, report->groups.count);
    for (uint32_t slot = 0; slot < SK_MAX_READOUTS; slot++) {
        const plain_readout *readout = &net->oracle->readouts[slot];
        const sk_readout_spec *spec = &readout->spec;
        if (report->rates >> slot & 1) {
            expect_number("the number of rates", result->readouts[slot].rate_count, spec->neuron_count);
            expect_bits("rates", SK_F32, result->readouts[slot].rates, readout->rates, spec->neuron_count);
        }
        if (report->readouts >> slot & 1) {
            expect_number("the number of outputs", result->readouts[slot].output_count, spec->matrix.outputs);
            expect_bits("outputs", SK_F32, result->readouts[slot].outputs,
                        plain_product(&spec->matrix, readout->rates, spec->neuron_count),
                        spec->matrix.outputs);
        }
    }
}

static void check_outline(const subject *net, const sk_slice *slice, const sk_result *result) {
    note("ran %" PRIu64 " of %" PRIu64 " steps from %" PRIu64 ": budget %" PRIu64 ", spikes %d, count %d, "
         "clear %d, %u probes, %zu rewards, stamps %d; %" PRIu64 " fired",
         result->steps, slice->steps, result->first_step, slice->budget_ns, slice->spikes, slice->count,
         slice->clear_counts, slice->probe_count, slice->reward_count, slice->stamps, result->spike_count);
    if (result->error.status != SK_OK)
        rig_fail("the slice failed: %s", result->error.message);
    expect_number("the first step", result->first_step, net->oracle->step);
    bool rewarded = result->rewards == slice->reward_count;
    if (result->rewards > slice->reward_count || (slice->reward_count && !result->rewards))
        rig_fail("a slice applies from one reward to as many as it was given");
    if (rewarded ? result->steps > slice->steps || (slice->steps && !result->steps && !net->is_member)
                 : result->steps != 0)
        rig_fail("after its last reward, a slice runs from one step to as many as it was given");
    expect_number("whether it reported", result->reported, rewarded && result->steps == slice->steps);
    for (size_t k = 0; k < result->stamp_count; k++)
        if (!slice->stamps || !result->stamps[k].phase ||
            result->stamps[k].end_ns < result->stamps[k].begin_ns)
            rig_fail("stamp %zu was not asked for, has no phase, or ends before it begins", k);
}

void subject_check_slice(subject *net, const sk_slice *slice, const sk_result *result) {
    plain *oracle = net->oracle;
    check_outline(net, slice, result);
    if (slice->clear_counts)
        memset(net->counts, 0, oracle->wiring.neurons * sizeof *net->counts);
    for (size_t k = 0; k < result->rewards; k++)
        plain_reward(oracle, slice->rewards[k]);
    uint64_t spikes = 0, samples = 0;
    for (uint64_t step = 0; step < result->steps; step++) {
        plain_step(oracle);
        if (slice->probe_count && (oracle->step - 1) % slice->probe_every == 0)
            check_samples(oracle, slice, result->samples + samples++ * slice->probe_count);
        if (slice->spikes)
            check_spikes(oracle, result->neurons + spikes, result->per_step[step], step);
        for (uint32_t k = 0; slice->count && k < oracle->spike_count; k++)
            net->counts[oracle->spikes[k]]++;
        spikes += oracle->spike_count;
    }
    expect_number("the number of spikes", result->spike_count, spikes);
    expect_number("the number of samples", result->sample_count, samples);
    net->spikes += spikes;
    if (result->reported)
        check_report(net, &slice->report, result);
}

void subject_finish(subject *net, sk_slice slice, const sk_result *result) {
    for (subject_check_slice(net, &slice, result); !result->reported;
         subject_check_slice(net, &slice, result)) {
        slice.steps -= result->steps;
        slice.rewards = result->rewards ? slice.rewards + result->rewards : slice.rewards;
        slice.reward_count -= result->rewards;
        slice.clear_counts = false;
        result = sk_lane_run(net->home->lane, net->network, &slice);
    }
}

void subject_run(subject *net, sk_slice slice) {
    force_threads(net->home, slice.steps < 100 ? below(5) : 0);
    subject_finish(net, slice, sk_lane_run(net->home->lane, net->network, &slice));
    force_threads(net->home, 0);
}
