#include "fixture.h"

TEST(a_graph_comes_back_as_it_went) {
    spiked_graph_info info;
    ok(spiked_describe_graph(client, spiked_named("chain"), &info));
    assert_true(info.ref.id == chain.id && info.neurons == CHAIN_NEURONS && info.edges == 2 &&
                info.synapses == 800);
    assert_true(info.group_count == 1 && info.groups->neurons.count == 2);
    assert_string_equal(info.metadata->value, "a test");

    spiked_annotation side;
    ok(spiked_read_annotation(client, chain, info.annotations[0], &side));
    assert_string_equal(side.values[side.codes[B]], "right");
    spiked_neurons ends;
    ok(spiked_read_group(client, chain, "ends", &ends));
    assert_elements(uint32_t, ends.data, ends.count, A, C);
    spiked_array ids;
    ok(spiked_read_graph(client, chain, SPIKED_IDS, &ids));
    assert_memory_equal(ids.data, CHAIN_IDS, sizeof CHAIN_IDS);
}

static bool until_limit(void *limit, uint64_t sent, uint64_t total) {
    assert_true(sent <= total);
    return sent < *(uint64_t *)limit;
}

TEST(an_upload_in_chunks_can_come_from_the_last_result) {
    spiked_graph_info original, copy;
    ok(spiked_generate_graph(client, "original", 20000, 600000, 1, &original));
    char digest[65] = "";
    strncat(digest, original.digest, sizeof digest - 1);
    uint64_t limit = UINT64_MAX;
    spiked_graph graph = {.name = "copy", .progress = until_limit, .context = &limit};
    spiked_client *readers[2];
    for (size_t i = 0; i < 2; i++)
        ok(spiked_connect(NULL, &readers[i]));
    ok(spiked_read_graph(readers[0], original.ref, SPIKED_INDPTR, &graph.indptr));
    ok(spiked_read_graph(readers[1], original.ref, SPIKED_WEIGHTS, &graph.weights));
    ok(spiked_read_graph(client, original.ref, SPIKED_TARGETS, &graph.targets));
    ok(spiked_upload_graph(client, &graph, &copy));
    assert_string_equal(copy.digest, digest);

    graph.name = "abandoned";
    limit = 1 << 20;
    ok(spiked_read_graph(client, original.ref, SPIKED_TARGETS, &graph.targets));
    refused(spiked_upload_graph(client, &graph, NULL), SPIKED_GAVE_UP, "abandoned");
    refused(spiked_describe_graph(client, spiked_named("abandoned"), NULL), SPIKED_NOT_FOUND, "");
    for (size_t i = 0; i < 2; i++)
        spiked_close(readers[i]);
}

TEST(a_malformed_graph_is_refused_with_the_cause) {
    spiked_graph graph = {.name = "bad",
                          .indptr = spiked_u32((const uint32_t[]){0, 1}, 2),
                          .targets = spiked_u32((const uint32_t[]){77}, 1)};
    refused(spiked_upload_graph(client, &graph, NULL), SPIKED_INVALID, "0 weights");
    graph.weights = (spiked_array){SPIKED_I16, (const int16_t[]){1}, 1};
    refused(spiked_upload_graph(client, &graph, NULL), SPIKED_INVALID, "77");
}

TEST(a_derived_graph_has_edges_cut_and_scaled) {
    const spiked_edge_edit edits[] = {{.sources = INDICES(A), .targets = spiked_all()},
                                      {.edges = spiked_u32((const uint32_t[]){1}, 1), .scale = -0.5}};
    spiked_graph_info lesion;
    ok(spiked_derive_graph(client, chain, "lesion", edits, 2, &lesion));
    spiked_array weights;
    ok(spiked_read_graph(client, lesion.ref, SPIKED_WEIGHTS, &weights));
    assert_elements(int16_t, weights.data, weights.count, -200);
}

int graph_tests(void) {
    const struct CMUnitTest tests[] = {
        CASE(a_graph_comes_back_as_it_went),
        CASE(an_upload_in_chunks_can_come_from_the_last_result),
        CASE(a_malformed_graph_is_refused_with_the_cause),
        CASE(a_derived_graph_has_edges_cut_and_scaled),
    };
    return cmocka_run_group_tests_name("graphs", tests, NULL, NULL);
}
