#include "fixture.h"

#include <stdlib.h>

TEST(sleeping_and_spinning_clients_echo_every_size) {
    enum { LARGEST = 3 << 20 };
    char *data = test_calloc(LARGEST, 1);
    for (uint32_t spin_us = 0; spin_us <= 50; spin_us += 50) {
        spiked_client *other;
        ok(spiked_connect(&(spiked_options){.address = spiked_address(client), .spin_us = spin_us}, &other));
        for (size_t bytes = 0; bytes <= LARGEST; bytes = 11 * bytes + 1)
            ok(spiked_echo(other, data, bytes));
        spiked_close(other);
    }
    test_free(data);
}

TEST(an_oversized_request_is_refused_before_it_is_sent) {
    spiked_server_info info;
    ok(spiked_describe_server(client, &info));
    assert_string_equal(info.version, spiked_version());
    assert_true(info.model_count >= 2 && *info.backend_reason && info.persistent);
    size_t limit = parameter(info.limits, info.limit_count, "request_bytes");
    char *data = calloc(limit, 1);
    refused(spiked_echo(client, data, limit), SPIKED_LIMIT, "takes at most");
    ok(spiked_echo(client, data, 1));
    free(data);
}

TEST(bad_addresses_name_the_cause) {
    spiked_client *other = client;
    refused(spiked_connect(&(spiked_options){.address = "localhost:80"}, &other), SPIKED_INVALID, "ipc://");
    assert_null(other);
    refused(spiked_connect(&(spiked_options){.address = "tcp://127.0.0.1"}, &other), SPIKED_INVALID, "port");
    refused(spiked_connect(&(spiked_options){.address = "ipc:///nonexistent/spiked.sock"}, &other),
            SPIKED_UNREACHABLE, "/nonexistent/spiked.sock");
}

TEST(bad_arguments_are_refused_and_the_client_goes_on) {
    spiked_ref network = quiet_network("n");
    refused(spiked_echo(NULL, "", 0), SPIKED_INVALID, "NULL");
    refused(spiked_step(client, network, NULL, NULL), SPIKED_INVALID, "request");
    refused(spiked_step(client, network, &(spiked_step_request){.change_count = 1}, NULL), SPIKED_INVALID,
            "changes");
    refused(spiked_finish_step(client, NULL), SPIKED_INVALID, "no Step");
    spiked_change two = {.remove = "x", .reward = 1}, kindless = {.define = &(spiked_input){.name = "x"}};
    refused(spiked_change_inputs(client, network, &two, 1, SPIKED_REFUSE_LATE, NULL), SPIKED_INVALID,
            "only one");
    refused(spiked_change_inputs(client, network, &kindless, 1, SPIKED_REFUSE_LATE, NULL), SPIKED_INVALID,
            "kind");
    spiked_network wrong = {.name = "w", .graph = chain, .model.name = "izhikevich"};
    refused(spiked_create_network(client, &wrong, NULL), SPIKED_INVALID, "exp_lif");
    wrong.model = (spiked_model){"tick", &(spiked_parameter){"treshold", 1}, 1};
    refused(spiked_create_network(client, &wrong, NULL), SPIKED_INVALID, "threshold");
    wrong.model.parameters = &(spiked_parameter){"kicks", 1.5};
    refused(spiked_create_network(client, &wrong, NULL), SPIKED_INVALID, "whole number");
    refused(spiked_describe_network(client, spiked_named("w"), NULL), SPIKED_NOT_FOUND, "w");
    run(network, 1, (spiked_query){0});
}

TEST(an_encoded_request_gets_an_encoded_response) {
    const uint8_t echo[] = {11 << 3 | 2, 4, 1 << 3 | 2, 2, 'h', 'i'};
    spiked_array response;
    ok(spiked_call(client, spiked_u8(echo, sizeof echo), &response));
    assert_int_equal(response.count, sizeof echo);
    assert_memory_equal(response.data, echo, sizeof echo);
}

static bool stop_at_once(void *calls) {
    ++*(int *)calls;
    return false;
}

TEST(a_wait_can_be_given_up_and_the_client_goes_on) {
    spiked_stream stream;
    ok(spiked_subscribe(client, quiet_network("n"), NULL, &stream));
    spiked_client *other;
    ok(spiked_connect(&(spiked_options){.timeout_ms = 1000}, &other));
    refused(spiked_read_stream(other, &stream, 30000, NULL), SPIKED_GAVE_UP, "in time");
    ok(spiked_echo(other, "", 0));
    spiked_close(other);
    int calls = 0;
    spiked_status status =
        spiked_connect(&(spiked_options){.waiting = stop_at_once, .context = &calls}, &other);
    refused(status ? status : spiked_read_stream(other, &stream, 30000, NULL), SPIKED_GAVE_UP,
            "stopped waiting");
    assert_int_equal(calls, 1);
    spiked_close(other);
}

TEST(a_token_is_a_user_who_sees_only_what_is_shared) {
    spiked_token token;
    ok(spiked_issue_token(client, "ada", "her laptop", &token));
    spiked_client *ada;
    ok(spiked_connect(&(spiked_options){.token = token.secret}, &ada));
    refused(spiked_describe_graph(ada, chain, NULL), SPIKED_NOT_FOUND, "");
    ok(spiked_share(client, SPIKED_GRAPH, chain, "ada", SPIKED_ACCESS_READ));
    ok(spiked_describe_graph(ada, chain, NULL));
    refused(spiked_delete_graph(ada, chain), SPIKED_DENIED, "");
    spiked_graph_info graph;
    ok(spiked_describe_graph(client, chain, &graph));
    assert_int_equal(graph.grant_count, 1);
    assert_string_equal(graph.grants->user, "ada");

    spiked_stream stream;
    ok(spiked_subscribe(client, quiet_network("n"), NULL, &stream));
    refused(spiked_read_stream(ada, &stream, 0, NULL), SPIKED_NOT_FOUND, "");
    ok(spiked_share(client, SPIKED_STREAM, (spiked_ref){.id = stream.id}, "ada", SPIKED_ACCESS_READ));
    ok(spiked_read_stream(ada, &stream, 0, NULL));
    const spiked_stream_info *streams;
    size_t count;
    ok(spiked_list_streams(ada, &streams, &count));
    assert_true(count == 1 && streams->stream.id == stream.id && !streams->lossless);

    ok(spiked_create_network(ada, &(spiked_network){.name = "hers", .graph = chain, .model.name = "tick"},
                             NULL));
    ok(spiked_describe_graph(client, chain, &graph));
    assert_int_equal(graph.holder_count, 2);
    ok(spiked_take_back_graph(client, chain, "ada"));
    refused(spiked_describe_network(ada, spiked_named("hers"), NULL), SPIKED_NOT_FOUND, "");

    const spiked_usage *users;
    ok(spiked_list_usage(ada, &users, &count));
    assert_int_equal(count, 1);
    assert_string_equal(users->user, "ada");
    assert_true(users->requests >= 3 && users->quota_count > 0);

    const spiked_token *tokens;
    ok(spiked_list_tokens(client, &tokens, &count));
    assert_int_equal(count, 1);
    assert_string_equal(tokens->label, "her laptop");
    ok(spiked_revoke_token(client, tokens->id));
    refused(spiked_describe_graph(ada, chain, NULL), SPIKED_UNAUTHENTICATED, "");
    spiked_close(ada);
}

int connection_tests(void) {
    const struct CMUnitTest tests[] = {
        CASE(sleeping_and_spinning_clients_echo_every_size),
        CASE(an_oversized_request_is_refused_before_it_is_sent),
        CASE(bad_addresses_name_the_cause),
        CASE(bad_arguments_are_refused_and_the_client_goes_on),
        CASE(an_encoded_request_gets_an_encoded_response),
        CASE(a_wait_can_be_given_up_and_the_client_goes_on),
        CASE(a_token_is_a_user_who_sees_only_what_is_shared),
    };
    return cmocka_run_group_tests_name("connections", tests, NULL, NULL);
}
