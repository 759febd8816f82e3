/* Fields and their first values. */
#include <math.h>
#include <string.h>

#include "kernels/compile/parser.h"
#include "kernels/compile/types.h"

static const char *keep_unit(sk_compiler *compiler, const char *unit) {
    sk_text text = sk_text_of(unit);
    sk_refuse_past(compiler, "bytes of a unit", text.length, SK_MAX_NAME);
    for (size_t k = 0; k < text.length; k++)
        if ((unsigned char)text.text[k] < ' ')
            sk_refuse(compiler, SK_INVALID, "its unit has a control character");
    return sk_keep_copy(compiler, text.text, text.length + 1, 1);
}

static void declare(sk_compiler *compiler, const sk_field_description *given, const char *owner,
                    uint32_t population, uint32_t projection) {
    sk_program *program = compiler->program;
    sk_program_field *field = &program->fields[program->field_count];
    sk_compiler_at(compiler, "field '%.48s%s%.48s'", owner ? owner : "", owner ? "." : "",
                   sk_text_of(given->name).text);
    *field = (sk_program_field){
        .name = sk_declare(compiler, owner, given->name, SK_NAMES_FIELD, program->field_count++),
        .unit = keep_unit(compiler, given->unit),
        .type = given->type,
        .scope = given->length             ? SK_TABLE
                 : given->shared || !owner ? SK_SHARED
                 : population != SK_NONE   ? SK_PER_NEURON
                                           : SK_PER_EDGE,
        .population = population,
        .projection = projection,
        .constant = given->constant,
        .unchecked = given->unchecked,
        .takes_reward = given->takes_reward,
        .own_seed = given->own_seed,
        .rounded_by = SK_NONE,
    };
    field->count = field->scope == SK_PER_NEURON ? program->populations[population].count
                   : field->scope == SK_SHARED   ? 1
                                                 : given->length;
    sk_refuse_past(compiler, "entries", given->length, SK_MAX_TABLE);
    if ((unsigned)given->type > SK_FIELD_BOOL)
        sk_refuse(compiler, SK_INVALID, "it has an unknown type");
    program->takes_rewards |= field->takes_reward;
    if (field->takes_reward && (field->scope != SK_SHARED || field->type != SK_FIELD_F64 || field->constant))
        sk_refuse(compiler, SK_INVALID, "to take rewards it must be shared, f64 and not constant");
}

void sk_declare_fields(sk_compiler *compiler) {
    const sk_description *description = compiler->description;
    sk_program *program = compiler->program;
    uint64_t count = description->field_count;
    for (uint32_t k = 0; k < program->population_count; k++)
        count += description->populations[k].field_count;
    for (uint32_t k = 0; k < program->projection_count; k++)
        count += description->projections[k].field_count;
    sk_compiler_at(compiler, "the description");
    sk_refuse_past(compiler, "fields", count, SK_MAX_FIELDS);
    program->fields = sk_keep(compiler, count, sizeof *program->fields);

    for (size_t f = 0; f < description->field_count; f++)
        declare(compiler, &description->fields[f], NULL, SK_NONE, SK_NONE);
    for (uint32_t k = 0; k < program->population_count; k++) {
        sk_population *population = &program->populations[k];
        population->first_field = program->field_count;
        population->field_count = (uint32_t)description->populations[k].field_count;
        for (uint32_t f = 0; f < population->field_count; f++)
            declare(compiler, &description->populations[k].fields[f], population->name, k, SK_NONE);
    }
    for (uint32_t k = 0; k < program->projection_count; k++) {
        sk_projection *projection = &program->projections[k];
        projection->first_field = program->field_count;
        projection->field_count = (uint32_t)description->projections[k].field_count;
        for (uint32_t f = 0; f < projection->field_count; f++)
            declare(compiler, &description->projections[k].fields[f], projection->name, SK_NONE, k);
    }
}

size_t sk_first_unfit(const sk_program_field *field, const void *values, size_t count) {
    size_t k = 0;
    if (field->type == SK_FIELD_BOOL)
        while (k < count && ((const uint8_t *)values)[k] <= 1)
            k++;
    else if (field->type == SK_FIELD_F64 && !field->unchecked)
        while (k < count && isfinite(((const double *)values)[k]))
            k++;
    else if (field->type == SK_FIELD_F32 && !field->unchecked)
        while (k < count && isfinite(((const float *)values)[k]))
            k++;
    else
        k = count;
    return k;
}

static void keep_values(sk_compiler *compiler, sk_program_field *field, sk_array given) {
    const sk_rule *rule =
        field->scope == SK_PER_EDGE ? &compiler->program->projections[field->projection].rule : NULL;
    uint32_t count = rule ? rule->edges : field->count;
    if (given.count != count && (!rule || sk_rule_counts_ahead(rule)))
        sk_refuse(compiler, SK_INVALID, "it has %zu values, but needs %u", given.count, count);
    sk_refuse_past(compiler, "values", given.count, SK_MAX_EDGES);
    field->values = sk_keep_copy(compiler, given.data, given.count, sk_field_type_size(field->type));
    field->value_count = given.count;
    size_t unfit = sk_first_unfit(field, field->values, given.count);
    if (unfit < given.count)
        sk_refuse(compiler, SK_INVALID, "value %zu is %s", unfit,
                  field->type == SK_FIELD_BOOL ? "neither 0 nor 1" : "not finite");
}

static sk_value check_number(sk_compiler *compiler, const sk_program_field *field, double number) {
    if (sk_value_type_of(field->type) == SK_REAL) {
        double kept = field->type == SK_FIELD_F32 ? (float)number : number;
        if (!isfinite(kept) && !field->unchecked)
            sk_refuse(compiler, SK_INVALID, "its value %g is not finite in its type", number);
        return (sk_value){.real = kept};
    }
    double end = field->type == SK_FIELD_BOOL ? 2 : field->type == SK_FIELD_I32 ? 0x1p31 : 0x1p63;
    if (!(number >= (field->type == SK_FIELD_BOOL ? 0 : -end) && number < end && number == floor(number)))
        sk_refuse(compiler, SK_INVALID, "its value %.17g is not a whole number that its type holds", number);
    return (sk_value){.integer = (int64_t)number};
}

static const sk_field_description *description_of(const sk_compiler *compiler, uint32_t index) {
    const sk_description *description = compiler->description;
    const sk_program *program = compiler->program;
    uint32_t population = program->fields[index].population, projection = program->fields[index].projection;
    if (population != SK_NONE)
        return &description->populations[population]
                    .fields[index - program->populations[population].first_field];
    if (projection != SK_NONE)
        return &description->projections[projection]
                    .fields[index - program->projections[projection].first_field];
    return &description->fields[index];
}

void sk_compile_first_values(sk_compiler *compiler) {
    static const sk_elements elements[] = {[SK_PER_NEURON] = SK_FOR_NEURONS,
                                           [SK_PER_EDGE] = SK_FOR_EDGES,
                                           [SK_SHARED] = SK_FOR_NOTHING,
                                           [SK_TABLE] = SK_FOR_ENTRIES};
    for (uint32_t k = 0; k < compiler->program->field_count; k++) {
        sk_program_field *field = &compiler->program->fields[k];
        const sk_field_description *given = description_of(compiler, k);
        sk_compiler_at(compiler, "field '%.96s'", field->name);
        if (given->values.data) {
            keep_values(compiler, field, given->values);
        } else if (given->expression) {
            sk_context context = {.elements = elements[field->scope],
                                  .population = field->population,
                                  .projection = field->projection,
                                  .stage = SK_NONE,
                                  .visible_fields = k,
                                  .constant = field->constant};
            uint32_t next_stream = compiler->next_stream;
            if (given->own_seed.is_given)
                compiler->next_stream = SK_FIRST_CODE_STREAM;
            uint32_t value = sk_parse_expression(compiler, &context, given->expression);
            if (given->own_seed.is_given)
                compiler->next_stream = next_stream;
            field->first = sk_builder_extract(context.builder, sk_as_field(context.builder, value, field));
        } else {
            sk_builder *builder = sk_builder_start(compiler);
            sk_value value = check_number(compiler, field, given->number);
            field->first =
                sk_builder_extract(builder, sk_build_literal(builder, sk_value_type_of(field->type), value));
        }
    }
}
