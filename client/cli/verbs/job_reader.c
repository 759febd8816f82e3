/* Adds up a job's trials as they arrive, for each condition apart. Everything here is in scratch memory. */
#include "job_reader.h"
#include "tally.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { ROWS_FOR_PEOPLE = 20, ROWS_FOR_EACH_CONDITION = 5 };

typedef struct {
    const job_labels *labels;
    spiked_job_info job;
    tally counts, trials; /* the second counts each condition's trials */
    uint8_t *seen;        /* a bit for each trial, since a restarted server repeats some */
    size_t seen_bytes;
    uint64_t read, spikes;
    FILE *count_file, *spike_file;
    bool cancel_sent;
} reading;

static bool is_new_trial(reading *self, uint64_t trial) {
    if (trial / 8 >= self->seen_bytes) {
        uint8_t *grown = scratch(trial / 4 + 1, 1);
        self->seen = self->seen ? memcpy(grown, self->seen, self->seen_bytes) : grown;
        self->seen_bytes = trial / 4 + 1;
    }
    bool first = !(self->seen[trial / 8] >> trial % 8 & 1);
    self->seen[trial / 8] |= 1 << trial % 8;
    return first;
}

static const char *name_of(const reading *self, counted_kind kind, uint32_t index, char name[static 32]) {
    const spiked_array *chosen = &self->labels->counted_ids;
    if (kind == COUNTED_NEURON)
        snprintf(name, 32, "%" PRIu64, neuron_ids()[index]);
    else if (kind == COUNTED_CHOICE && index < chosen->count)
        snprintf(name, 32, "%" PRIu64, ((const uint64_t *)chosen->data)[index]);
    else
        snprintf(name, 32, "%s[%u]", kind == COUNTED_GROUP ? "sum" : "counts", index);
    return name;
}

static void count(reading *self, const spiked_trial *trial, counted_kind kind, uint32_t index,
                  uint64_t spikes) {
    char name[32];
    tally_add(&self->counts, trial->condition, kind, index, spikes);
    if (self->count_file)
        fprintf(self->count_file, "%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%s,%" PRIu64 "\n", trial->trial,
                trial->condition, trial->seed, name_of(self, kind, index, name), spikes);
}

static void take_trial(reading *self, const spiked_trial *trial) {
    const spiked_counts *counts = &trial->counts;
    self->read++;
    self->spikes += counts->total;
    tally_add(&self->trials, trial->condition, COUNTED_GROUP, 0, 1);
    for (size_t i = 0; i < counts->group_count; i++)
        count(self, trial, COUNTED_GROUP, i, counts->groups[i]);
    for (size_t i = 0; i < counts->neuron_count; i++)
        count(self, trial, COUNTED_CHOICE, i, counts->neurons[i]);
    for (size_t i = 0; i < counts->active_count; i++)
        count(self, trial, COUNTED_NEURON, counts->active_neurons[i], counts->active_counts[i]);
    if (self->spike_file) {
        if (!trial->spikes.steps && self->job.steps)
            fail_usage("the job keeps no spikes; start it with --spikes-of");
        char prefix[32];
        snprintf(prefix, sizeof prefix, "%" PRIu64 ",", trial->trial);
        write_spikes(self->spike_file, prefix, &trial->spikes);
    }
}

static json_t *rate_row(const reading *self, const tally_row *row, double trials) {
    const job_labels *labels = self->labels;
    double seconds = self->job.steps * self->job.dt_ms / 1e3, mean = row->spikes / trials;
    /* That of a sample, so one trial has none. */
    double variance = trials > 1 ? fmax(0, row->squares - row->spikes * mean) / (trials - 1) : NAN;
    char name[32];
    json_t *made = json_object();
    if (row->condition < labels->condition_count)
        json_object_set_new(made, "condition", json_string(labels->conditions[row->condition]));
    else if (self->trials.count > 1 || row->condition)
        json_object_set_new(made, "condition", json_sprintf("%" PRIu64, row->condition));
    bool named = row->kind == COUNTED_GROUP && row->index < labels->group_count;
    json_object_set_new(
        made, "id",
        json_string(named ? labels->groups[row->index] : name_of(self, row->kind, row->index, name)));
    json_object_set_new(made, "mean_hz", json_number(mean / seconds));
    json_object_set_new(made, "sd_hz", json_number(sqrt(variance) / seconds));
    return made;
}

static json_t *report(reading *self, double seconds) {
    tally_rank(&self->counts);
    tally_rank(&self->trials);
    size_t most = settings.json            ? SIZE_MAX
                  : self->trials.count > 1 ? ROWS_FOR_EACH_CONDITION
                                           : ROWS_FOR_PEOPLE;
    json_t *rates = json_array();
    const tally_row *condition = self->trials.rows;
    for (size_t i = 0, shown = 0; i < self->counts.count; i++) {
        const tally_row *row = &self->counts.rows[i];
        for (; condition->condition != row->condition; shown = 0)
            condition++;
        if (row->kind == COUNTED_GROUP || shown++ < most)
            json_array_append_new(rates, rate_row(self, row, condition->spikes));
    }
    bool shortened = json_array_size(rates) < self->counts.count;
    double simulated = (double)self->read * self->job.steps * self->job.dt_ms / 1e3;
    return json_pack("{s:o,s:b,s:o,s:o,s:o,s:o}", "trials", json_count(self->read), "cancelled",
                     self->job.state == SPIKED_JOB_CANCELLED, "spikes", json_count(self->spikes), "seconds",
                     json_number(seconds), "times_real_time",
                     json_number(self->labels->started_here ? simulated / seconds : NAN),
                     shortened ? "busiest" : "rates", rates);
}

static void cancel_if_interrupted(void *context) {
    reading *self = context;
    if (interrupted() && !self->cancel_sent) {
        self->cancel_sent = true;
        check(spiked_cancel_job(second_connection(), self->job.ref, NULL));
    }
}

static FILE *table(const char *path, const char *heading) {
    FILE *file = path ? create_file(path) : NULL;
    if (file)
        fputs(heading, file);
    return file;
}

void read_job(const command *self, spiked_ref job, const job_labels *labels) {
    double began = seconds_now();
    reading run = {.labels = labels};
    if (labels->started_here) {
        own_job(job);
        while_waiting(cancel_if_interrupted, &run);
    }
    run.job.ref = job;
    check(spiked_describe_job(server(), job, &run.job));
    choose_subject(SPIKED_GRAPH, run.job.graph);
    neuron_ids();
    run.count_file = table(given(self, "--each"), "trial,condition,seed,id,spikes\n");
    run.spike_file = table(given(self, "--spikes"), "trial,step,id\n");

    spiked_job_cursor cursor = {.job = run.job.ref, .position = run.job.cursor};
    spiked_job_results results = {0};
    while (!results.ended) {
        if (labels->started_here)
            cancel_if_interrupted(&run);
        else
            exit_if_interrupted();
        spiked_status status = spiked_read_job(server(), &cursor, 250, &results);
        if (!results.ended) /* a job that was cut short is reported below, after the trials that it has */
            check(status);
        for (size_t i = 0; i < results.count; i++)
            if (is_new_trial(&run, results.trials[i].trial))
                take_trial(&run, &results.trials[i]);
        run.job = results.job;
        progress("trials", run.job.finished, run.job.trials);
    }
    const char *failure = text_of("%s", run.job.failure_message);
    close_file(run.count_file, given(self, "--each"));
    close_file(run.spike_file, given(self, "--spikes"));
    if (run.count_file != stdout && run.spike_file != stdout)
        show(report(&run, seconds_now() - began), NULL);
    progress_end();
    if (labels->started_here)
        check(spiked_delete_job(server(), run.job.ref));
    while_waiting(NULL, NULL);
    exit_if_interrupted();
    if (run.job.failure)
        fail(run.job.failure, "the job failed: %s", failure);
    if (run.read < run.job.trials)
        fail(SPIKED_CONFLICT, "these are only %" PRIu64 " of the job's %" PRIu64 " trials: %s", run.read,
             run.job.trials,
             run.job.state == SPIKED_JOB_CANCELLED
                 ? "it was cancelled"
                 : "the others were read before, and the server has dropped them");
}
