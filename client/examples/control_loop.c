/* A closed loop: each round sends a drive, advances one tick and gets a readout back, in one round trip. The
 * controller steers the mean rate of some neurons to a target. It prints the distribution of the rounds'
 * latency.
 *
 *     example_control_loop [ROUNDS] */
#include <spiked.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { NEURONS = 5000, EDGES = 100000, CONTROLLED = 256, TARGET_HZ = 40 };

static void check(spiked_status status) {
    if (status != SPIKED_OK) {
        fprintf(stderr, "%s\n", spiked_error());
        exit(1);
    }
}

static double now_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

static spiked_ref make_network(spiked_client *client, spiked_ref graph) {
    uint32_t indices[CONTROLLED];
    float average[CONTROLLED];
    for (uint32_t i = 0; i < CONTROLLED; i++) {
        indices[i] = i;
        average[i] = 1.0F / CONTROLLED;
    }
    spiked_neurons controlled = spiked_indices(indices, CONTROLLED);
    spiked_input drive = {.name = "drive", .kind = SPIKED_DRIVE, .neurons = controlled};
    spiked_parameter little_noise = {"kicks", 10};
    spiked_network wanted = {.name = "control-loop",
                             .graph = graph,
                             .model = {"tick", &little_noise, 1},
                             .inputs = &drive,
                             .input_count = 1};
    spiked_network_info network;
    check(spiked_create_network(client, &wanted, &network));
    spiked_readout rate = {
        .name = "rate", .neurons = controlled, .tau_ms = 50, .weights = spiked_f32(average, CONTROLLED)};
    check(spiked_set_readout(client, network.ref, &rate));
    return network.ref;
}

/* Returns the mean rate over the second half of the run. */
static double control(spiked_client *client, spiked_ref network, double *latencies_us, size_t rounds) {
    float drive = 0;
    const char *readout = "rate";
    spiked_change change = {.update = "drive", .values = spiked_f32(&drive, 1)};
    spiked_step_request request = {.steps = 1,
                                   .changes = &change,
                                   .change_count = 1,
                                   .outputs = {.readouts = &readout, .readout_count = 1}};
    double settled_hz = 0;
    size_t settling_rounds = rounds / 2;
    for (size_t round = 0; round < rounds; round++) {
        spiked_step_result result;
        double sent = now_us();
        check(spiked_step(client, network, &request, &result));
        latencies_us[round] = now_us() - sent;

        float rate_hz = result.outputs.readouts[0].values[0];
        drive += 1e-5F * (TARGET_HZ - rate_hz);
        if (round >= settling_rounds)
            settled_hz += rate_hz / (double)(rounds - settling_rounds);
    }
    return settled_hz;
}

static int ascending(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static void print_distribution(double *latencies_us, size_t rounds) {
    qsort(latencies_us, rounds, sizeof *latencies_us, ascending);
    printf("latency of %zu rounds: median %.1f us, 90%% %.1f us, 99%% %.1f us, worst %.1f us\n", rounds,
           latencies_us[rounds / 2], latencies_us[rounds * 9 / 10], latencies_us[rounds * 99 / 100],
           latencies_us[rounds - 1]);
    size_t counted = 0;
    for (size_t below_us = 1; counted < rounds; below_us *= 2) {
        size_t before = counted;
        while (counted < rounds && latencies_us[counted] < below_us)
            counted++;
        if (counted)
            printf("  under %6zu us %7zu %.*s\n", below_us, counted - before,
                   (int)((counted - before) * 40 / rounds), "########################################");
    }
}

int main(int argc, char **argv) {
    size_t rounds = argc > 1 ? strtoul(argv[1], NULL, 10) : 20000;
    double *latencies_us = rounds ? calloc(rounds, sizeof *latencies_us) : NULL;
    if (!latencies_us) {
        fprintf(stderr, "usage: %s [ROUNDS]\n", argv[0]);
        return 2;
    }
    spiked_client *client;
    check(spiked_connect(NULL, &client));
    spiked_graph_info graph;
    check(spiked_generate_graph(client, "control-loop", NEURONS, EDGES, 1, &graph));
    spiked_ref network = make_network(client, graph.ref);

    printf("target %d Hz, reached %.1f Hz\n", TARGET_HZ, control(client, network, latencies_us, rounds));
    print_distribution(latencies_us, rounds);

    check(spiked_delete_network(client, network));
    check(spiked_delete_graph(client, graph.ref));
    spiked_close(client);
    free(latencies_us);
}
