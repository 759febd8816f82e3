/* Owns the tests' client. */
#include "fixture.h"

#include <stdio.h>
#include <stdlib.h>

spiked_client *client;
spiked_ref chain;

void expect_status(spiked_status found, spiked_status expected, const char *words, const char *file,
                   int line) {
    if (found != expected || !strstr(spiked_error(), words))
        fail_msg("%s:%d: expected %s '%s', not %s '%s'", file, line, spiked_status_name(expected), words,
                 spiked_status_name(found), found ? spiked_error() : "");
}

int set_up(void **state) {
    (void)state;
    ok(spiked_connect(NULL, &client));
    spiked_graph graph = {
        .name = "chain",
        .indptr = spiked_u32((const uint32_t[]){0, 1, 2, 2, 2}, CHAIN_NEURONS + 1),
        .targets = spiked_u32((const uint32_t[]){B, C}, 2),
        .weights = {SPIKED_I16, (const int16_t[]){400, 400}, 2},
        .ids = spiked_u64(CHAIN_IDS, CHAIN_NEURONS),
        .groups = &(spiked_named_group){"ends", INDICES(A, C)},
        .group_count = 1,
        .annotations = &(spiked_annotation){"side", (const char *[]){"left", "right"}, 2,
                                            (const uint32_t[]){0, 1, 1, 0}, CHAIN_NEURONS},
        .annotation_count = 1,
        .metadata = &(spiked_metadata){"source", "a test"},
        .metadata_count = 1,
    };
    spiked_graph_info info;
    ok(spiked_upload_graph(client, &graph, &info));
    chain = info.ref;
    return 0;
}

int tear_down(void **state) {
    (void)state;
    const spiked_job_info *jobs;
    const spiked_network_info *networks;
    const spiked_graph_info *graphs;
    size_t count;
    while (!spiked_list_jobs(client, &jobs, &count) && count)
        ok(spiked_delete_job(client, jobs->ref));
    while (!spiked_list_networks(client, &networks, &count) && count)
        ok(spiked_delete_network(client, networks->ref));
    while (!spiked_list_graphs(client, &graphs, &count) && count)
        ok(spiked_delete_graph(client, graphs->ref));
    spiked_close(client);
    return 0;
}

spiked_ref quiet_network(const char *name) {
    const spiked_parameter quiet[] = {{"kicks", 0}, {"baseline_max", 0}};
    spiked_network_info info;
    ok(spiked_create_network(
        client, &(spiked_network){.name = name, .graph = chain, .model = {"tick", quiet, 2}}, &info));
    return info.ref;
}

spiked_ref busy_network(const char *name) {
    spiked_graph_info graph;
    spiked_network_info info;
    ok(spiked_generate_graph(client, name, 1000, 10000, 3, &graph));
    const spiked_model noisy = {"tick", &(spiked_parameter){"kicks", 300}, 1};
    ok(spiked_create_network(
        client, &(spiked_network){.name = name, .graph = graph.ref, .model = noisy, .seed = 5}, &info));
    return info.ref;
}

void define(spiked_ref network, spiked_input input) {
    ok(spiked_change_inputs(client, network, &(spiked_change){.define = &input}, 1, SPIKED_REFUSE_LATE,
                            NULL));
}

void kick(spiked_ref network, uint64_t step) {
    define(network, (spiked_input){.name = "kick",
                                   .kind = SPIKED_EVENTS,
                                   .neurons = INDICES(A),
                                   .steps = spiked_u64(&step, 1),
                                   .value = 2});
}

spiked_outputs run(spiked_ref network, uint64_t steps, spiked_query query) {
    spiked_step_result result;
    ok(spiked_step(client, network, &(spiked_step_request){.steps = steps, .outputs = query}, &result));
    assert_int_equal(result.step - result.first_step, steps);
    return result.outputs;
}

uint64_t fingerprint(spiked_ref network, uint64_t steps) {
    spiked_spikes spikes = run(network, steps, (spiked_query){.spikes = spiked_all()}).spikes;
    assert_true(spikes.count > 0);
    uint64_t hash = 0;
    for (size_t i = 0; i < spikes.count; i++)
        hash = hash * 1000003 + spikes.neurons[i] + 1;
    return hash;
}

double parameter(const spiked_parameter *parameters, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(parameters[i].name, name) == 0)
            return parameters[i].value;
    fail_msg("there is no parameter %s", name);
    return 0;
}

/* The tests delete whatever they find, so they must never meet a daemon that holds someone's work. */
static bool daemon_is_empty(void) {
    size_t graphs = 1;
    if (spiked_connect(NULL, &client) || spiked_list_graphs(client, NULL, &graphs))
        fprintf(stderr, "%s\n", spiked_error());
    spiked_close(client);
    return graphs == 0;
}

int main(int argc, char **argv) {
    if (!getenv("SPIKED_ADDRESS") || !daemon_is_empty()) {
        fprintf(stderr, "usage: SPIKED_ADDRESS=AN_EMPTY_DAEMON api_test [PATTERN]\n");
        return 2;
    }
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return connection_tests() + graph_tests() + network_tests() + input_tests() + loop_tests() + job_tests() +
               storage_tests() + description_tests() !=
           0;
}
