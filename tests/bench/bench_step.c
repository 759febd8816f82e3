/* Times a long run of a network, from the first request until the last output is decoded in this process. */
#include "timing.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { DEFAULT_CHUNK_STEPS = 200 };

typedef struct {
    spiked_client *clients[2];
    spiked_ref network;
    uint64_t first_step, steps, chunk_steps;
    uint64_t delivered, fired, device_time_ns, bytes;
} run;

static uint64_t finish(run *self, spiked_client *client, spiked_outputs *outputs) {
    spiked_step_result result;
    check(spiked_finish_step(client, &result));
    if (result.end == SPIKED_STEP_CANCELLED)
        die("the Step was cancelled");
    self->fired += result.spike_count;
    self->device_time_ns += result.device_time_ns;
    *outputs = result.outputs;
    return result.step - result.first_step;
}

static void take_spikes(run *self, const spiked_spikes *spikes) {
    self->delivered += spikes->count;
    self->bytes += (spikes->count + spikes->steps) * sizeof(uint32_t);
}

static void counts(run *self) {
    spiked_step_request request = {.steps = self->steps, .outputs.counts.active = true};
    spiked_outputs outputs;
    check(spiked_begin_step(self->clients[0], self->network, &request));
    finish(self, self->clients[0], &outputs);
    for (size_t i = 0; i < outputs.counts.active_count; i++)
        self->delivered += outputs.counts.active_counts[i];
    self->bytes = outputs.counts.active_count * (sizeof(uint32_t) + sizeof(uint64_t));
}

/* Two clients take turns, so that the network runs one Step while the other's reply travels. */
static void spikes_in_replies(run *self) {
    uint64_t asked[2] = {0}, left = self->steps;
    for (size_t turn = 0; left || asked[0] || asked[1]; turn ^= 1) {
        if (asked[turn]) {
            spiked_outputs outputs;
            left += asked[turn] - finish(self, self->clients[turn], &outputs);
            take_spikes(self, &outputs.spikes);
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
    while (stream.step < self->first_step + self->steps) {
        spiked_stream_data data;
        uint64_t before = stream.step;
        check(spiked_read_stream(self->clients[1], &stream, 10000, &data));
        if (data.missed_steps || stream.step == before)
            die("the stream lost steps or stopped");
        take_spikes(self, &data.spikes);
    }
    spiked_outputs none;
    finish(self, self->clients[0], &none);
    check(spiked_unsubscribe(self->clients[1], &stream));
}

int main(int argc, char **argv) {
    const char *mode = argc == 5 || argc == 6 ? argv[4] : "";
    void (*measured)(run *) = strcmp(mode, "counts") == 0   ? counts
                              : strcmp(mode, "spikes") == 0 ? spikes_in_replies
                              : strcmp(mode, "stream") == 0 ? spikes_in_stream
                                                            : NULL;
    if (!measured)
        die("usage: bench_step ADDRESS NETWORK STEPS counts|spikes|stream [CHUNK_STEPS]");
    run self = {.steps = number(argv[3]), .chunk_steps = argc == 6 ? number(argv[5]) : DEFAULT_CHUNK_STEPS};
    if (!self.chunk_steps)
        die("a chunk has at least one step");
    for (size_t i = 0; i < 2; i++)
        self.clients[i] = connect_with((spiked_options){.address = argv[1]});
    spiked_network_info network = find_network(self.clients[0], argv[2]);
    self.network = network.ref;
    self.first_step = network.step;

    uint64_t start = clock_ns();
    measured(&self);
    double seconds = (clock_ns() - start) * 1e-9;

    if (self.delivered != self.fired)
        die("the spikes delivered are not those that the network fired");
    printf("{\"seconds\": %.6f, \"spikes\": %" PRIu64 ", \"device_seconds\": %.6f, \"bytes\": %" PRIu64 "}\n",
           seconds, self.delivered, self.device_time_ns * 1e-9, self.bytes);
    for (size_t i = 0; i < 2; i++)
        spiked_close(self.clients[i]);
}
