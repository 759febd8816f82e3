/* The wiring rules, for host and device. Each gives an edge, or a source's edges, from counters alone. */
#ifndef SPIKED_KERNELS_COMPILE_RULES_H
#define SPIKED_KERNELS_COMPILE_RULES_H

#include "kernels/compile/description.h"
#include "kernels/math/draws.h"
#include "kernels/math/functions.h"

/* Some of a population's positions, ascending. */
typedef struct {
    uint32_t first, count;
    const uint32_t *members; /* NULL if they are consecutive */
} sk_end;

typedef struct {
    sk_rule_kind kind; /* all-to-all without self-loops has become a probability of 1 */
    sk_end sources, targets;
    uint64_t seed;
    uint32_t stream;
    uint32_t edges; /* 0 where only the wiring itself can tell: graph, probability and expression */
    uint32_t degree;
    double probability;
    double log_miss; /* log1p(-probability) */
    bool no_self;    /* only if the ends have a neuron in common; for a total, they are then the same */
    bool distinct;
} sk_rule;

typedef struct {
    uint32_t i, j; /* positions in the populations */
} sk_pair;

/* Whether rule->edges is the number of edges. */
SK_INLINE bool sk_rule_counts_ahead(const sk_rule *rule) {
    return rule->kind != SK_WIRE_GRAPH && rule->kind != SK_WIRE_PROBABILITY &&
           rule->kind != SK_WIRE_EXPRESSION;
}

SK_INLINE uint32_t sk_end_member(const sk_end *end, uint32_t k) {
    return end->members ? end->members[k] : end->first + k;
}

/* Which member a position is; end->count if none. */
SK_INLINE uint32_t sk_end_find(const sk_end *end, uint32_t position) {
    if (!end->members)
        return position - end->first < end->count ? position - end->first : end->count;
    uint32_t low = 0, high = end->count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (end->members[middle] < position)
            low = middle + 1;
        else
            high = middle;
    }
    return low < end->count && end->members[low] == position ? low : end->count;
}

/* Item k of a random order of [0, n): a Feistel network, applied until its result is in range. */
SK_INLINE uint64_t sk_rule_shuffled(const sk_rule *rule, uint32_t row, uint64_t k, uint64_t n) {
    uint32_t half = 3;
    while (n > (uint64_t)1 << 2 * half)
        half++;
    uint32_t mask = (1U << half) - 1;
    do {
        uint32_t left = (uint32_t)(k >> half), right = (uint32_t)k & mask;
        for (uint32_t round = 0; round < 6; round++) {
            uint32_t mixed =
                left + sk_philox(rule->seed, rule->stream, (uint64_t)round << 32 | row, right).word[0];
            left = right;
            right = mixed & mask;
        }
        k = (uint64_t)left << half | right;
    } while (k >= n);
    return k;
}

/* The other end of edge `edge`, which is one of `degree` that position `own` has. */
SK_INLINE uint32_t sk_rule_partner(const sk_rule *rule, const sk_end *others, uint32_t own, uint32_t edge) {
    uint32_t self = rule->no_self ? sk_end_find(others, own) : others->count;
    uint32_t choices = others->count - (self < others->count);
    uint32_t k = rule->distinct ? (uint32_t)sk_rule_shuffled(rule, own, edge % rule->degree, choices)
                                : sk_below(sk_philox_word(rule->seed, rule->stream, 0, edge), choices);
    return sk_end_member(others, k + (k >= self));
}

/* For one-to-one, all-to-all, total, in-degree and out-degree. */
SK_INLINE sk_pair sk_rule_edge(const sk_rule *rule, uint32_t edge) {
    sk_pair pair;
    if (rule->kind == SK_WIRE_IN_DEGREE) {
        pair.j = sk_end_member(&rule->targets, edge / rule->degree);
        pair.i = sk_rule_partner(rule, &rule->sources, pair.j, edge);
        return pair;
    }
    if (rule->kind == SK_WIRE_OUT_DEGREE) {
        pair.i = sk_end_member(&rule->sources, edge / rule->degree);
        pair.j = sk_rule_partner(rule, &rule->targets, pair.i, edge);
        return pair;
    }
    uint32_t source = edge, target = edge, choices = rule->targets.count - rule->no_self;
    if (rule->kind == SK_WIRE_ALL_TO_ALL) {
        source = edge / choices;
        target = edge % choices;
    } else if (rule->kind == SK_WIRE_TOTAL && rule->distinct) {
        uint64_t k = sk_rule_shuffled(rule, 0, edge, (uint64_t)rule->sources.count * choices);
        source = (uint32_t)(k / choices);
        target = (uint32_t)(k % choices);
    } else if (rule->kind == SK_WIRE_TOTAL) {
        sk_philox_block block = sk_philox(rule->seed, rule->stream, 0, edge / 2);
        source = sk_below(edge & 1 ? block.word[2] : block.word[0], rule->sources.count);
        target = sk_below(edge & 1 ? block.word[3] : block.word[1], choices);
    }
    pair.i = sk_end_member(&rule->sources, source);
    pair.j = sk_end_member(&rule->targets, target + (rule->no_self && target >= source));
    return pair;
}

SK_INLINE uint32_t sk_rule_gap_from(const sk_rule *rule, double exponential) {
    double gap = rule->probability < 1 ? exponential / -rule->log_miss : 0;
    return gap < rule->targets.count ? (uint32_t)gap : rule->targets.count;
}

/* For a fixed probability: how many targets source position `i` passes over before its n-th hit, counted from
 * the hit before. The caller drops a hit on the source itself under no_self. */
SK_INLINE uint32_t sk_rule_gap(const sk_rule *rule, uint32_t i, uint32_t n) {
    sk_draw at = {rule->seed, i, rule->stream, n};
    return sk_rule_gap_from(rule, rule->probability < 1 ? sk_exponential_f64(at) : 0);
}

/* For an expression: whether a pair with that probability is an edge. */
SK_INLINE bool sk_rule_accepts(const sk_rule *rule, sk_pair pair, double probability) {
    if (!(probability > 0) || (rule->no_self && pair.i == pair.j))
        return false;
    sk_draw at = {rule->seed, pair.i, rule->stream, pair.j};
    return probability >= 1 || sk_uniform_f64(at) < probability;
}

#endif
