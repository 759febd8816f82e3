/* Checking, generating and deriving wirings. */
#include <math.h>
#include <stdlib.h>

#include "tests/unit/support/scenario.h"

static uint32_t indptr[] = {0, 3, 3, 6}, targets[] = {1, 2, 1, 0, 2, 1};
static int16_t weights[] = {5, 7, -3, 0, 30000, 7};
static const sk_wiring small = {3, 6, indptr, targets, weights};
static const uint32_t all[] = {2, 0, 1, 0};

static void expect_malformed(sk_wiring wiring, sk_status status, const char *words) {
    expect_refusal(sk_wiring_check(&wiring, &rig_error), status, words);
}

static void malformed_wirings_are_named(void **state) {
    (void)state;
    rig_begin();
    MUST(sk_wiring_check(&small, &rig_error));
    MUST(sk_wiring_check(&(sk_wiring){1, 0, (uint32_t[]){0, 0}, NULL, NULL}, &rig_error));
    expect_malformed((sk_wiring){0}, SK_INVALID, "at least one neuron");
    expect_malformed((sk_wiring){.neurons = SK_MAX_NEURONS + 1}, SK_LIMIT, "16777217 neurons");
    expect_malformed((sk_wiring){3, 6, (uint32_t[]){1, 3, 3, 6}, targets, weights}, SK_INVALID,
                     "indptr[0] is 1");
    expect_malformed((sk_wiring){3, 6, (uint32_t[]){0, 9, 3, 6}, targets, weights}, SK_INVALID,
                     "indptr[2] is 3");
    expect_malformed((sk_wiring){3, 5, indptr, targets, weights}, SK_INVALID, "ends at 6, but there are 5");
    expect_malformed((sk_wiring){2, 3, indptr, targets, weights}, SK_INVALID, "targets[1] is 2");
}

static void any_size_is_generated_exactly(void **state) {
    (void)state;
    rig_begin();
    static const uint32_t sizes[][2] = {{1, 0}, {1, 9}, {2, 100000}, {33, 1}, {1025, 0}, {50000, 7}};
    for (size_t k = 0; k < SK_COUNT_OF(sizes); k++) {
        sk_wiring wiring = fly_like_wiring(sizes[k][0], sizes[k][1]);
        MUST(sk_wiring_check(&wiring, &rig_error));
    }
    sk_wiring wiring;
    expect_refusal(sk_wiring_generate(0, 0, 0, NULL, &wiring, &rig_error), SK_INVALID, "at least one neuron");
    expect_refusal(sk_wiring_generate(UINT64_C(1) << 32 | 5, 0, 0, NULL, &wiring, &rig_error), SK_LIMIT,
                   "neurons");
    expect_refusal(sk_wiring_generate(5, UINT64_C(1) << 32, 0, NULL, &wiring, &rig_error), SK_LIMIT, "edges");
}

static void a_fly_sized_graph_is_like_the_fly(void **state) {
    (void)state;
    rig_begin();
    sk_wiring wiring = fly_like_wiring(139255, 2309630);
    uint32_t *inputs = NEW(uint32_t, wiring.neurons);
    uint64_t most_in = 0, most_out = 0, heaviest = 0;
    double inhibitory = 0, synapses = 0;
    for (uint32_t edge = 0; edge < wiring.edges; edge++) {
        most_in = sk_max(most_in, ++inputs[wiring.targets[edge]]);
        heaviest = sk_max(heaviest, (uint64_t)abs(wiring.weights[edge]));
        inhibitory += wiring.weights[edge] < 0;
        synapses += abs(wiring.weights[edge]);
    }
    for (uint32_t neuron = 0; neuron < wiring.neurons; neuron++)
        most_out = sk_max(most_out, wiring.indptr[neuron + 1] - wiring.indptr[neuron]);
    assert_true(most_in > 1500 && most_in < 4000 && most_out > 1500 && most_out < 4000 && heaviest > 500);
    assert_true(fabs(inhibitory / wiring.edges - 0.38) < 0.03);
    assert_true(fabs(synapses / wiring.edges - 12.3) < 1);
}

static void edits_apply_in_order_and_round_to_even(void **state) {
    (void)state;
    rig_begin();
    const sk_edge_edit edits[] = {
        {.edges = (const uint32_t[]){0, 1, 0}, .edge_count = 3, .scale = 0.5}, /* 2.5 and 3.5 */
        {.pathway = {all, (const uint32_t[]){1}, 4, 1}, .scale = 3},
        {.pathway = {all, all, 1, 1}, .scale = 0},
        {.pathway = {all, NULL, 4, 0}, .scale = 0},
    };
    sk_wiring derived;
    MUST(sk_wiring_derive(&small, edits, SK_COUNT_OF(edits), NULL, &derived, &rig_error));
    expect_number("edges", derived.edges, 5);
    expect_bits("indptr", SK_U32, derived.indptr, (const uint32_t[]){0, 3, 3, 5}, 4);
    expect_bits("targets", SK_U32, derived.targets, (const uint32_t[]){1, 2, 1, 0, 1}, 5);
    const int16_t wanted[] = {6, 4, -9, 0, 21};
    assert_memory_equal(derived.weights, wanted, sizeof wanted);
    sk_wiring_free(&derived);
}

static void expect_bad_edit(sk_edge_edit edit, const char *words) {
    sk_wiring derived;
    expect_refusal(sk_wiring_derive(&small, &edit, 1, NULL, &derived, &rig_error), SK_INVALID, words);
}

static void bad_edits_are_named(void **state) {
    (void)state;
    rig_begin();
    expect_bad_edit((sk_edge_edit){.pathway = {all, all, 4, 4}, .scale = 2}, "edge 4's weight of 30000");
    expect_bad_edit((sk_edge_edit){.pathway = {all, all, 4, 4}, .scale = NAN}, "not finite");
    expect_bad_edit((sk_edge_edit){.edges = (const uint32_t[]){6}, .edge_count = 1}, "edge index 6");
    expect_bad_edit((sk_edge_edit){.pathway = {all, (const uint32_t[]){3}, 4, 1}}, "neuron index 3");
}

static double received(const sk_wiring *wiring, uint32_t target, int sign) {
    double total = 0;
    for (uint32_t edge = 0; edge < wiring->edges; edge++)
        total +=
            wiring->targets[edge] == target && wiring->weights[edge] * sign > 0 ? wiring->weights[edge] : 0;
    return total;
}

static void rounding_case(unsigned number) {
    static const double scales[] = {1.03, 0.97, 0.5, 1.5, 0.11, 2.7};
    sk_wiring wiring = draw_wiring(20, 150, 0), derived;
    for (uint32_t edge = 0; edge < wiring.edges; edge++)
        wiring.weights[edge] = (int16_t)PICK(1, 1, 2, 3, -1, -2, -7);
    const uint32_t *every = draw_ascending(20, 20);
    sk_edge_edit edit = {.pathway = {every, every, 20, 20}, .scale = scales[number]};
    MUST(sk_wiring_derive(&wiring, &edit, 1, NULL, &derived, &rig_error));
    for (uint32_t target = 0; target < 20; target++)
        for (int sign = -1; sign <= 1; sign += 2)
            assert_true(fabs(received(&derived, target, sign) -
                             edit.scale * received(&wiring, target, sign)) < 0.501);
    sk_wiring_free(&derived);
}

static void an_edit_changes_what_each_target_receives_as_asked(void **state) {
    (void)state;
    rig_cases(6, 6, rounding_case);
}

static void an_edit_that_rounding_would_undo_is_refused(void **state) {
    (void)state;
    rig_begin();
    const uint32_t *every = draw_ascending(30, 30);
    sk_wiring fan = {30, 30, NEW(uint32_t, 31), (uint32_t *)every, NEW(int16_t, 30)}, derived;
    for (uint32_t k = 0; k < 30; k++) {
        fan.indptr[k + 1] = 30;
        fan.weights[k] = 3;
    }
    const double scales[] = {1.1, 0.9, 1.2, 0.5}; /* the last misses by only a third, but always upward */
    for (size_t k = 0; k < SK_COUNT_OF(scales); k++) {
        sk_edge_edit edit = {.edges = every, .edge_count = 30, .scale = scales[k]};
        expect_refusal(sk_wiring_derive(&fan, &edit, 1, NULL, &derived, &rig_error), SK_INVALID, "rounding");
    }
}

static void making_a_wiring_can_be_cancelled(void **state) {
    (void)state;
    rig_begin();
    sk_cancel cancel = {0};
    sk_wiring made;
    sk_cancel_set(&cancel);
    expect_refusal(sk_wiring_generate(1000, SK_MAX_EDGES / 64, 0, &cancel, &made, &rig_error), SK_CANCELLED,
                   "cancelled");
    expect_refusal(sk_wiring_derive(&small, NULL, 0, &cancel, &made, &rig_error), SK_CANCELLED, "cancelled");
}

static bool lists(const uint32_t *list, size_t count, uint32_t member) {
    for (size_t k = 0; k < count; k++)
        if (list[k] == member)
            return true;
    return false;
}

static void strongest_case(unsigned number) {
    sk_wiring wiring = draw_wiring(70, 8, 0);
    sk_pathway pathway = {.source_count = 60, .target_count = 60};
    pathway.sources = draw_indices(60, 70);
    pathway.targets = draw_indices(60, 70);
    bool *eligible = NEW(bool, wiring.edges);
    for (uint32_t source = 0; source < wiring.neurons; source++)
        for (uint32_t edge = wiring.indptr[source]; edge < wiring.indptr[source + 1]; edge++)
            eligible[edge] = wiring.weights[edge] > 0 && lists(pathway.sources, 60, source) &&
                             lists(pathway.targets, 60, wiring.targets[edge]);
    uint64_t limit = number == 1 ? UINT64_MAX : number * 3;
    uint32_t *wanted = NEW(uint32_t, wiring.edges), *got;
    size_t wanted_count = 0, count;
    for (uint32_t edge = 0; edge < wiring.edges; edge++) {
        uint64_t ahead = 0;
        for (uint32_t other = 0; other < wiring.edges; other++)
            ahead += eligible[other] && wiring.weights[other] + (other < edge) > wiring.weights[edge];
        if (eligible[edge] && ahead < limit)
            wanted[wanted_count++] = edge;
    }
    MUST(sk_wiring_strongest(&wiring, &pathway, limit, &got, &count, &rig_error));
    expect_number("edges", count, wanted_count);
    expect_bits("edges", SK_U32, got, wanted, count);
    free(got);
}

static void the_strongest_edges_with_ties_to_the_earliest(void **state) {
    (void)state;
    rig_cases(25, 3, strongest_case);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(malformed_wirings_are_named),
        cmocka_unit_test(any_size_is_generated_exactly),
        cmocka_unit_test(a_fly_sized_graph_is_like_the_fly),
        cmocka_unit_test(edits_apply_in_order_and_round_to_even),
        cmocka_unit_test(bad_edits_are_named),
        cmocka_unit_test(an_edit_changes_what_each_target_receives_as_asked),
        cmocka_unit_test(an_edit_that_rounding_would_undo_is_refused),
        cmocka_unit_test(making_a_wiring_can_be_cancelled),
        cmocka_unit_test(the_strongest_edges_with_ties_to_the_earliest),
    };
    return rig_main_on_host(tests, SK_COUNT_OF(tests));
}
