#include "kernels/cpu/general/making.h"

#include "kernels/math/arrays.h"

sk_status sk_expression_open(sk_expression *expression, const sk_instance *instance, const sk_block *block,
                             uint32_t field, sk_error *error) {
    sk_routine *routine = &expression->routine;
    *expression = (sk_expression){.pool = sk_network_pool(instance->network)};
    SK_TRY(sk_routine_plan(&expression->pool, instance->program, block, NULL, field, routine, error));
    SK_TRY(sk_machine_create(&expression->pool, instance, routine->values, routine->slots,
                             &expression->machine, error));
    expression->machine.seed = instance->program->seed;
    sk_machine_read_constants(&expression->machine, routine);
    sk_machine_begin(&expression->machine, routine);
    return SK_OK;
}

sk_operand sk_expression_run(sk_expression *expression, const sk_batch_of *batch) {
    sk_machine_run(&expression->machine, &expression->routine, batch);
    return sk_operand_of(&expression->machine, expression->routine.result);
}

void sk_expression_close(sk_expression *expression) {
    sk_pool_free(&expression->pool);
}

static sk_status fill_field(sk_instance *instance, uint32_t index, uint64_t seed, sk_expression *first,
                            sk_error *error) {
    const sk_program *program = instance->program;
    const sk_program_field *field = &program->fields[index];
    SK_TRY(sk_expression_open(first, instance, &field->first, index, error));
    SK_TRY(SK_POOL_TAKE(&first->pool, first->machine.suspects, program->field_count + 1, error));
    first->machine.seed = seed;
    uint32_t count = sk_instance_count(instance, index);
    for (uint32_t done = 0; done < count; done += SK_BATCH) {
        sk_batch_of batch =
            field->scope == SK_PER_EDGE
                ? sk_edges_from(&instance->edges[field->projection], done)
                : (sk_batch_of){(uint32_t)sk_min(count - done, SK_BATCH), done, .elements = NULL};
        sk_expression_run(first, &batch);
        SK_TRY(sk_check_cancel(instance->cancel, error));
    }
    return first->machine.suspects[index]
               ? sk_fail_first_value(program, index,
                                     (uint32_t)sk_first_unfit(field, instance->fields[index], count), error)
               : SK_OK;
}

sk_status sk_cpu_evaluate(sk_instance *instance, uint32_t field, uint64_t seed, sk_error *error) {
    sk_expression first;
    sk_status status = fill_field(instance, field, seed, &first, error);
    sk_expression_close(&first);
    return status;
}

/* ---- Rules whose edges are counted on one pass and written on a second ---- */

typedef struct {
    const sk_rule *rule;
    sk_expression probability;
    sk_edges *edges; /* NULL while counting */
    uint64_t count;
} pass;

static void add_edge(pass *now, uint32_t i, uint32_t j) {
    if (now->edges) {
        now->edges->i[now->count] = i;
        now->edges->j[now->count] = j;
    }
    now->count++;
}

/* As sk_rule_gap gives them, but many at a time. */
static void skip_along_row(pass *now, uint32_t i) {
    const sk_rule *rule = now->rule;
    uint32_t targets = rule->targets.count,
             batch = (uint32_t)sk_min(SK_BATCH, 4 + (uint64_t)(rule->probability * targets));
    double draws[SK_BATCH] = {0};
    for (uint32_t n = 0, k = 0; rule->probability > 0; n++, k++) {
        if (n % batch == 0 && rule->probability < 1)
            sk_exponential_f64_array(draws, (sk_draw){rule->seed, i, rule->stream, n}, batch);
        if ((k += sk_rule_gap_from(rule, draws[n % batch])) >= targets)
            return;
        uint32_t j = sk_end_member(&rule->targets, k);
        if (!rule->no_self || i != j)
            add_edge(now, i, j);
    }
}

static void test_row(pass *now, uint32_t i) {
    const sk_end *targets = &now->rule->targets;
    uint32_t sources[SK_BATCH], positions[SK_BATCH];
    now->probability.machine.step = i;
    for (uint32_t done = 0; done < targets->count; done += SK_BATCH) {
        sk_batch_of batch = {(uint32_t)sk_min(targets->count - done, SK_BATCH),
                             targets->first + done,
                             targets->members ? positions : NULL,
                             sources,
                             positions,
                             NULL};
        for (uint32_t k = 0; k < batch.count; k++) {
            sources[k] = i;
            positions[k] = sk_end_member(targets, done + k);
        }
        sk_operand chances = sk_expression_run(&now->probability, &batch);
        for (uint32_t k = 0; k < batch.count; k++)
            if (sk_rule_accepts(now->rule, (sk_pair){i, positions[k]}, sk_operand_at(chances, k).real))
                add_edge(now, i, positions[k]);
    }
}

static sk_status run_pass(const sk_instance *instance, pass *now, sk_error *error) {
    now->count = 0;
    for (uint32_t k = 0; k < now->rule->sources.count && now->count <= SK_MAX_EDGES; k++) {
        (now->rule->kind == SK_WIRE_EXPRESSION ? test_row
                                               : skip_along_row)(now, sk_end_member(&now->rule->sources, k));
        SK_TRY(sk_check_cancel(instance->cancel, error));
    }
    return SK_OK;
}

static sk_status wire_by_rows(sk_instance *instance, uint32_t index, pass *now, sk_error *error) {
    if (now->rule->kind == SK_WIRE_EXPRESSION)
        SK_TRY(sk_expression_open(&now->probability, instance,
                                  &instance->program->projections[index].probability, SK_NONE, error));
    SK_TRY(run_pass(instance, now, error));
    SK_TRY(sk_instance_make_edges(instance, index, now->count, error));
    now->edges = &instance->edges[index];
    return run_pass(instance, now, error);
}

sk_status sk_cpu_wire(sk_instance *instance, uint32_t projection, sk_error *error) {
    const sk_rule rule = instance->program->projections[projection].rule;
    if (!sk_rule_counts_ahead(&rule)) {
        pass now = {.rule = &rule};
        sk_status status = wire_by_rows(instance, projection, &now, error);
        sk_expression_close(&now.probability);
        return status;
    }
    SK_TRY(sk_instance_make_edges(instance, projection, rule.edges, error));
    const sk_edges edges = instance->edges[projection];
    for (uint32_t edge = 0; edge < rule.edges; edge++) {
        sk_pair pair = sk_rule_edge(&rule, edge);
        edges.i[edge] = pair.i;
        edges.j[edge] = pair.j;
        if (edge % 65536 == 0)
            SK_TRY(sk_check_cancel(instance->cancel, error));
    }
    return SK_OK;
}
