/* Verbs about batches of trials. */
#include "job_reader.h"

#include <inttypes.h>
#include <string.h>

#define JOB_SUMMARY "id name owner graph state finished trials device_time_ns"
/* clang-format off */
#define THE_JOB {"JOB", "", "its name or id"}
#define EACH_FILE {"--each FILE", NULL, "write each trial's seed and counts as CSV, or to stdout for -"}
/* clang-format on */

static void *add_input(void *holder, const char *name, const char *neurons) {
    void *input = message_at(holder, "inputs+");
    set_field(input, "name", name, "a name");
    set_field(input, "neurons", neurons, name);
    return input;
}

/* This is the protocol of Shiu et al. 2024, in which driven neurons have no refractory period. */
static void add_poisson(const command *self, void *holder, const char *name, const char *neurons,
                        const char *rates) {
    void *input = add_input(holder, name, neurons);
    set_field(input, "poisson.rates_hz", rates, "HZ");
    set_field(input, "poisson.waives_refractory", given(self, "--keep-refractory") ? "false" : "true", name);
}

static void add_inputs(const command *self) {
    for (size_t i = 0; i < self->count; i++) {
        const char *option = self->arguments[i].parameter->usage, *text = self->arguments[i].text;
        const char *name = text_of("input%zu", i);
        char *values;
        if (strstr(option, "--poisson ")) {
            const char *neurons = split_pair(text, ':', "NEURONS:HZ", &values);
            add_poisson(self, self->message, name, neurons, values);
        } else if (strstr(option, "--drive ")) {
            const char *neurons = split_pair(text, ':', "NEURONS:VALUES", &values);
            if (is_npy(values))
                check_columns(values, "frame", ids_of(parse_neurons(neurons)).count);
            set_field(add_input(self->message, name, neurons), "drive.values", values, option);
        } else if (strstr(option, "--silence ")) {
            message_at(add_input(self->message, name, text), "silence");
        }
    }
}

static void add_conditions(const command *self, job_labels *labels) {
    if (given(self, "--sweep") && given(self, "--screen"))
        fail_usage("give only one of --sweep and --screen");
    if (given(self, "--sweep")) {
        char *rate, *neurons = split_pair(given(self, "--sweep"), ':', "NEURONS:HZ,HZ,...", &rate);
        spiked_array rates = parse_array(rate, SPIKED_F64);
        labels->conditions = scratch(labels->condition_count = rates.count, sizeof(char *));
        for (size_t i = 0; i < rates.count; i++) {
            labels->conditions[i] = text_of("%.15g Hz", element(rates, i));
            add_poisson(self, message_at(self->message, "conditions+"), "sweep", neurons,
                        text_of("%.17g", element(rates, i)));
        }
    } else if (given(self, "--screen")) {
        spiked_array ids = ids_of(parse_neurons(given(self, "--screen")));
        labels->conditions = scratch(labels->condition_count = ids.count + 1, sizeof(char *));
        labels->conditions[0] = "control";
        message_at(self->message, "conditions+");
        for (size_t i = 0; i < ids.count; i++) {
            const char *id = labels->conditions[i + 1] = text_of("%" PRIu64, ((const uint64_t *)ids.data)[i]);
            message_at(add_input(message_at(self->message, "conditions+"), "screen", id), "silence");
        }
    }
}

/* Only the server knows a model's default dt, so a time is converted by asking it with a job of one step. */
static uint64_t trial_steps(const Spiked__V1__StartJob *job, const char *length) {
    if (!is_time(length))
        return parse_length(length, 0);
    if (job->model->kind_case == SPIKED__V1__MODEL__KIND_DESCRIPTION)
        return parse_length(length, job->model->description->dt_ms);
    Spiked__V1__Request *request = new_message(&spiked__v1__request__descriptor);
    Spiked__V1__StartJob *probe = message_at(request, "start_job");
    probe->graph = job->graph;
    probe->model = job->model;
    probe->steps = 1;
    const Spiked__V1__JobInfo *started = send_request(request);
    check(spiked_delete_job(server(), (spiked_ref){.id = started->id}));
    return parse_length(length, started->dt_ms);
}

static void trials(const command *self) {
    Spiked__V1__StartJob *job = self->message;
    job_labels labels = {.started_here = true};
    if (given(self, "--repeats") && !job->repeats)
        fail_usage("--repeats must be at least 1");
    if (!given(self, "--sweep"))
        option_needs(self, "--keep-refractory", "--poisson");
    if (!given(self, "--detach"))
        option_needs(self, "--spikes-of", "--spikes");
    else if (given(self, "--spikes") || given(self, "--each"))
        fail_usage("with --detach, job results writes the files; --spikes-of asks for spikes");
    set_model(self, "exp_lif");
    add_inputs(self);
    add_conditions(self, &labels);
    labels.groups = all_given(self, "--sum", &labels.group_count);
    if (given(self, "--counts"))
        labels.counted_ids = ids_of(parse_neurons(given(self, "--counts")));
    else if (!labels.group_count)
        set_field(job, "counts.active", "true", "--counts");
    if (given(self, "--spikes") && !given(self, "--spikes-of"))
        set_field(job, "spikes", "all", "--spikes");
    server();
    catch_interruption(FINISH_CALLS);
    job->steps = trial_steps(job, given(self, "LENGTH"));
    exit_if_interrupted();
    if (given(self, "--detach")) {
        if (!*job->name) /* a job with no name would end once this program has gone */
            job->name = text_of("detached-%.6f", seconds_now());
        send_and_show(self);
        return;
    }
    const Spiked__V1__JobInfo *started = send_request(self->request);
    read_job(self, (spiked_ref){.id = started->id}, &labels);
}

static void results(const command *self) {
    catch_interruption(ABANDON_CALLS);
    read_job(self, parse_ref(given(self, "JOB")), &(job_labels){0});
}

const verb job_verbs[] = {
    {"trials", "Run a batch of trials and show mean rates; Ctrl-C cancels it", .call = "start_job",
     .run = trials, .shown = JOB_SUMMARY,
     .parameters = {{"GRAPH", "graph", "its name"},
                    {"LENGTH", NULL, "of each trial"},
                    {"--repeats N", "repeats", "trials of each condition; 1"},
                    {"--seed N", "seed", "trial 0's, from which the others draw theirs; 0"},
                    {"--model NAME", NULL, "exp_lif, the default, or tick"},
                    MODEL_OPTIONS,
                    {"--poisson NEURONS:HZ", NULL, "drive them with random events" REPEATABLE},
                    {"--keep-refractory", NULL,
                     "else --poisson and --sweep take away their neurons' refractory period"},
                    {"--drive NEURONS:VALUES", NULL, "drive them steadily" REPEATABLE},
                    {"--silence NEURONS", NULL, "let their spikes reach no one" REPEATABLE},
                    {"--sweep NEURONS:HZ,HZ,...", NULL, "a condition for each of these rates"},
                    {"--screen NEURONS", NULL, "a control, then a condition with each one silenced"},
                    {"--counts NEURONS", "counts.neurons", "count these, instead of every neuron that fires"},
                    {"--sum NEURONS", "counts.groups", "count these together" REPEATABLE},
                    EACH_FILE,
                    {"--spikes FILE", NULL, "write every spike as CSV"},
                    {"--spikes-of NEURONS", "spikes", "only these neurons'"},
                    {"--name NAME", "name", "for the job"},
                    {"--detach", NULL, "leave it running; read it later with job results"}},
     .example = "flywire 1s --repeats 30 --poisson sub_class=sugar/water,side=left:150"},
    {"job list", "List jobs", .call = "list_jobs", .shown = JOB_SUMMARY},
    {"job show", "Describe a job", .call = "describe_job", .parameters = {THE_JOB}},
    {"job results", "Wait for a job's results; the server may drop those that were read", .run = results,
     .parameters = {{"JOB", NULL, "its name or id"},
                    EACH_FILE,
                    {"--spikes FILE", NULL, "write its spikes as CSV, if it was started with --spikes-of"}}},
    {"job cancel", "Stop a job, keeping its finished trials", .call = "cancel_job", .shown = JOB_SUMMARY,
     .parameters = {THE_JOB}},
    {"job delete", "Delete a job and its results", .call = "delete_job", .parameters = {THE_JOB}},
    {0},
};
