#include <inttypes.h>
#include <stdlib.h>

#include "kernels/base/error.h"
#include "kernels/compile/builder.h"

/* Against one plain operation. A serial stage has one thread of a GPU to itself. */
enum { FUNCTION_COST = 4, DRAW_COST = 16, SERIAL_COST = 256 };

static uint64_t edges_of(const sk_program *program, const uint32_t *edges, uint32_t projection) {
    const sk_rule *rule = &program->projections[projection].rule;
    return edges ? edges[projection]
                 : rule->edges + (uint64_t)(rule->probability * rule->sources.count * rule->targets.count);
}

static uint64_t cost_of(const sk_block *block) {
    uint64_t cost = 0;
    for (uint32_t k = 0; k < block->count; k++) {
        sk_op op = block->code[k].op;
        cost += op >= SK_OP_UNIFORM ? DRAW_COST : op >= SK_OP_SQRT && op <= SK_OP_TANH ? FUNCTION_COST : 1;
    }
    return cost;
}

static uint64_t cost_of_stage(const sk_program *program, const uint32_t *edges, const sk_stage *stage) {
    uint64_t elements = stage->over == SK_OVER_ONCE    ? 1
                        : stage->population != SK_NONE ? program->populations[stage->population].count
                                                       : edges_of(program, edges, stage->projection);
    return (cost_of(&stage->block) + stage->term_count) * elements *
           (stage->order == SK_SERIAL ? SERIAL_COST : 1);
}

sk_status sk_program_check_work(const sk_program *program, const uint32_t *edges, sk_error *error) {
    uint64_t making = 0, resetting = 0, stepping = 0;
    for (const sk_program_field *field = program->fields; field < program->fields + program->field_count;
         field++)
        *(field->constant ? &making : &resetting) +=
            cost_of(&field->first) *
            (field->scope == SK_PER_EDGE ? edges_of(program, edges, field->projection) : field->count);
    for (const sk_projection *each = program->projections;
         each < program->projections + program->projection_count; each++)
        making += cost_of(&each->probability) * each->rule.sources.count * each->rule.targets.count;
    for (const sk_sum_term *term = program->terms; term < program->terms + program->term_count; term++)
        making += cost_of(&term->amount) * edges_of(program, edges, program->stages[term->stage].projection);
    for (const sk_stage *stage = program->stages; stage < program->stages + program->stage_count; stage++)
        stepping += cost_of_stage(program, edges, stage);
    if (resetting > SK_MAX_WORK)
        return sk_fail(error, SK_LIMIT,
                       "the first state takes %" PRIu64 " operations, over the limit of %" PRIu64, resetting,
                       SK_MAX_WORK);
    if (stepping > SK_MAX_WORK)
        return sk_fail(error, SK_LIMIT,
                       "a step could take %" PRIu64 " operations, over the limit of %" PRIu64, stepping,
                       SK_MAX_WORK);
    if (making > SK_MAX_MAKING)
        return sk_fail(error, SK_LIMIT,
                       "making the network takes %" PRIu64 " operations, over the limit of %" PRIu64, making,
                       SK_MAX_MAKING);
    return SK_OK;
}

static sk_status compile(sk_compiler *compiler) {
    if (setjmp(compiler->refused))
        return compiler->error->status;
    sk_compiler_at(compiler, "the description");
    if (!(compiler->program->dt_ms >= 1e-6 && compiler->program->dt_ms <= 1e6))
        sk_refuse(compiler, SK_INVALID, "dt_ms is %g, but must be from 1e-6 to 1e6",
                  compiler->program->dt_ms);
    sk_declare_populations(compiler);
    sk_declare_projections(compiler);
    sk_declare_fields(compiler);
    sk_compile_first_values(compiler);
    sk_compile_probabilities(compiler);
    sk_compile_stages(compiler);
    sk_find_dependences(compiler);
    sk_name_arrays(compiler);
    return sk_program_check_work(compiler->program, NULL, compiler->error);
}

sk_status sk_program_compile(const sk_description *description, uint32_t neurons, sk_program **program,
                             sk_error *error) {
    sk_compiler compiler = {.description = description,
                            .program = calloc(1, sizeof(sk_program)),
                            .error = error,
                            .next_stream = SK_FIRST_CODE_STREAM};
    if (!compiler.program)
        return sk_fail_host_memory(error, "a description");
    *compiler.program =
        (sk_program){.dt_ms = description->dt_ms, .seed = description->seed, .neurons = neurons};
    sk_status status = compile(&compiler);
    if (compiler.builder) {
        sk_tree_clear(&compiler.builder->known);
        sk_tree_clear(&compiler.builder->temporaries);
    }
    sk_tree_clear(&compiler.names);
    sk_allocations_free(compiler.scratch);
    if (status == SK_OK)
        *program = compiler.program;
    else
        sk_program_free(compiler.program);
    return status;
}

void sk_program_free(sk_program *program) {
    if (program)
        sk_allocations_free(program->allocations);
    free(program);
}
