/* Projections: their ends and wiring rules. */
#include <inttypes.h>

#include "kernels/compile/parser.h"
#include "kernels/compile/types.h"

static uint32_t find_end(sk_compiler *compiler, const char *what, const sk_end_description *given,
                         sk_end *end) {
    const sk_name *found = sk_look_up(compiler, NULL, sk_text_of(given->population));
    if (!found || found->kind != SK_NAMES_POPULATION)
        sk_refuse(compiler, SK_INVALID, "its %s are in '%.48s', but there is no such population", what,
                  sk_text_of(given->population).text);
    uint32_t size = compiler->program->populations[found->index].count;
    end->members = sk_keep_ascending(compiler, what, given->members, size);
    if (end->members && (given->first || given->count))
        sk_refuse(compiler, SK_INVALID, "its %s have both a list and a range", what);
    if (given->first >= size || given->count > size - given->first)
        sk_refuse(compiler, SK_INVALID, "its %s, %u from %u on, do not fit the population's %u", what,
                  given->count, given->first, size);
    end->first = given->first;
    end->count = end->members   ? (uint32_t)given->members.count
                 : given->count ? given->count
                                : size - given->first;
    if (!end->count)
        sk_refuse(compiler, SK_INVALID, "it has no %s", what);
    return found->index;
}

static uint32_t count_common(const sk_end *a, const sk_end *b) {
    if (!a->members && !b->members) {
        uint64_t first = sk_max(a->first, b->first), end = sk_min(a->first + a->count, b->first + b->count);
        return end > first ? (uint32_t)(end - first) : 0;
    }
    if (!a->members)
        return count_common(b, a);
    uint32_t common = 0;
    for (uint32_t k = 0; k < a->count; k++)
        common += sk_end_find(b, a->members[k]) < b->count;
    return common;
}

static const uint32_t *keep_positions(sk_compiler *compiler, const char *what, sk_array given,
                                      const sk_end *end) {
    const uint32_t *kept = sk_keep_copy(compiler, given.data, given.count, sizeof *kept);
    for (size_t edge = 0; edge < given.count; edge++)
        if (sk_end_find(end, kept[edge]) == end->count)
            sk_refuse(compiler, SK_INVALID, "edge %zu has position %u, which is not among its %u %s", edge,
                      kept[edge], end->count, what);
    return kept;
}

static uint64_t keep_list(sk_compiler *compiler, const sk_projection_description *given,
                          sk_projection *projection) {
    if (given->i.count != given->j.count)
        sk_refuse(compiler, SK_INVALID, "its list has %zu sources and %zu targets", given->i.count,
                  given->j.count);
    sk_refuse_past(compiler, "edges", given->i.count, SK_MAX_EDGES);
    projection->i = keep_positions(compiler, "sources", given->i, &projection->rule.sources);
    projection->j = keep_positions(compiler, "targets", given->j, &projection->rule.targets);
    return given->i.count;
}

static void check_choices(sk_compiler *compiler, const sk_rule *rule, uint64_t wanted, uint64_t choices) {
    sk_refuse_past(compiler, "edges", wanted, SK_MAX_EDGES);
    if (wanted && (!choices || (rule->distinct && wanted > choices)))
        sk_refuse(compiler, SK_INVALID, "it wants %" PRIu64 " %sedges from %" PRIu64 " choices", wanted,
                  rule->distinct ? "distinct " : "", choices);
}

static void set_probability(sk_compiler *compiler, sk_rule *rule, double probability) {
    if (!(probability >= 0 && probability <= 1))
        sk_refuse(compiler, SK_INVALID, "its probability is %g, which is not from 0 to 1", probability);
    rule->kind = SK_WIRE_PROBABILITY;
    rule->probability = probability;
    rule->log_miss = sk_log1p_f64(-(probability + 0));
}

/* Returns the number of edges, or 0 if only the wiring can tell. */
static uint64_t check_rule(sk_compiler *compiler, const sk_projection_description *given,
                           sk_projection *projection, uint32_t common) {
    sk_rule *rule = &projection->rule;
    uint64_t sources = rule->sources.count, targets = rule->targets.count;
    switch (given->rule) {
    case SK_WIRE_LIST:
        return keep_list(compiler, given, projection);
    case SK_WIRE_GRAPH:
        projection->only = sk_keep_ascending(compiler, "chosen edges", given->only, SK_MAX_EDGES);
        projection->without = sk_keep_ascending(compiler, "omitted edges", given->without, SK_MAX_EDGES);
        projection->only_count = projection->only ? given->only.count : 0;
        projection->without_count = projection->without ? given->without.count : 0;
        return 0;
    case SK_WIRE_ONE_TO_ONE:
        if (sources != targets)
            sk_refuse(compiler, SK_INVALID,
                      "it is one to one, but has %" PRIu64 " sources and %" PRIu64 " targets", sources,
                      targets);
        return sources;
    case SK_WIRE_ALL_TO_ALL:
        if (!rule->no_self)
            return sources * targets;
        set_probability(compiler, rule, 1);
        return 0;
    case SK_WIRE_PROBABILITY:
        set_probability(compiler, rule, given->probability);
        return 0;
    case SK_WIRE_EXPRESSION:
        return 0;
    case SK_WIRE_TOTAL:
        if (rule->no_self && (common != sources || common != targets))
            sk_refuse(compiler, SK_INVALID,
                      "with a total and no_self, its ends must be the same neurons or share none");
        check_choices(compiler, rule, given->number, sources * (targets - rule->no_self));
        return given->number;
    case SK_WIRE_IN_DEGREE:
    case SK_WIRE_OUT_DEGREE:
        check_choices(compiler, rule, given->number,
                      (given->rule == SK_WIRE_IN_DEGREE ? sources : targets) - rule->no_self);
        rule->degree = (uint32_t)given->number;
        return given->number * (given->rule == SK_WIRE_IN_DEGREE ? targets : sources);
    }
    sk_refuse(compiler, SK_INVALID, "it has no wiring");
}

static void check_options(sk_compiler *compiler, const sk_projection_description *given) {
    if (given->no_self && given->rule < SK_WIRE_ALL_TO_ALL)
        sk_refuse(compiler, SK_INVALID, "no_self is only for all-to-all and random wiring");
    if (given->distinct && given->rule < SK_WIRE_TOTAL)
        sk_refuse(compiler, SK_INVALID, "distinct is only for a total, an in-degree or an out-degree");
}

void sk_declare_projections(sk_compiler *compiler) {
    const sk_description *description = compiler->description;
    sk_program *program = compiler->program;
    sk_compiler_at(compiler, "the description");
    sk_refuse_past(compiler, "projections", description->projection_count, SK_MAX_PROJECTIONS);
    program->projection_count = (uint32_t)description->projection_count;
    program->projections = sk_keep(compiler, program->projection_count, sizeof *program->projections);
    uint64_t all_edges = 0, all_pairs = 0;
    for (uint32_t k = 0; k < program->projection_count; k++) {
        const sk_projection_description *given = &description->projections[k];
        sk_projection *projection = &program->projections[k];
        sk_rule *rule = &projection->rule;
        sk_compiler_at(compiler, "projection '%.48s'", sk_text_of(given->name).text);
        projection->name = sk_declare(compiler, NULL, given->name, SK_NAMES_PROJECTION, k);
        *rule = (sk_rule){.kind = given->rule,
                          .seed = given->own_seed.is_given ? given->own_seed.value : program->seed,
                          .stream = SK_FIRST_RULE_STREAM + (given->own_seed.is_given ? 0 : k),
                          .distinct = given->distinct};
        projection->source_population = find_end(compiler, "sources", &given->sources, &rule->sources);
        projection->target_population = find_end(compiler, "targets", &given->targets, &rule->targets);
        check_options(compiler, given);
        uint32_t common = given->no_self && projection->source_population == projection->target_population
                              ? count_common(&rule->sources, &rule->targets)
                              : 0;
        rule->no_self = common > 0;
        uint64_t edges = check_rule(compiler, given, projection, common);
        uint64_t pairs = (uint64_t)rule->sources.count * rule->targets.count;
        all_edges += edges + (uint64_t)(rule->probability * (double)(pairs - common));
        sk_refuse_past(compiler, "edges in all", all_edges, SK_MAX_EDGES);
        all_pairs += rule->kind == SK_WIRE_EXPRESSION ? pairs : 0;
        sk_refuse_past(compiler, "pairs for probability expressions", all_pairs, SK_MAX_PAIRS);
        rule->edges = (uint32_t)edges;
    }
}

void sk_compile_probabilities(sk_compiler *compiler) {
    for (uint32_t k = 0; k < compiler->program->projection_count; k++) {
        sk_projection *projection = &compiler->program->projections[k];
        if (projection->rule.kind != SK_WIRE_EXPRESSION)
            continue;
        sk_compiler_at(compiler, "projection '%.48s', probability", projection->name);
        sk_context context = {.elements = SK_FOR_PAIRS,
                              .population = SK_NONE,
                              .projection = k,
                              .stage = SK_NONE,
                              .visible_fields = SK_NONE,
                              .constant = true};
        uint32_t value =
            sk_parse_expression(compiler, &context, compiler->description->projections[k].expression);
        projection->probability = sk_builder_extract(context.builder, sk_as_real(context.builder, value));
    }
}
