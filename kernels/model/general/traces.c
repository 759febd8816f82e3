/* What a trace's variable and probes stand for. Past the program's fields, `traced` means the field of the
 * same name in each neuron's own population. */
#include "kernels/model/general/described.h"

static const char *short_name(const sk_program_field *field) {
    return strchr(field->name, '.') + 1;
}

static uint32_t find_in(const sk_program *program, const sk_population *population, const char *name) {
    for (uint32_t k = population->first_field; k < population->first_field + population->field_count; k++)
        if (program->fields[k].scope != SK_TABLE && strcmp(short_name(&program->fields[k]), name) == 0)
            return k;
    return SK_NONE;
}

sk_status sk_program_find_traced(const sk_program *program, const char *name, uint32_t *index,
                                 sk_field *field, sk_error *error) {
    name = name && *name ? name : "v";
    for (uint32_t k = 0; k < program->population_count; k++) {
        uint32_t found = find_in(program, &program->populations[k], name);
        if (found == SK_NONE)
            continue;
        *index = program->field_count + found;
        *field = sk_program_field_row(program, found);
        field->name = short_name(&program->fields[found]);
        return SK_OK;
    }
    const sk_named_array *array = sk_program_find(program, name);
    if (!array || array->kind != SK_ARRAY_FIELD)
        return sk_fail(error, SK_INVALID, "the description has no field '%.100s' to trace", name);
    *field = sk_program_field_row(program, *index = array->index);
    return field->uses & SK_TRACE
               ? SK_OK
               : sk_fail(error, SK_INVALID, "%.200s is a constant; read it instead", field->name);
}

/* The field is SK_NONE if there is no such value. Without `edges`, an edge is only held to what its rule
 * tells. */
static sk_probe probe_of(const sk_program *program, const sk_edges *edges, uint32_t traced, uint32_t index) {
    const sk_population *population = sk_population_of(program, index);
    if (traced >= program->field_count)
        traced = population ? find_in(program, population,
                                      short_name(&program->fields[traced - program->field_count]))
                            : SK_NONE;
    const sk_program_field *field = traced == SK_NONE ? NULL : &program->fields[traced];
    if (!field || field->scope == SK_SHARED)
        return (sk_probe){traced, 0};
    if (field->scope == SK_PER_NEURON)
        return population == &program->populations[field->population]
                   ? (sk_probe){traced, sk_population_position(population, index)}
                   : (sk_probe){SK_NONE, 0};
    const sk_rule *rule = field->scope == SK_PER_EDGE ? &program->projections[field->projection].rule : NULL;
    uint32_t count = !rule                        ? field->count
                     : edges                      ? edges[field->projection].count
                     : sk_rule_counts_ahead(rule) ? rule->edges
                                                  : SK_MAX_EDGES;
    return (sk_probe){index < count ? traced : SK_NONE, index};
}

sk_probe sk_instance_probe(const sk_instance *instance, uint32_t traced, uint32_t index) {
    return probe_of(instance->program, instance->edges, traced, index);
}

sk_status sk_program_check_probes(const sk_program *program, const sk_edges *edges, uint32_t traced,
                                  const uint32_t *probes, uint32_t count, sk_error *error) {
    for (uint32_t k = 0; k < count; k++) {
        if (probe_of(program, edges, traced, probes[k]).field != SK_NONE)
            continue;
        const sk_program_field *field = &program->fields[traced % program->field_count];
        return sk_fail(error, SK_INVALID, "%s %u has no %.160s to trace",
                       field->scope == SK_PER_EDGE ? "edge"
                       : field->scope == SK_TABLE  ? "entry"
                                                   : "neuron",
                       probes[k], traced < program->field_count ? field->name : short_name(field));
    }
    return SK_OK;
}
