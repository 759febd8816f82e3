/* `step`: advances a network, over as many replies as its outputs need, and adds them up. */
#include "verb.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { ROWS_FOR_PEOPLE = 20 };

typedef struct {
    spiked_network_info network;
    spiked_step_request request;
    uint64_t steps, done, spikes, device_time_ns;
    bool cancel_sent;
    spiked_array counted_ids;
    uint64_t *counts, *group_counts;
    const char **group_names;
    FILE *spike_file, *trace_file;
    bool trace_heading_written;
} stepping;

static void parse_changes(const command *self, spiked_step_request *request) {
    const char **updates = all_given(self, "--input", &request->change_count);
    spiked_change *changes = scratch(request->change_count + 1, sizeof *changes);
    for (size_t i = 0; i < request->change_count; i++) {
        char *values;
        changes[i].update = split_pair(updates[i], '=', "NAME=VALUES", &values);
        check_update(changes[i].update, values);
        changes[i].values = parse_array(values, SPIKED_F64);
    }
    if (given(self, "--reward"))
        changes[request->change_count++].reward = given_real(self, "--reward", 0);
    request->changes = changes;
    request->check_step = given(self, "--expect");
    request->expected_step = given_whole(self, "--expect", 0);
}

static void parse_outputs(const command *self, stepping *run) {
    spiked_query *query = &run->request.outputs;
    query->readouts = all_given(self, "--readout", &query->readout_count);
    query->rates = all_given(self, "--rates", &query->rate_count);
    run->group_names = all_given(self, "--sum", &query->counts.group_count);
    run->group_counts = scratch(query->counts.group_count, sizeof(uint64_t));
    spiked_neurons *groups = scratch(query->counts.group_count, sizeof *groups);
    for (size_t i = 0; i < query->counts.group_count; i++)
        groups[i] = parse_neurons(run->group_names[i]);
    query->counts.groups = groups;
    if (given(self, "--counts")) {
        query->counts.neurons = parse_neurons(given(self, "--counts"));
        run->counted_ids = ids_of(query->counts.neurons);
        run->counts = scratch(run->counted_ids.count, sizeof(uint64_t));
    }
    option_needs(self, "--spikes-of", "--spikes");
    option_needs(self, "--traces", "--traces-of");
    option_needs(self, "--traces-of", "--traces");
    option_needs(self, "--every", "--traces");
    option_needs(self, "--variable", "--traces");
    if (given(self, "--spikes")) {
        query->spikes = given(self, "--spikes-of") ? parse_neurons(given(self, "--spikes-of")) : spiked_all();
        neuron_ids();
        run->spike_file = create_file(given(self, "--spikes"));
        fputs("step,id\n", run->spike_file);
    }
    if (given(self, "--traces")) {
        query->traces = parse_neurons(given(self, "--traces-of"));
        query->trace_variable = given(self, "--variable");
        query->trace_every =
            given(self, "--every") ? parse_whole(given(self, "--every"), UINT32_MAX, "--every") : 1;
        neuron_ids();
        run->trace_file = create_file(given(self, "--traces"));
    }
}

static void follow(void *context) {
    stepping *run = context;
    spiked_network_info now;
    if (interrupted() && !run->cancel_sent) {
        run->cancel_sent = true;
        check(spiked_cancel_step(second_connection(), run->network.ref, NULL));
    } else if (spiked_describe_network(second_connection(), run->network.ref, &now) == SPIKED_OK) {
        progress("steps", now.step - run->network.step, run->steps);
    }
}

static void write_traces(stepping *run, const spiked_traces *traces) {
    if (!run->trace_heading_written) {
        fputs("step", run->trace_file);
        for (size_t i = 0; i < traces->neuron_count; i++)
            fprintf(run->trace_file, ",%" PRIu64, neuron_ids()[traces->neurons[i]]);
        fputc('\n', run->trace_file);
    }
    run->trace_heading_written = true;
    uint64_t every = traces->every ? traces->every : 1,
             first = (traces->first_step + every - 1) / every * every;
    for (size_t sample = 0; sample < traces->samples; sample++) {
        fprintf(run->trace_file, "%" PRIu64, first + sample * every);
        for (size_t i = 0; i < traces->neuron_count; i++)
            fprintf(run->trace_file, ",%.17g", traces->values[sample * traces->neuron_count + i]);
        fputc('\n', run->trace_file);
    }
}

static void gather(stepping *run, const spiked_step_result *result) {
    const spiked_counts *counts = &result->outputs.counts;
    run->done += result->step - result->first_step;
    run->spikes += result->spike_count;
    run->device_time_ns += result->device_time_ns;
    for (size_t i = 0; i < counts->neuron_count && i < run->counted_ids.count; i++)
        run->counts[i] += counts->neurons[i];
    for (size_t i = 0; i < counts->group_count && i < run->request.outputs.counts.group_count; i++)
        run->group_counts[i] += counts->groups[i];
    if (run->spike_file)
        write_spikes(run->spike_file, "", &result->outputs.spikes);
    if (run->trace_file)
        write_traces(run, &result->outputs.traces);
}

static int busiest_first(const void *left, const void *right, void *context) {
    const uint64_t *counts = context;
    size_t a = *(const size_t *)left, b = *(const size_t *)right;
    return counts[a] != counts[b] ? (counts[a] < counts[b] ? 1 : -1) : (a > b) - (a < b);
}

/* JSON has every neuron asked for, in order. People get the busiest, if there are many. */
static void add_counts(json_t *report, const stepping *run) {
    size_t count = run->counted_ids.count, *order = scratch(count, sizeof *order);
    for (size_t i = 0; i < count; i++)
        order[i] = i;
    bool shortened = !settings.json && count > ROWS_FOR_PEOPLE;
    if (shortened)
        qsort_r(order, count, sizeof *order, busiest_first, run->counts);
    json_t *rows = json_array();
    for (size_t *i = order; i < order + (shortened ? ROWS_FOR_PEOPLE : count); i++)
        json_array_append_new(
            rows, json_pack("{s:o,s:o,s:o}", "id", json_id(((const uint64_t *)run->counted_ids.data)[*i]),
                            "spikes", json_count(run->counts[*i]), "rate_hz",
                            json_number(run->counts[*i] * 1e3 / (run->done * run->network.dt_ms))));
    json_object_set_new(report, shortened ? "busiest" : "counts", rows);
}

static json_t *named_vectors(const char *const *names, const spiked_vector *vectors, size_t count) {
    json_t *object = json_object();
    for (size_t i = 0; i < count && names[i]; i++)
        json_object_set_new(object, names[i], json_array_of(spiked_f32(vectors[i].values, vectors[i].count)));
    return object;
}

static json_t *report(const stepping *run, const spiked_step_result *last, double seconds) {
    const spiked_query *query = &run->request.outputs;
    json_t *sums = json_array();
    for (size_t i = 0; i < query->counts.group_count; i++)
        json_array_append_new(sums, json_pack("{s:s,s:o}", "neurons", run->group_names[i], "spikes",
                                              json_count(run->group_counts[i])));
    json_t *made = json_pack(
        "{s:o,s:o,s:b,s:o,s:o,s:o,s:o,s:o,s:o,s:o}", "step", json_count(last->step), "steps",
        json_count(run->done), "cancelled", run->done < run->steps, "spikes", json_count(run->spikes),
        "seconds", json_number(seconds), "device_time_ns", json_count(run->device_time_ns), "times_real_time",
        json_number(run->done * run->network.dt_ms / 1e3 / seconds), "readouts",
        named_vectors(query->readouts, last->outputs.readouts, last->outputs.readout_count), "rates",
        named_vectors(query->rates, last->outputs.rates, last->outputs.rate_count), "sums", sums);
    add_counts(made, run);
    return made;
}

static void step(const command *self) {
    stepping run = {.network = subject_network()};
    run.steps = parse_length(given(self, "LENGTH"), run.network.dt_ms);
    parse_changes(self, &run.request);
    parse_outputs(self, &run);

    double began = seconds_now();
    spiked_step_result result;
    catch_interruption(FINISH_CALLS);
    while_waiting(follow, &run);
    do {
        run.request.steps = run.steps - run.done;
        spiked_status status = spiked_step(server(), run.network.ref, &run.request, &result);
        if (status != SPIKED_INCOMPLETE)
            check(status);
        gather(&run, &result);
        progress("steps", run.done, run.steps);
        run.request.change_count = 0;
        run.request.expected_step = result.step; /* no one else may step it between two replies */
    } while (result.end == SPIKED_STEP_REPLY_FULL && run.done < run.steps && !interrupted());
    while_waiting(NULL, NULL);

    double seconds = seconds_now() - began;
    close_file(run.spike_file, given(self, "--spikes"));
    close_file(run.trace_file, given(self, "--traces"));
    if (run.spike_file != stdout && run.trace_file != stdout)
        show(report(&run, &result, seconds), NULL);
    progress_end();
    exit_if_interrupted();
    if (run.done < run.steps)
        fail(SPIKED_CONFLICT, "the Step was cancelled at step %" PRIu64, result.step);
}

const verb step_verbs[] = {
    {"step", "Advance a network; Ctrl-C stops it and says where", .run = step,
     .parameters = {{"NETWORK", NULL, "its name"},
                    {"LENGTH", NULL, "how far"},
                    {"--input NAME=VALUES", NULL, "first give an input new values" REPEATABLE},
                    {"--reward X", NULL, "first reward it"},
                    {"--expect STEP", NULL, "fail unless it is at this step"},
                    {"--counts NEURONS", NULL, "count each one's spikes"},
                    {"--sum NEURONS", NULL, "count their spikes together" REPEATABLE},
                    {"--readout NAME", NULL, "a readout's outputs after the last step" REPEATABLE},
                    {"--rates NAME", NULL, "a readout's smoothed rates" REPEATABLE},
                    {"--spikes FILE", NULL, "write spikes as CSV, or to stdout for -"},
                    {"--spikes-of NEURONS", NULL, "only these neurons'"},
                    {"--traces FILE", NULL, "write a state variable as CSV, with a column for each neuron"},
                    {"--traces-of NEURONS", NULL, "these neurons'"},
                    {"--variable NAME", NULL, "the one to trace, such as g; membrane"},
                    {"--every STEPS", NULL, "sample them this seldom"}},
     .example = "fly 1s --counts all --spikes spikes.csv"},
    {"cancel", "End a network's running and queued Steps", .call = "cancel_step", .shown = "name step",
     .parameters = {{"NETWORK", "", "its name"}}},
    {0},
};
