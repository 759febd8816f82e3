#include "fixture.h"
#include "spiked/v1/model.pb-c.h"

/* The population "idle" has one neuron. Each of the three in "counters" adds `by` to `n`, and fires at 6. */
static spiked_array counters(void) {
    static uint8_t file[512];
    Spiked__V1__Field n = SPIKED__V1__FIELD__INIT, by = SPIKED__V1__FIELD__INIT;
    n.name = "n", n.type = SPIKED__V1__FIELD_TYPE__FIELD_TYPE_I64;
    by.name = "by", by.type = SPIKED__V1__FIELD_TYPE__FIELD_TYPE_I32, by.constant = true;
    by.first_case = SPIKED__V1__FIELD__FIRST_EXPRESSION, by.expression = "i + 1";
    Spiked__V1__Population idle = SPIKED__V1__POPULATION__INIT, counting = SPIKED__V1__POPULATION__INIT;
    idle.name = "idle", idle.count = 1;
    counting.name = "counters", counting.first = 1, counting.count = 3;
    counting.fields = (Spiked__V1__Field *[]){&n, &by}, counting.n_fields = 2;
    Spiked__V1__Stage stage = SPIKED__V1__STAGE__INIT;
    stage.owner = "counters", stage.code = "n += by; spike = n == 6";
    Spiked__V1__Description description = SPIKED__V1__DESCRIPTION__INIT;
    description.dt_ms = 0.5;
    description.populations = (Spiked__V1__Population *[]){&idle, &counting}, description.n_populations = 2;
    description.stages = (Spiked__V1__Stage *[]){&stage}, description.n_stages = 1;
    Spiked__V1__Model model = SPIKED__V1__MODEL__INIT;
    model.kind_case = SPIKED__V1__MODEL__KIND_DESCRIPTION, model.description = &description;
    return spiked_u8(file, spiked__v1__model__pack(&model, file));
}

static spiked_ref counters_graph(void) {
    spiked_graph_info graph;
    ok(spiked_upload_populations(client, "populations", counters(), &graph));
    assert_int_equal(graph.neurons, 4);
    assert_int_equal(graph.group_count, 2);
    return graph.ref;
}

TEST(a_description_runs_and_its_fields_are_read_and_written) {
    spiked_network wanted = {.name = "n", .graph = counters_graph(), .description = counters()};
    spiked_network_info info;
    ok(spiked_create_network(client, &wanted, &info));
    assert_string_equal(info.model.name, "description");
    spiked_ref network = info.ref;
    spiked_state_array written[] = {{"counters.n", spiked_i64((const int64_t[]){-5000000000, 0, 0}, 3)},
                                    {"counters.by", spiked_i32((const int32_t[]){-1, 2, 4}, 3)}};
    ok(spiked_write_state(client, network, written, COUNT(written), NULL));
    spiked_outputs outputs = run(network, 3, (spiked_query){.counts.neurons = spiked_group("counters")});
    assert_elements(uint64_t, outputs.counts.neurons, outputs.counts.neuron_count, 0, 1, 0);
    spiked_state read;
    ok(spiked_read_state(client, network, &written[0].name, 1, NULL, &read));
    assert_int_equal(read.arrays[0].values.type, SPIKED_I64);
    assert_elements(int64_t, read.arrays[0].values.data, read.arrays[0].values.count, -5000000003, 6, 12);
}

TEST(a_description_runs_as_a_job) {
    spiked_job job = {
        .graph = counters_graph(), .description = counters(), .steps = 3, .counts.neurons = spiked_all()};
    spiked_job_results results = {0};
    ok(spiked_start_job(client, &job, &results.job));
    spiked_job_cursor cursor = {.job = results.job.ref};
    while (!results.count)
        ok(spiked_read_job(client, &cursor, 1000, &results));
    assert_elements(uint64_t, results.trials[0].counts.neurons, results.trials[0].counts.neuron_count, 0, 0,
                    1, 1);
}

TEST(a_part_of_a_description_is_refused) {
    spiked_network wanted = {.name = "n", .graph = chain, .description = counters()};
    while (wanted.description.count--)
        refused(spiked_create_network(client, &wanted, NULL), SPIKED_INVALID, "not a whole description");
    wanted.description = counters();
    wanted.model.name = "tick";
    refused(spiked_create_network(client, &wanted, NULL), SPIKED_INVALID, "`model` has no effect");
}

int description_tests(void) {
    const struct CMUnitTest tests[] = {
        CASE(a_description_runs_and_its_fields_are_read_and_written),
        CASE(a_description_runs_as_a_job),
        CASE(a_part_of_a_description_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
