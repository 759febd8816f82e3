/* Populations: their neurons and events. */
#include "kernels/compile/compiler.h"

static void choose_neurons(sk_compiler *compiler, const sk_population_description *given,
                           sk_population *population) {
    uint32_t neurons = compiler->program->neurons;
    const uint32_t *listed = sk_keep_ascending(compiler, "neurons", given->neurons, neurons);
    population->count = listed ? (uint32_t)given->neurons.count : given->count;
    if (listed && (given->first || given->count))
        sk_refuse(compiler, SK_INVALID, "it has both a list of neurons and a range");
    if (!population->count)
        sk_refuse(compiler, SK_INVALID, "it has no neurons");
    population->first_neuron = listed ? listed[0] : given->first;
    if ((uint64_t)population->first_neuron + population->count > neurons)
        sk_refuse(compiler, SK_INVALID, "%u neurons from %u on do not fit the graph's %u", population->count,
                  population->first_neuron, neurons);
    if (listed && listed[population->count - 1] - listed[0] >= population->count)
        population->neurons = listed;
}

static void claim_neurons(sk_compiler *compiler, uint32_t index) {
    sk_program *program = compiler->program;
    for (uint32_t position = 0; position < program->populations[index].count; position++) {
        uint32_t neuron = sk_population_neuron(&program->populations[index], position);
        if (program->memberships[neuron])
            sk_refuse(compiler, SK_INVALID, "neuron %u is in population '%.48s' too", neuron,
                      sk_population_of(program, neuron)->name);
        program->memberships[neuron] = (uint16_t)(index + 1);
    }
}

static void declare_events(sk_compiler *compiler, const sk_population_description *given, uint32_t index) {
    sk_program *program = compiler->program;
    sk_population *population = &program->populations[index];
    sk_refuse_past(compiler, "events", given->event_count + 1, SK_MAX_EVENTS);
    population->first_event = program->event_count;
    population->event_count = (uint32_t)given->event_count + 1;
    for (uint32_t k = 0; k < population->event_count; k++, program->event_count++) {
        const char *name = sk_declare(compiler, population->name, k ? given->events[k - 1] : "spike",
                                      SK_NAMES_EVENT, program->event_count);
        program->events[program->event_count] = (sk_event){name, index, SK_NONE};
    }
}

void sk_declare_populations(sk_compiler *compiler) {
    const sk_description *description = compiler->description;
    sk_program *program = compiler->program;
    sk_refuse_past(compiler, "populations", description->population_count, SK_MAX_POPULATIONS);
    if (!description->population_count)
        sk_refuse(compiler, SK_INVALID, "it has no population");
    program->population_count = (uint32_t)description->population_count;
    program->populations = sk_keep(compiler, program->population_count, sizeof *program->populations);
    program->events = sk_keep(compiler, program->population_count, SK_MAX_EVENTS * sizeof *program->events);
    program->memberships = sk_keep(compiler, program->neurons, sizeof *program->memberships);
    for (uint32_t k = 0; k < program->population_count; k++) {
        const sk_population_description *given = &description->populations[k];
        sk_population *population = &program->populations[k];
        sk_compiler_at(compiler, "population '%.48s'", sk_text_of(given->name).text);
        population->name = sk_declare(compiler, NULL, given->name, SK_NAMES_POPULATION, k);
        choose_neurons(compiler, given, population);
        claim_neurons(compiler, k);
        declare_events(compiler, given, k);
    }
}
