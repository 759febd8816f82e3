/* Calls about batches of trials. */
#include "convert.h"

#include <inttypes.h>

static spiked_job_info decode_job(spiked_client *client, const Spiked__V1__JobInfo *job) {
    spiked_job_info info = {
        .ref = {.id = job->id},
        .name = job->name,
        .owner = job->owner,
        .graph = decode_ref(job->graph),
        .state = (spiked_job_state)job->state,
        .trials = job->trials,
        .finished = job->finished,
        .cursor = job->cursor,
        .steps = job->steps,
        .dt_ms = job->dt_ms,
        .device_time_ns = job->device_time_ns,
        .failure = job->failure ? (spiked_status)job->failure->code : SPIKED_OK,
        .failure_message = job->failure ? job->failure->message : "",
        .grant_count = job->n_grants,
    };
    DECODE_EACH(client, spiked_grant, info.grants, job->grants, job->n_grants, decode_grant);
    return info;
}

static spiked_status return_job(spiked_client *client, const Spiked__V1__JobInfo *job,
                                spiked_job_info *info) {
    if (info)
        *info = decode_job(client, job);
    return SPIKED_OK;
}

static Spiked__V1__Condition *encode_condition(spiked_client *client, const spiked_condition *condition) {
    Spiked__V1__Condition *message = NEW(client, condition);
    ENCODE_EACH(client, message, inputs, condition->inputs, condition->input_count, encode_input);
    return message;
}

spiked_status spiked_start_job(spiked_client *client, const spiked_job *job, spiked_job_info *info) {
    ENTER(client);
    require(client, job, 1, "job");
    refuse_unused(client, job->seed && job->seeds.count, "seed", "beside `seeds`");
    Spiked__V1__StartJob *call = NEW(client, start_job);
    call->name = (char *)job->name;
    call->graph = encode_ref(client, job->graph);
    call->model = encode_model_or_description(client, &job->model, job->description);
    call->seed = job->seed;
    call->steps = job->steps;
    ENCODE_EACH(client, call, inputs, job->inputs, job->input_count, encode_input);
    ENCODE_EACH(client, call, conditions, job->conditions, job->condition_count, encode_condition);
    call->repeats = job->repeats;
    call->first_trial = job->first_trial;
    call->trial_count = job->trial_count;
    call->seeds = encode_array(client, job->seeds);
    call->baseline = encode_array(client, job->baseline);
    call->gains = encode_gains(client, &job->gains);
    call->counts = encode_count_query(client, &job->counts);
    call->spikes = encode_neurons(client, &job->spikes);
    call->readout = encode_readout(client, job->readout);
    return return_job(client, RPC(client, START_JOB, call, JOB), info);
}

spiked_status spiked_list_jobs(spiked_client *client, const spiked_job_info **jobs, size_t *count) {
    ENTER(client);
    const Spiked__V1__JobList *reply = RPC(client, LIST_JOBS, NEW(client, empty), JOBS);
    RETURN_LIST(client, spiked_job_info, jobs, count, reply->jobs, reply->n_jobs, decode_job);
}

spiked_status spiked_describe_job(spiked_client *client, spiked_ref job, spiked_job_info *info) {
    ENTER(client);
    return return_job(client, RPC(client, DESCRIBE_JOB, encode_ref(client, job), JOB), info);
}

static spiked_trial decode_trial(spiked_client *client, const Spiked__V1__TrialResult *trial) {
    return (spiked_trial){.trial = trial->trial,
                          .condition = trial->condition,
                          .seed = trial->seed,
                          .counts = decode_counts(client, trial->counts),
                          .spikes = decode_spikes(client, trial->spikes),
                          .rates = decode_vector(client, trial->rates),
                          .readout = decode_vector(client, trial->readout)};
}

spiked_status spiked_read_job(spiked_client *client, spiked_job_cursor *cursor, uint32_t wait_ms,
                              spiked_job_results *results) {
    ENTER(client);
    require(client, cursor, 1, "cursor");
    Spiked__V1__ReadJob *call = NEW(client, read_job);
    call->job = encode_ref(client, cursor->job);
    call->cursor = cursor->position;
    call->epoch = cursor->epoch;
    call->wait_ms = wait_ms;
    const Spiked__V1__JobResults *reply = RPC(client, READ_JOB, call, JOB_RESULTS);
    if (!reply->job)
        return failure(SPIKED_PROTOCOL, "the server's reply does not describe the job");
    spiked_job_info job = decode_job(client, reply->job);
    /* A job that was cut short ends in a read of its own, so that a loop gets every trial and then the
     * failure. */
    bool cut_short = job.state > SPIKED_JOB_DONE && !reply->n_results;
    if (results) {
        *results = (spiked_job_results){.job = job, .count = reply->n_results};
        results->rewound = cursor->epoch && cursor->epoch != reply->job->epoch;
        results->ended = cut_short || (job.state == SPIKED_JOB_DONE && reply->next_cursor >= job.finished);
        DECODE_EACH(client, spiked_trial, results->trials, reply->results, reply->n_results, decode_trial);
    }
    cursor->position = reply->next_cursor;
    cursor->epoch = reply->job->epoch;
    if (!cut_short)
        return SPIKED_OK;
    if (job.failure)
        return failure(job.failure, "the job failed: %s", job.failure_message);
    return failure(SPIKED_INCOMPLETE, "the job was cancelled after %" PRIu64 " of %" PRIu64 " trials",
                   job.finished, job.trials);
}

spiked_status spiked_cancel_job(spiked_client *client, spiked_ref job, spiked_job_info *info) {
    ENTER(client);
    return return_job(client, RPC(client, CANCEL_JOB, encode_ref(client, job), JOB), info);
}

spiked_status spiked_delete_job(spiked_client *client, spiked_ref job) {
    ENTER(client);
    RPC(client, DELETE_JOB, encode_ref(client, job), DONE);
    return SPIKED_OK;
}
