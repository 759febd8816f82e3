/* The model that every described network has. Its one parameter is the step; the program holds the rest. */
#include "kernels/model/general/general.h"

#include <inttypes.h>
#include <stdio.h>

#include "kernels/model/general/described.h"

static const sk_param_info params[] = {{"dt_ms", 0.1, 1e-6, 1e6}};

static sk_status derive(const double *values, void *constants, sk_error *error) {
    (void)values, (void)constants, (void)error;
    return SK_OK;
}

static sk_status check_input(const sk_params *given, const sk_input *input, sk_error *error) {
    static const char *const names[] = SK_INPUT_TEXTS;
    const sk_program *program = given->program;
    sk_input_name needed = input->kind == SK_DRIVE    ? SK_INPUT_DRIVE
                           : input->kind == SK_EVENTS ? SK_INPUT_EVENTS
                                                      : SK_INPUT_RATE;
    for (size_t k = 0; k < input->neuron_count; k++) {
        const sk_population *population = sk_population_of(program, input->neurons[k]);
        if (!population)
            return sk_fail(error, SK_INVALID, "neuron %u is in no population, so it takes no input",
                           input->neurons[k]);
        if (input->kind != SK_SILENCE && !(population->inputs >> needed & 1))
            return sk_fail(
                error, SK_INVALID,
                "this input would do nothing to neuron %u: no stage of population '%.100s' reads %s",
                input->neurons[k], population->name, names[needed]);
    }
    return SK_OK;
}

static sk_status check_probes(const sk_program *program, uint32_t traced, const uint32_t *probes,
                              uint32_t count, sk_error *error) {
    return sk_program_check_probes(program, NULL, traced, probes, count, error);
}

static sk_status find_first(const sk_program *program, const char *name, uint32_t *index, sk_field *field,
                            sk_error *error) {
    const sk_named_array *array = sk_program_find(program, name);
    if (!array || array->kind != SK_ARRAY_FIELD)
        return sk_fail(error, SK_INVALID, "the description has no field %.200s", name);
    *field = sk_program_field_row(program, *index = array->index);
    return SK_OK;
}

static sk_status check_first(const sk_program *program, uint32_t index, const void *values, size_t count,
                             sk_error *error) {
    return sk_program_check_values(&program->fields[index], 0, count, values, error);
}

static void add_term(void *record, const sk_input_header *input, const double *value) {
    sk_general_row *row = record;
    if (input->kind == SK_DRIVE) {
        row->drive += *value;
    } else if (input->kind == SK_POISSON) {
        row->rate += *value;
        row->waiver |= input->waives_refractory;
    } else {
        row->silenced = true;
    }
}

static void combine(const void *constants, const sk_inputs *inputs, const uint32_t *values_at,
                    uint32_t neuron, void *record) {
    (void)constants;
    *(sk_general_row *)record = (sk_general_row){0};
    sk_visit_terms(inputs, values_at, neuron, add_term, record);
}

const sk_model sk_model_general = {
    .name = "description",
    .params = params,
    .param_count = SK_COUNT_OF(params),
    .input_kinds = 1 << SK_DRIVE | 1 << SK_POISSON | 1 << SK_EVENTS | 1 << SK_SILENCE,
    .takes_program = true,
    .derive = derive,
    .check_input = check_input,
    .find_traced = sk_program_find_traced,
    .check_probes = check_probes,
    .find_first = find_first,
    .check_first = check_first,
    .combined_bytes = sizeof(sk_general_row),
    .combine = combine,
};

sk_params sk_params_of_program(const sk_program *program) {
    return (sk_params){&sk_model_general, {program->dt_ms}, program};
}

sk_field sk_program_field_row(const sk_program *program, uint32_t field_index) {
    const sk_program_field *field = &program->fields[field_index];
    const sk_population *population =
        field->scope == SK_PER_NEURON ? &program->populations[field->population] : NULL;
    return (sk_field){
        .name = field->name,
        .unit = field->unit,
        .type = sk_type_of_field(field->type),
        .indexed_by = population                    ? SK_BY_NEURON
                      : field->scope == SK_PER_EDGE ? SK_BY_EDGE
                                                    : SK_BY_ENTRY,
        .first_index = population ? population->first_neuron : 0,
        .neurons = population ? population->neurons : NULL,
        .planes = 1,
        .count = field->count,
        .constant = field->constant,
        .feeds_wiring = field->feeds_wiring,
        .first = SK_FIRST_COMPUTED,
        .limit = DBL_MAX,
        .uses = SK_READ | (field->is_delay ? 0 : SK_WRITE) | (field->constant ? 0 : SK_SAVE) |
                (field->constant && field->scope == SK_PER_EDGE ? 0 : SK_TRACE),
    };
}

sk_status sk_program_check_values(const sk_program_field *field, size_t offset, size_t count,
                                  const void *values, sk_error *error) {
    size_t unfit = sk_first_unfit(field, values, count);
    return unfit == count ? SK_OK
                          : sk_fail(error, SK_INVALID, "%.200s[%zu] is %s", field->name, offset + unfit,
                                    field->type == SK_FIELD_BOOL ? "neither 0 nor 1" : "not finite");
}

static const char *element_text(const sk_program *program, uint32_t index, uint32_t element, char text[32]) {
    const sk_program_field *field = &program->fields[index];
    if (field->scope == SK_PER_NEURON)
        snprintf(text, 32, " of neuron %u",
                 sk_population_neuron(&program->populations[field->population], element));
    else
        snprintf(text, 32, field->scope == SK_PER_EDGE ? " of edge %u" : "[%u]", element);
    return field->scope == SK_SHARED ? "" : text;
}

sk_status sk_fail_first_value(const sk_program *program, uint32_t field, uint32_t element, sk_error *error) {
    char text[32];
    return sk_fail(error, SK_INVALID, "the first value of %.160s%s is not finite",
                   program->fields[field].name, element_text(program, field, element, text));
}

sk_status sk_fail_not_finite(const sk_program *program, uint32_t field, uint32_t element, uint64_t step,
                             sk_error *error) {
    char text[32];
    return sk_fail(error, SK_NOT_FINITE, "%.160s%s is not finite after step %" PRIu64,
                   program->fields[field].name, element_text(program, field, element, text), step);
}

size_t sk_field_place(const sk_field *field, uint32_t neuron) {
    return sk_end_find(&(sk_end){field->first_index, (uint32_t)field->count, field->neurons}, neuron);
}
