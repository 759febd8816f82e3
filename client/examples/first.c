/* Makes a network, stimulates a hundred neurons, and shows how they and the rest respond.
 *
 *     cc first.c $(pkg-config --cflags --libs spiked) && ./a.out */
#include <spiked.h>
#include <stdio.h>
#include <stdlib.h>

enum { NEURONS = 5000, EDGES = 100000, STIMULATED = 100, TICKS_A_SECOND = 1000 };

static void check(spiked_status status) {
    if (status != SPIKED_OK) {
        fprintf(stderr, "%s\n", spiked_error());
        exit(1);
    }
}

static void report(const char *when, const spiked_counts *counts) {
    printf("%s: stimulated neurons %.2f Hz, the rest %.2f Hz\n", when, (double)counts->groups[0] / STIMULATED,
           (double)(counts->total - counts->groups[0]) / (NEURONS - STIMULATED));
}

int main(void) {
    spiked_client *client;
    check(spiked_connect(NULL, &client));

    spiked_graph_info graph;
    check(spiked_generate_graph(client, "first-example", NEURONS, EDGES, 1, &graph));
    spiked_parameter little_noise = {"kicks", 10};
    spiked_network wanted = {
        .name = "first-example", .graph = graph.ref, .model = {"tick", &little_noise, 1}, .seed = 7};
    spiked_network_info network;
    check(spiked_create_network(client, &wanted, &network));

    uint32_t indices[STIMULATED];
    for (uint32_t i = 0; i < STIMULATED; i++)
        indices[i] = i;
    spiked_neurons stimulated = spiked_indices(indices, STIMULATED);

    spiked_step_request second = {.steps = TICKS_A_SECOND,
                                  .outputs.counts = {.groups = &stimulated, .group_count = 1}};
    spiked_step_result result;
    check(spiked_step(client, network.ref, &second, &result));
    report("at rest", &result.outputs.counts);

    spiked_input light = {.name = "light", .kind = SPIKED_DRIVE, .neurons = stimulated, .value = 0.2};
    second.changes = &(spiked_change){.define = &light};
    second.change_count = 1;
    check(spiked_step(client, network.ref, &second, &result));
    report("in the light", &result.outputs.counts);

    check(spiked_delete_network(client, network.ref));
    check(spiked_delete_graph(client, graph.ref));
    spiked_close(client);
}
