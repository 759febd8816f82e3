/* The wiring rules of docs/descriptions.md. */
#include <math.h>

#include "kernels/compile/rules.h"
#include "tests/unit/support/plain_description.h"

#define MOST_EDGES 8192

typedef struct {
    uint32_t count, *members;
} plain_end;

typedef struct {
    plain_network *plain;
    const sk_projection_description *given;
    plain_edges *edges;
    plain_end sources, targets;
    bool no_self;
    sk_rule keys;
} wirer;

static plain_end end_of(const sk_end_description *given, uint32_t size) {
    plain_end end = {given->members.data ? (uint32_t)given->members.count
                     : given->count      ? given->count
                                         : size,
                     NEW(uint32_t, size)};
    for (uint32_t k = 0; k < end.count; k++)
        end.members[k] = given->members.data ? ((const uint32_t *)given->members.data)[k] : given->first + k;
    return end;
}

static void add(wirer *w, uint32_t i, uint32_t j) {
    assert_true(w->edges->count < MOST_EDGES);
    if (!w->no_self || i != j) {
        w->edges->i[w->edges->count] = i;
        w->edges->j[w->edges->count++] = j;
    }
}

static bool lists(sk_array array, uint32_t edge) {
    for (size_t k = 0; array.data && k < array.count; k++)
        if (((const uint32_t *)array.data)[k] == edge)
            return true;
    return false;
}

static void wire_graph(wirer *w, const uint32_t *source_neurons, const uint32_t *target_neurons) {
    const sk_wiring *graph = &w->plain->made->wiring;
    for (const uint32_t *i = w->sources.members; i < w->sources.members + w->sources.count; i++)
        for (uint32_t edge = graph->indptr[source_neurons[*i]]; edge < graph->indptr[source_neurons[*i] + 1];
             edge++)
            for (const uint32_t *j = w->targets.members; j < w->targets.members + w->targets.count; j++)
                if (target_neurons[*j] == graph->targets[edge] &&
                    (!w->given->only.data || lists(w->given->only, edge)) &&
                    !lists(w->given->without, edge)) {
                    w->edges->graph_weights[w->edges->count] = graph->weights[edge];
                    add(w, *i, *j);
                }
}

static void wire_row(wirer *w, int projection, uint32_t i) {
    double p = w->given->probability;
    sk_draw at = {w->keys.seed, i, w->keys.stream, 0};
    for (double k = 0; w->given->rule == SK_WIRE_PROBABILITY && p > 0; k++, at.element++) {
        k += floor(sk_exponential_f64(at) / -sk_log1p_f64(-p));
        if (k >= w->targets.count)
            return;
        add(w, i, w->targets.members[(size_t)k]);
    }
    for (uint32_t k = 0; w->given->rule != SK_WIRE_PROBABILITY && k < w->targets.count; k++) {
        at.element = w->targets.members[k];
        if (w->given->rule == SK_WIRE_ALL_TO_ALL ||
            sk_uniform_f64(at) < plain_probability(w->plain, projection, i, at.element))
            add(w, i, at.element);
    }
}

static plain_end others(const wirer *w, plain_end end, uint32_t self) {
    plain_end left = {0, NEW(uint32_t, end.count)};
    for (uint32_t k = 0; k < end.count; k++)
        if (!w->no_self || end.members[k] != self)
            left.members[left.count++] = end.members[k];
    return left;
}

static uint32_t pick(const wirer *w, uint32_t word, uint32_t n) {
    return (uint32_t)((uint64_t)sk_philox_word(w->keys.seed, w->keys.stream, 0, word) * n >> 32);
}

static void wire_total(wirer *w) {
    uint32_t choices = others(w, w->targets, w->sources.members[0]).count;
    for (uint32_t edge = 0; edge < w->given->number; edge++) {
        uint64_t pair =
            w->given->distinct
                ? sk_rule_shuffled(&w->keys, 0, edge, (uint64_t)w->sources.count * choices)
                : (uint64_t)pick(w, 2 * edge, w->sources.count) * choices + pick(w, 2 * edge + 1, choices);
        uint32_t i = w->sources.members[pair / choices];
        add(w, i, others(w, w->targets, i).members[pair % choices]);
    }
}

static void wire_degrees(wirer *w, bool inward) {
    plain_end own = inward ? w->targets : w->sources;
    for (const uint32_t *neuron = own.members; neuron < own.members + own.count; neuron++) {
        plain_end choices = others(w, inward ? w->sources : w->targets, *neuron);
        for (uint32_t k = 0; k < w->given->number; k++) {
            uint32_t other =
                choices.members[w->given->distinct ? sk_rule_shuffled(&w->keys, *neuron, k, choices.count)
                                                   : pick(w, w->edges->count, choices.count)];
            add(w, inward ? other : *neuron, inward ? *neuron : other);
        }
    }
}

void plain_wire(plain_network *plain, int projection) {
    const tree *made = plain->made;
    const sk_projection_description *given = &made->projections[projection];
    int from = made->sources[projection], to = made->targets[projection];
    plain->edges[projection] =
        (plain_edges){0, NEW(uint32_t, MOST_EDGES), NEW(uint32_t, MOST_EDGES), NEW(int16_t, MOST_EDGES)};
    wirer w = {plain,
               given,
               &plain->edges[projection],
               end_of(&given->sources, made->sizes[from]),
               end_of(&given->targets, made->sizes[to]),
               given->no_self && from == to,
               {.seed = made->description.seed, .stream = 256 + projection}};
    if (given->rule == SK_WIRE_LIST)
        for (size_t edge = 0; edge < given->i.count; edge++)
            add(&w, ((const uint32_t *)given->i.data)[edge], ((const uint32_t *)given->j.data)[edge]);
    else if (given->rule == SK_WIRE_GRAPH)
        wire_graph(&w, made->neurons[from], made->neurons[to]);
    else if (given->rule == SK_WIRE_ONE_TO_ONE)
        for (uint32_t k = 0; k < w.sources.count; k++)
            add(&w, w.sources.members[k], w.targets.members[k]);
    else if (given->rule == SK_WIRE_TOTAL)
        wire_total(&w);
    else if (given->rule > SK_WIRE_TOTAL)
        wire_degrees(&w, given->rule == SK_WIRE_IN_DEGREE);
    else
        for (uint32_t k = 0; k < w.sources.count; k++)
            wire_row(&w, projection, w.sources.members[k]);
}
