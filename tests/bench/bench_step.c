/* Times a long run of a network, from the first request until the last output is decoded in this process.
 * The network is reset before each run, and then runs UNTIMED_STEPS. With 0 RUNS, the warm-up is what is
 * timed. */
#include "timing.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { DEFAULT_CHUNK_STEPS = 200 };

typedef struct run {
    void (*measured)(struct run *);
    spiked_client *clients[2];
    spiked_ref network;
    uint64_t steps, chunk_steps, untimed_steps;
    uint64_t delivered, fired, device_time_ns;
} run;

static uint64_t finish(run *self, spiked_client *client, spiked_outputs *outputs) {
    spiked_step_result result;
    spiked_status status = spiked_finish_step(client, &result);
    if (status != SPIKED_INCOMPLETE || result.end != SPIKED_STEP_REPLY_FULL)
        check(status);
    self->fired += result.spike_count;
    self->device_time_ns += result.device_time_ns;
    *outputs = result.outputs;
    return result.step - result.first_step;
}

static void counts(run *self) {
    spiked_step_request request = {.steps = self->steps, .outputs.counts.active = true};
    spiked_outputs outputs;
    check(spiked_begin_step(self->clients[0], self->network, &request));
    finish(self, self->clients[0], &outputs);
    self->delivered = sum(outputs.counts.active_counts, outputs.counts.active_count);
}

/* Two clients take turns, so that the network runs one Step while the other's reply travels. */
static void spikes_in_replies(run *self) {
    uint64_t asked[2] = {0}, left = self->steps;
    for (size_t turn = 0; left || asked[0] || asked[1]; turn ^= 1) {
        if (asked[turn]) {
            spiked_outputs outputs;
            left += asked[turn] - finish(self, self->clients[turn], &outputs);
            self->delivered += outputs.spikes.count;
        }
        asked[turn] = left < self->chunk_steps ? left : self->chunk_steps;
        left -= asked[turn];
        spiked_step_request request = {.steps = asked[turn], .outputs.spikes = spiked_all()};
        if (asked[turn])
            check(spiked_begin_step(self->clients[turn], self->network, &request));
    }
}

static void spikes_in_stream(run *self) {
    spiked_stream stream;
    check(
        spiked_subscribe(self->clients[1], self->network, &(spiked_subscription){.lossless = true}, &stream));
    check(spiked_begin_step(self->clients[0], self->network, &(spiked_step_request){.steps = self->steps}));
    while (stream.step < self->untimed_steps + self->steps) {
        spiked_stream_data data;
        uint64_t before = stream.step;
        check(spiked_read_stream(self->clients[1], &stream, 10000, &data));
        if (data.missed_steps || stream.step == before)
            die("the stream lost steps or stopped");
        self->delivered += data.spikes.count;
    }
    spiked_outputs none;
    finish(self, self->clients[0], &none);
    check(spiked_unsubscribe(self->clients[1], &stream));
}

static timed_run run_once(void *context) {
    run self = *(const run *)context;
    spiked_network_info network;
    self.network.epoch = 0;
    check(spiked_reset_network(self.clients[0], self.network, NULL, &network));
    self.network = network.ref;
    if (self.untimed_steps)
        check(spiked_step(self.clients[0], self.network, &(spiked_step_request){.steps = self.untimed_steps},
                          NULL));
    uint64_t start = clock_ns();
    self.measured(&self);
    double seconds = (clock_ns() - start) * 1e-9;
    if (self.delivered != self.fired)
        die("the spikes delivered are not those that the network fired");
    return (timed_run){seconds, self.device_time_ns * 1e-9, self.delivered};
}

int main(int argc, char **argv) {
    const char *mode = argc >= 5 && argc <= 8 ? argv[4] : "";
    void (*measured)(run *) = strcmp(mode, "counts") == 0   ? counts
                              : strcmp(mode, "spikes") == 0 ? spikes_in_replies
                              : strcmp(mode, "stream") == 0 ? spikes_in_stream
                                                            : NULL;
    if (!measured)
        die("usage: bench_step ADDRESS NETWORK STEPS counts|spikes|stream [RUNS [CHUNK_STEPS "
            "[UNTIMED_STEPS]]]");
    run self = {.measured = measured,
                .steps = number(argv[3]),
                .chunk_steps = argc >= 7 ? number(argv[6]) : DEFAULT_CHUNK_STEPS,
                .untimed_steps = argc == 8 ? number(argv[7]) : 0};
    if (!self.chunk_steps)
        die("a chunk has at least one step");
    for (size_t i = 0; i < 2; i++)
        self.clients[i] = connect_with((spiked_options){.address = argv[1]});
    self.network = find_network(self.clients[0], argv[2]).ref;

    timed_run median = median_run(run_once, &self, argc >= 6 ? number(argv[5]) : DEFAULT_RUNS);
    printf("{\"seconds\": %.6f, \"spikes\": %" PRIu64 ", \"device_seconds\": %.6f}\n", median.seconds,
           median.spikes, median.device_seconds);
    for (size_t i = 0; i < 2; i++)
        spiked_close(self.clients[i]);
}
