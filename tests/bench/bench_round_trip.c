/* Times one-tick Steps, drive values in and the readout "out" back, beside empty echoes over the same path.
 */
#include "timing.h"

#include <stdio.h>
#include <stdlib.h>

/* Steps and echoes alternate in blocks, so that both meet the same conditions. */
enum { BLOCK_ROUNDS = 500, WARM_UP_ROUNDS = 200, SPIN_US = 2000 };

typedef struct {
    const char *network_name, *input;
    stimulus drive;
    size_t rounds;
    uint64_t period_ns;
    spiked_client *client;
    spiked_ref network;
} loop;

static void step(const loop *self, size_t round) {
    static const char *const readouts[] = {"out"};
    spiked_change change = {.update = self->input, .values = stimulus_at(self->drive, round)};
    spiked_step_request request = {.steps = 1,
                                   .changes = &change,
                                   .change_count = 1,
                                   .outputs = {.readouts = readouts, .readout_count = 1}};
    spiked_step_result result;
    check(spiked_step(self->client, self->network, &request, &result));
    if (result.outputs.readout_count != 1 || !result.outputs.readouts[0].count)
        die("the Step returned no readout");
}

static void echo(const loop *self, size_t round) {
    (void)round;
    check(spiked_echo(self->client, NULL, 0));
}

/* Returns how many were run: a paced loop that falls behind still ends on time. */
static size_t time_rounds(const loop *self, void (*call)(const loop *, size_t), uint64_t period_ns,
                          double *samples_us, size_t count) {
    uint64_t origin = clock_ns();
    size_t round = 0;
    for (; round < count && (!period_ns || clock_ns() - origin <= count * period_ns); round++) {
        if (period_ns)
            sleep_until(origin + round * period_ns);
        uint64_t start = clock_ns();
        call(self, round);
        samples_us[round] = (clock_ns() - start) * 1e-3;
    }
    return round;
}

static void measure(loop *self, spiked_options options) {
    self->client = connect_with(options);
    self->network = find_network(self->client, self->network_name).ref;
    double *steps = allocate(self->rounds, sizeof *steps), *echoes = allocate(self->rounds, sizeof *echoes);
    for (size_t round = 0; round < WARM_UP_ROUNDS; round++)
        step(self, round);
    /* A paced loop must run unbroken, so its echoes follow it, unpaced. */
    size_t block = self->period_ns ? self->rounds : BLOCK_ROUNDS, stepped = 0;
    for (size_t done = 0; done < self->rounds; done += block) {
        size_t count = self->rounds - done < block ? self->rounds - done : block;
        stepped += time_rounds(self, step, self->period_ns, steps + stepped, count);
        time_rounds(self, echo, 0, echoes + done, count);
    }
    print_distribution("step", steps, stepped);
    printf(", ");
    print_distribution("echo", echoes, self->rounds);
    free(steps);
    free(echoes);
    spiked_close(self->client);
}

int main(int argc, char **argv) {
    if (argc != 6 && argc != 7)
        die("usage: bench_round_trip ADDRESS NETWORK INPUT VALUES ROUNDS [PERIOD_US]");
    loop self = {.network_name = argv[2],
                 .input = argv[3],
                 .drive = stimulus_new(number(argv[4]), 0.2),
                 .rounds = number(argv[5]),
                 .period_ns = argc == 7 ? number(argv[6]) * 1e3 : 0};
    printf("{");
    measure(&self, (spiked_options){.address = argv[1]});
    if (!self.period_ns) {
        printf(", \"spinning\": {");
        measure(&self, (spiked_options){.address = argv[1], .spin_us = SPIN_US});
        printf("}");
    }
    printf("}\n");
    free(self.drive.values);
}
