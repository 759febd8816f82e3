/* Stages: what each runs over, and whether it is delivered as sums. */
#include <stdio.h>
#include <string.h>

#include "kernels/compile/parser.h"
#include "kernels/compile/types.h"

static void find_owner(sk_compiler *compiler, const sk_stage_description *given, uint32_t index,
                       sk_stage *stage) {
    sk_text owner = sk_text_of(given->owner), label = sk_text_of(given->label);
    const sk_name *found = sk_look_up(compiler, NULL, owner);
    sk_compiler_at(compiler, "stage %u", index);
    sk_refuse_past(compiler, "bytes of a label", label.length, SK_MAX_NAME);
    if (owner.length && (!found || found->kind == SK_NAMES_FIELD))
        sk_refuse(compiler, SK_INVALID, "there is no population or projection '%.*s'", SK_SHOWN(owner));
    stage->population = found && found->kind == SK_NAMES_POPULATION ? found->index : SK_NONE;
    stage->projection = found && found->kind == SK_NAMES_PROJECTION ? found->index : SK_NONE;

    char whose[64] = "", which[48];
    if (found)
        snprintf(whose, sizeof whose, "%s '%.40s', ",
                 stage->population != SK_NONE ? "population" : "projection", owner.text);
    snprintf(which, sizeof which, "%u", index);
    if (label.length)
        snprintf(which, sizeof which, "'%.40s'", label.text);
    for (char *c = which; *c; c++)
        *c = *c < ' ' || *c > '~' ? '?' : *c;
    sk_compiler_at(compiler, "%sstage %s", whose, which);
    stage->title = sk_keep_copy(compiler, compiler->place, strlen(compiler->place) + 1, 1);
}

static bool runs_over_due_edges(const sk_stage *stage) {
    return stage->over == SK_OVER_SOURCE_EVENT || stage->over == SK_OVER_TARGET_EVENT;
}

static void check_kind(sk_compiler *compiler, const sk_stage_description *given, sk_stage *stage) {
    bool triggered = stage->over != SK_OVER_ALL && stage->over != SK_OVER_ONCE;
    stage->every = given->every ? given->every : 1;
    stage->phase = given->phase;
    const char *why = NULL;
    if ((unsigned)stage->over > SK_OVER_TARGET_EVENT)
        why = "it runs over something unknown";
    else if (stage->over == SK_OVER_ALL && stage->population == SK_NONE && stage->projection == SK_NONE)
        why = "it has no owner, so it can only run once";
    else if (stage->over == SK_OVER_EVENT && stage->population == SK_NONE)
        why = "only a population's stage runs over its own event";
    else if (runs_over_due_edges(stage) && stage->projection == SK_NONE)
        why = "only a projection's stage runs over a source's or target's event";
    else if (!triggered && sk_text_of(given->event).length)
        why = "it names an event, but does not run over one";
    else if (!runs_over_due_edges(stage) && sk_text_of(given->delay).length)
        why = "only a stage over a source's or target's event has a delay";
    else if (triggered && stage->every > 1)
        why = "it runs over an event, so it runs on every step";
    else if (stage->phase >= stage->every)
        why = "its phase must be less than `every`";
    if (why)
        sk_refuse(compiler, SK_INVALID, "%s", why);
}

static void find_event(sk_compiler *compiler, const sk_stage_description *given, sk_stage *stage) {
    const sk_program *program = compiler->program;
    uint32_t population = stage->over == SK_OVER_EVENT ? stage->population
                          : stage->over == SK_OVER_SOURCE_EVENT
                              ? program->projections[stage->projection].source_population
                              : program->projections[stage->projection].target_population;
    sk_text name = sk_text_of(sk_text_of(given->event).length ? given->event : "spike");
    const sk_name *found = sk_look_up(compiler, program->populations[population].name, name);
    if (!found || found->kind != SK_NAMES_EVENT)
        sk_refuse(compiler, SK_INVALID, "population '%.48s' has no event '%.*s'",
                  program->populations[population].name, SK_SHOWN(name));
    stage->event = found->index;
    stage->lag = program->events[stage->event].stage == SK_NONE;
    if (stage->over == SK_OVER_EVENT && stage->lag)
        sk_refuse(compiler, SK_INVALID, "it runs over '%.*s', which no earlier stage assigns",
                  SK_SHOWN(name));
}

static void find_delay(sk_compiler *compiler, sk_text name, sk_stage *stage) {
    sk_program *program = compiler->program;
    const sk_name *found = sk_look_up(compiler, program->projections[stage->projection].name, name);
    if (!found)
        sk_refuse(compiler, SK_INVALID, "its delay is '%.*s', but the projection has no such field",
                  SK_SHOWN(name));
    sk_program_field *field = &program->fields[found->index];
    if (!field->constant || field->scope == SK_TABLE || sk_value_type_of(field->type) != SK_INTEGER)
        sk_refuse(compiler, SK_INVALID, "its delay '%.*s' must be a constant integer, in steps",
                  SK_SHOWN(name));
    field->is_delay = true;
    stage->delay_field = found->index;
}

/* Looks among those from `first` on, which belong to the summed stages just before. */
static uint32_t find_sum(sk_program *program, uint32_t first, uint32_t field, uint32_t guard) {
    for (uint32_t k = first; k < program->sum_count; k++)
        if (program->sums[k].field == field && program->sums[k].guard == guard)
            return k;
    program->sums[program->sum_count] = (sk_sum){program->fields[field].population, field, guard, true};
    return program->sum_count++;
}

static void add_term(sk_builder *builder, uint32_t stage, const sk_addition *addition) {
    sk_compiler *compiler = builder->compiler;
    sk_program *program = compiler->program;
    sk_refuse_past(compiler, "summed statements", program->term_count + 1, SK_MAX_STAGES);
    sk_sum_term *term = &program->terms[program->term_count++];
    term->stage = stage;
    term->sum = find_sum(program, program->stages[stage].first_sum, addition->field,
                         addition->guard == SK_NONE ? SK_NONE : builder->code[addition->guard].of);
    const sk_instruction *given = &builder->code[addition->amount];
    program->sums[term->sum].may_narrow &=
        given->op == SK_OP_LOAD && program->fields[given->of].type == SK_FIELD_F32;
    uint32_t amount = sk_as_real(builder, addition->amount);
    term->amount = sk_builder_extract(
        builder, addition->subtracts ? sk_build_unary(builder, sk_text_of("-"), amount) : amount);
    sk_refuse_past(compiler, "operations in all", compiler->operations += term->amount.count,
                   SK_MAX_ALL_OPERATIONS);
}

static void make_summed(sk_context *context, sk_stage *stage) {
    sk_program *program = context->builder->compiler->program;
    sk_addition *in_order = NULL;
    for (sk_addition *each = context->additions, *next; each; each = next) {
        next = each->next;
        each->next = in_order;
        in_order = each;
    }
    stage->order = SK_SUMMED;
    stage->block.result = SK_NONE;
    stage->first_term = program->term_count;
    stage->first_sum = program->sum_count;
    if (context->stage && stage[-1].order == SK_SUMMED) {
        stage->first_sum = stage[-1].first_sum;
        stage[-1].sum_count = 0;
    }
    for (; in_order; in_order = in_order->next)
        add_term(context->builder, context->stage, in_order);
    stage->term_count = program->term_count - stage->first_term;
    stage->sum_count = program->sum_count - stage->first_sum;
}

static void compile_stage(sk_compiler *compiler, uint32_t index) {
    const sk_stage_description *given = &compiler->description->stages[index];
    sk_stage *stage = &compiler->program->stages[index];
    *stage = (sk_stage){.over = given->over, .event = SK_NONE, .delay_field = SK_NONE};
    find_owner(compiler, given, index, stage);
    check_kind(compiler, given, stage);
    if (stage->over == SK_OVER_EVENT || runs_over_due_edges(stage))
        find_event(compiler, given, stage);
    if (sk_text_of(given->delay).length)
        find_delay(compiler, sk_text_of(given->delay), stage);

    sk_context context = {.elements = stage->over == SK_OVER_ONCE    ? SK_FOR_NOTHING
                                      : stage->population != SK_NONE ? SK_FOR_NEURONS
                                                                     : SK_FOR_EDGES,
                          .population = stage->population,
                          .projection = stage->projection,
                          .stage = index,
                          .visible_fields = SK_NONE};
    sk_parse_statements(compiler, &context, given->code);
    if (stage->over == SK_OVER_SOURCE_EVENT && !given->ordered && !context.does_more_than_add)
        make_summed(&context, stage);
    else
        stage->block = sk_builder_extract(context.builder, SK_NONE);
}

void sk_compile_stages(sk_compiler *compiler) {
    sk_program *program = compiler->program;
    sk_compiler_at(compiler, "the description");
    sk_refuse_past(compiler, "stages", compiler->description->stage_count, SK_MAX_STAGES);
    program->stage_count = (uint32_t)compiler->description->stage_count;
    program->stages = sk_keep(compiler, program->stage_count, sizeof *program->stages);
    program->terms = sk_scratch(compiler, SK_MAX_STAGES, sizeof *program->terms);
    program->sums = sk_scratch(compiler, SK_MAX_STAGES, sizeof *program->sums);
    for (uint32_t k = 0; k < program->stage_count; k++)
        compile_stage(compiler, k);
    program->terms = sk_keep_copy(compiler, program->terms, program->term_count, sizeof *program->terms);
    program->sums = sk_keep_copy(compiler, program->sums, program->sum_count, sizeof *program->sums);
}
