/* Times a batch of exp_lif trials with Poisson input, until the last trial's counts are decoded here. */
#include "timing.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static spiked_neurons read_indices(const char *path) {
    struct stat found;
    FILE *file = fopen(path, "rb");
    if (!file || fstat(fileno(file), &found))
        die("cannot open the file of neurons");
    size_t count = found.st_size / sizeof(uint32_t);
    uint32_t *indices = allocate(count, sizeof *indices);
    if (fread(indices, sizeof *indices, count, file) != count)
        die("cannot read the file of neurons");
    fclose(file);
    return spiked_indices(indices, count);
}

typedef struct {
    spiked_client *client;
    spiked_job job;
} batch;

static timed_run run_once(void *context) {
    const batch *self = context;
    spiked_client *client = self->client;
    uint64_t start = clock_ns(), trials = 0, spikes = 0;
    spiked_job_results results = {0};
    check(spiked_start_job(client, &self->job, &results.job));
    spiked_job_cursor cursor = {.job = results.job.ref};
    while (!results.ended) {
        check(spiked_read_job(client, &cursor, 1000, &results));
        for (size_t i = 0; i < results.count; i++, trials++) {
            const spiked_counts *counts = &results.trials[i].counts;
            spikes +=
                sum(counts->active_counts, counts->active_count) + sum(counts->neurons, counts->neuron_count);
        }
    }
    double seconds = (clock_ns() - start) * 1e-9;

    if (trials != self->job.repeats)
        die(results.job.failure ? results.job.failure_message : "not every trial came back");
    timed_run timed = {seconds, results.job.device_time_ns * 1e-9, spikes};
    check(spiked_delete_job(client, results.job.ref));
    return timed;
}

int main(int argc, char **argv) {
    bool only_driven = argc == 10 && strcmp(argv[9], "driven") == 0;
    if (argc != 8 && argc != 9 && !only_driven)
        die("usage: bench_batch ADDRESS GRAPH U32_INDICES_FILE RATE_HZ STEPS TRIALS SEED [RUNS [driven]]");
    spiked_input poisson = {.name = "poisson",
                            .kind = SPIKED_POISSON,
                            .waive_refractory = true,
                            .neurons = read_indices(argv[3]),
                            .value = number(argv[4])};
    spiked_job job = {.graph = spiked_named(argv[2]),
                      .model.name = "exp_lif",
                      .inputs = &poisson,
                      .input_count = 1,
                      .steps = number(argv[5]),
                      .repeats = number(argv[6]),
                      .seed = strtoull(argv[7], NULL, 10),
                      .counts.active = !only_driven};
    if (only_driven)
        job.counts.neurons = poisson.neurons;
    spiked_client *client = connect_with((spiked_options){.address = argv[1]});

    timed_run median = median_run(run_once, &(batch){client, job}, argc > 8 ? number(argv[8]) : DEFAULT_RUNS);
    printf("{\"seconds\": %.6f, \"spikes\": %" PRIu64 ", \"trials\": %" PRIu64
           ", \"device_seconds\": %.6f}\n",
           median.seconds, median.spikes, (uint64_t)job.repeats, median.device_seconds);
    spiked_close(client);
    free((void *)poisson.neurons.data);
}
