#include "tests/unit/support/job.h"

#include <inttypes.h>
#include <sched.h>
#include <string.h>

#include "kernels/runtime/batch.h"

job make_job(sk_wiring wiring, sk_params params, size_t count, uint64_t steps) {
    job work = {.wiring = wiring,
                .spec = {.params = params, .steps = steps, .expected_trials = count},
                .trials = NEW(sk_trial, count),
                .count = count,
                .finished = NEW(bool, count)};
    uint64_t seed = draw();
    for (size_t k = 0; k < count; k++)
        work.trials[k] = (sk_trial){.tag = k, .seed = sk_trial_seed(seed, k)};
    work.budget_ns = (uint64_t)PICK(0, 100000, 2000000);
    work.spec.active_counts = !one_in(4);
    work.spec.spikes = one_in(3);
    work.spec.groups = draw_groups(wiring.neurons);
    return work;
}

static void *with_room(const void *items, size_t count, size_t more, size_t size) {
    void *grown = rig_allocate((count + more) * size);
    return count ? memcpy(grown, items, count * size) : grown;
}

void give_first_values(job *work, sk_trial *trial, sk_first_values values) {
    sk_first_values *firsts = with_room(trial->firsts, trial->first_count, 1, sizeof *firsts);
    const char **varied =
        (const char **)with_room((const void *)work->spec.varied, work->spec.varied_count, 1, sizeof *varied);
    firsts[trial->first_count++] = values;
    varied[work->spec.varied_count++] = values.name;
    trial->firsts = firsts;
    work->spec.varied = varied;
}

void give_changes(const job *work, sk_trial *trial, size_t most,
                  void (*draw_list)(const job *work, sk_trial_change *change)) {
    trial->change_count = below(sk_min(most, work->spec.steps) + 1);
    const uint32_t *steps = draw_ascending(trial->change_count, (uint32_t)work->spec.steps);
    sk_trial_change *changes = NEW(sk_trial_change, trial->change_count);
    for (size_t k = 0; k < trial->change_count; k++) {
        changes[k].step = steps[k];
        draw_list(work, &changes[k]);
    }
    trial->changes = changes;
}

/* ---- The lone network ---- */

static void check_active(const sk_active *got, const sk_active *wanted) {
    expect_number("the number of active neurons", got->count, wanted->count);
    expect_number("the words of their bitmap", got->words, wanted->words);
    expect_number("the width of their counts", got->width, wanted->width);
    expect_counts("active neurons", got->fired, wanted->fired, wanted->words);
    expect_bits("active counts", SK_U8, got->counts, wanted->counts, wanted->count * wanted->width);
}

static void check_report(const sk_batch_spec *spec, const sk_trial_result *got, const sk_result *wanted) {
    if (spec->active_counts)
        check_active(&got->active, &wanted->active);
    expect_counts("group counts", got->group_counts, wanted->group_counts, spec->groups.count);
    expect_bits("rates", SK_F32, got->rates, wanted->readouts[0].rates, wanted->readouts[0].rate_count);
    expect_bits("outputs", SK_F32, got->outputs, wanted->readouts[0].outputs,
                wanted->readouts[0].output_count);
}

/* Compares as it goes, unless `got` is NULL. */
static sk_status follow_trial(const sk_batch_spec *spec, const sk_trial *trial, sk_network *lone,
                              const sk_trial_result *got) {
    SK_TRY(sk_network_set_gains(lone, spec->gain_edges, spec->gains, spec->gain_count, &rig_error));
    SK_TRY(sk_network_set_readout(lone, 0, spec->readout, &rig_error));
    SK_TRY(sk_network_set_inputs(lone, trial->inputs, trial->input_count, &rig_error));
    const sk_result *wanted;
    uint64_t spikes = 0;
    size_t landed = 0;
    do {
        uint64_t step = sk_network_step(lone);
        for (; landed < trial->change_count && trial->changes[landed].step == step; landed++)
            SK_TRY(sk_network_set_inputs(lone, trial->changes[landed].inputs,
                                         trial->changes[landed].input_count, &rig_error));
        sk_slice slice = {
            .steps = (landed < trial->change_count ? trial->changes[landed].step : spec->steps) - step,
            .clear_counts = !step,
            .count = true,
            .spikes = spec->spikes,
            .report = {spec->active_counts, spec->groups, !!spec->readout, !!spec->readout}};
        wanted = sk_lane_run(cpu.lane, lone, &slice);
        SK_TRY((rig_error = wanted->error).status);
        if (got && spec->spikes && wanted->steps) {
            expect_bits("spikes per step", SK_U32, got->per_step + step, wanted->per_step, wanted->steps);
            expect_bits("spikes", SK_U32, got->neurons + spikes, wanted->neurons, wanted->spike_count);
        }
        spikes += wanted->spike_count;
    } while (sk_network_step(lone) < spec->steps);
    if (got) {
        expect_number("the number of spikes", got->spike_count, spikes);
        check_report(spec, got, wanted);
    }
    return SK_OK;
}

static sk_status run_alone(const job *work, sk_graph *graph, const sk_trial *trial,
                           const sk_trial_result *got) {
    const sk_batch_spec *spec = &work->spec;
    sk_first_values *firsts = with_room(spec->firsts, spec->first_count, trial->first_count, sizeof *firsts);
    for (size_t k = 0; k < trial->first_count; k++)
        firsts[spec->first_count + k] = trial->firsts[k];
    sk_network_spec own = {.params = spec->params,
                           .seed = trial->seed,
                           .firsts = firsts,
                           .first_count = spec->first_count + trial->first_count};
    sk_network *lone;
    SK_TRY(sk_network_create(graph, &own, NULL, &lone, &rig_error));
    sk_status status = follow_trial(spec, trial, lone, got);
    sk_network_destroy(lone);
    return status;
}

bool job_is_sound(const job *work) {
    sk_graph *graph;
    MUST(sk_graph_create(cpu.device, &work->wiring, NULL, &graph, &rig_error));
    bool sound = run_alone(work, graph, &(sk_trial){0}, NULL) == SK_OK;
    for (size_t k = 0; sound && k < work->count; k++)
        sound = run_alone(work, graph, &work->trials[k], NULL) == SK_OK;
    sk_graph_destroy(graph);
    return sound;
}

static void check_trial(job *work, sk_graph *graph, const sk_trial_result *got) {
    const sk_trial *trial = &work->trials[got->trial.tag];
    note("trial %" PRIu64 ": %zu inputs, %zu changes, %zu first values, %" PRIu64 " spikes", trial->tag,
         trial->input_count, trial->change_count, trial->first_count, got->spike_count);
    expect_number("the seed", got->trial.seed, trial->seed);
    MUST(run_alone(work, graph, trial, got));
    work->spikes += got->spike_count;
}

/* ---- The batch ---- */

static sk_status advance(sk_batch *batch, uint64_t budget_ns, bool interrupt) {
    sk_lane_start_batch(tested.lane, batch, budget_ns);
    if (interrupt)
        sk_lane_interrupt(tested.lane);
    const sk_result *result;
    while (!(result = sk_lane_poll(tested.lane)))
        sched_yield();
    rig_error = result->error;
    return result->error.status;
}

sk_status run_job(job *work, size_t wanted) {
    const sk_batch_spec *spec = &work->spec;
    const double *values = spec->params.values;
    note("%zu trials of %" PRIu64
         " steps, %u neurons, %u edges, spikes %d, active %d, %u groups, readout %d, "
         "budget %" PRIu64,
         work->count, spec->steps, work->wiring.neurons, work->wiring.edges, spec->spikes,
         spec->active_counts, spec->groups.count, !!spec->readout, work->budget_ns);
    note("parameters %g %g %g %g %g %g %g %g %g %g", values[0], values[1], values[2], values[3], values[4],
         values[5], values[6], values[7], values[8], values[9]);
    sk_account account = {.name = "the test"};
    sk_graph *graph, *cpu_graph;
    sk_batch *batch;
    MUST(sk_graph_create(tested.device, &work->wiring, &account, &graph, &rig_error));
    MUST(sk_graph_create(cpu.device, &work->wiring, NULL, &cpu_graph, &rig_error));
    MUST(sk_batch_create(graph, spec, &account, &batch, &rig_error));
    sk_status status = SK_OK;
    size_t taken = 0;
    for (size_t added = 0, slices = 0; status == SK_OK && taken < wanted; slices++) {
        for (size_t room = sk_batch_room(batch); room && added < work->count; room--)
            sk_batch_add(batch, &work->trials[added++]);
        expect_number("unfinished trials", sk_batch_unfinished(batch), added - taken);
        assert_true(added > taken);
        status = advance(batch, work->budget_ns, slices % 5 == 1);
        for (sk_trial_result *result; status == SK_OK && (result = sk_batch_take(batch)); taken++) {
            assert_false(work->finished[result->trial.tag]);
            work->finished[result->trial.tag] = true;
            check_trial(work, cpu_graph, result);
            sk_trial_result_free(result);
        }
    }
    work->finished_in_blocks = batch->blocks ? taken - batch->timer.finished : 0;
    sk_batch_destroy(batch);
    sk_graph_destroy(graph);
    sk_graph_destroy(cpu_graph);
    expect_number("memory still charged", account.used, 0);
    return status;
}
