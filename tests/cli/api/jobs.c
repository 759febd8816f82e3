#include "fixture.h"

enum { STEPS = 1000, REPEATS = 3 };

static void rerun_alone(const spiked_job *job, const spiked_trial *trial) {
    spiked_client *other;
    ok(spiked_connect(NULL, &other));
    spiked_input inputs[] = {job->inputs[0], job->conditions[1].inputs[0]};
    spiked_network wanted = {.name = "rerun",
                             .graph = chain,
                             .model = job->model,
                             .seed = trial->seed,
                             .inputs = inputs,
                             .input_count = 1 + trial->condition};
    spiked_network_info network;
    spiked_step_result result;
    ok(spiked_create_network(other, &wanted, &network));
    ok(spiked_step(other, network.ref, &(spiked_step_request){.steps = STEPS, .outputs.spikes = spiked_all()},
                   &result));
    assert_int_equal(result.outputs.spikes.count, trial->spikes.count);
    assert_memory_equal(result.outputs.spikes.per_step, trial->spikes.per_step, STEPS * sizeof(uint32_t));
    ok(spiked_delete_network(other, network.ref));
    spiked_close(other);
}

TEST(each_trial_comes_once_and_reruns_from_its_seed) {
    spiked_input silence = {.name = "mute", .kind = SPIKED_SILENCE, .neurons = INDICES(B)};
    spiked_job job = {
        .name = "screen",
        .graph = chain,
        .model.name = "exp_lif",
        .seed = 11,
        .steps = STEPS,
        .repeats = REPEATS,
        .inputs =
            &(spiked_input){.name = "sugar", .kind = SPIKED_POISSON, .neurons = INDICES(A), .value = 300},
        .input_count = 1,
        .conditions = (const spiked_condition[]){{0}, {.inputs = &silence, .input_count = 1}},
        .condition_count = 2,
        .counts.neurons = INDICES(C),
        .spikes = spiked_all(),
        .readout =
            &(spiked_readout){.name = "out", .neurons = INDICES(A), .weights = spiked_f32(&(float){2}, 1)},
    };
    ok(spiked_start_job(client, &job, NULL));
    spiked_job_cursor cursor = {.job = spiked_named("screen")};
    unsigned seen[2 * REPEATS] = {0};
    for (spiked_job_results results = {0}; !results.ended;) {
        ok(spiked_read_job(client, &cursor, 1000, &results));
        for (const spiked_trial *trial = results.trials; trial < results.trials + results.count; trial++) {
            seen[trial->trial]++;
            assert_int_equal(trial->condition, trial->trial / REPEATS);
            assert_int_equal(trial->counts.neurons[0] == 0, trial->condition == 1);
            assert_true(trial->rates.values[0] > 0 && trial->readout.values[0] == 2 * trial->rates.values[0]);
            rerun_alone(&job, trial);
        }
    }
    assert_elements(unsigned, seen, COUNT(seen), 1, 1, 1, 1, 1, 1);
}

TEST(a_cancelled_job_gives_its_finished_trials_and_then_fails) {
    spiked_job_info info;
    ok(spiked_start_job(client, &(spiked_job){.graph = chain, .steps = 2000, .repeats = 1000000000}, &info));
    spiked_job_cursor cursor = {.job = info.ref};
    while (!info.finished)
        ok(spiked_describe_job(client, cursor.job, &info));
    ok(spiked_cancel_job(client, cursor.job, &info));
    assert_true(info.state == SPIKED_JOB_CANCELLED && info.finished < info.trials);

    spiked_job_results results = {0};
    spiked_status status = SPIKED_OK;
    uint64_t read = 0;
    while (!results.ended && (status = spiked_read_job(client, &cursor, 1000, &results)) == SPIKED_OK)
        read += results.count;
    refused(status, SPIKED_INCOMPLETE, "cancelled");
    assert_true(results.ended && read == results.job.finished && read > 0);
}

int job_tests(void) {
    const struct CMUnitTest tests[] = {CASE(each_trial_comes_once_and_reruns_from_its_seed),
                                       CASE(a_cancelled_job_gives_its_finished_trials_and_then_fails)};
    return cmocka_run_group_tests_name("jobs", tests, NULL, NULL);
}
