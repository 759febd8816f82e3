/* Runs a network on its clock, one step a period, answering each frame of the readout "out" with an input.
 * Lateness is a frame's arrival here less the time its period was due to start, so the daemon must be on this
 * machine. The clock is left paused. */
#include "timing.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    if (argc != 8)
        die("usage: bench_clocked ADDRESS NETWORK INPUT VALUES GREATEST SECONDS SPIN_US");
    spiked_client *client = connect_with((spiked_options){.address = argv[1], .spin_us = number(argv[7])});
    stimulus drive = stimulus_new(number(argv[4]), number(argv[5]));
    spiked_network_info network = find_network(client, argv[2]);
    static const char *const readouts[] = {"out"};
    spiked_clock clock = {.period_steps = 1, .outputs = {.readouts = readouts, .readout_count = 1}};
    size_t periods = number(argv[6]) * 1e3 / network.dt_ms, outputs = 0, late = 0, skipped = 0;
    double *lateness_us = allocate(periods, sizeof *lateness_us);

    check(spiked_start_clock(client, network.ref, &clock, &network));
    uint64_t period_ns = network.clock.period_ns, first_due_ns = 0, first_period = 0;
    spiked_frame_cursor cursor = {.network = network.ref};
    spiked_frames frames;
    check(spiked_read_frames(client, &cursor, 5000, &frames));
    while (outputs + skipped < periods) {
        uint64_t arrival_ns = clock_ns();
        if (!frames.count)
            die("the clock stopped");
        if (!outputs) {
            first_due_ns = frames.frames[0].due_ns;
            first_period = frames.frames[0].period;
        }
        skipped += frames.skipped;
        for (size_t i = 0; i < frames.count && outputs < periods; i++) {
            /* Against an ideal clock, not the frame's own stamp, which would hide drift. */
            uint64_t due_ns = first_due_ns + (frames.frames[i].period - first_period) * period_ns;
            late += arrival_ns > due_ns + 2 * period_ns;
            lateness_us[outputs++] = (double)(int64_t)(arrival_ns - due_ns) * 1e-3;
        }
        spiked_change change = {.update = argv[3],
                                .values = stimulus_at(drive, cursor.period),
                                .scheduled = true,
                                .at_step = frames.frames[frames.count - 1].step};
        check(spiked_answer_frames(client, &cursor, &change, 1, SPIKED_APPLY_LATE, 5000, NULL, &frames));
    }
    check(spiked_pause_clock(client, network.ref, &network));

    size_t second = 1000000000 / period_ns, window = outputs / 2 < second ? outputs / 2 : second;
    double drift_us =
        quantile(lateness_us + outputs - window, window, 0.5) - quantile(lateness_us, window, 0.5);
    printf("{\"outputs\": %zu, \"late\": %zu, \"skipped\": %zu, \"missed\": %" PRIu64
           ", \"late_inputs\": %" PRIu64 ", \"drift_us\": %.2f, ",
           outputs + skipped, late + skipped, skipped, network.clock.missed_deadlines,
           network.clock.late_inputs, drift_us);
    print_distribution("lateness", lateness_us, outputs);
    printf("}\n");
    free(lateness_us);
    free(drive.values);
    spiked_close(client);
}
