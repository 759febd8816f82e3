#include "tests/unit/support/random_description.h"

static bool random_input(const tree *made, uint64_t step, sk_input *input) {
    int population = (int)below(made->description.population_count);
    size_t count = 1 + below(20);
    *input = (sk_input){.kind = PICK(SK_DRIVE, SK_POISSON, SK_EVENTS, SK_SILENCE),
                        .muted = one_in(8),
                        .neuron_count = count,
                        .value_type = SK_F64,
                        .value_count = one_in(3) ? 1 : count,
                        .frame_steps = 1 + below(4)};
    uint32_t *neurons = draw_indices(count, made->sizes[population]);
    uint64_t *steps = NEW(uint64_t, count);
    double *values = NEW(double, 3 * count);
    for (size_t k = 0; k < 3 * count; k++)
        values[k] = between(input->kind == SK_POISSON ? 0 : -1, 1);
    for (size_t k = 0; k < count; k++) {
        neurons[k] = made->neurons[population][neurons[k]];
        steps[k] = step + below(12);
    }
    input->neurons = neurons, input->steps = steps, input->values = values;
    unsigned reads = made->inputs[population];
    input->waives_refractory = input->kind == SK_POISSON && reads >> SK_INPUT_WAIVER & 1 && one_in(2);
    if (input->kind == SK_DRIVE) {
        input->origin = step + below(3);
        input->on_steps = below((input->period = one_in(3) ? 2 + below(5) : 0) + 1);
        input->value_count = one_in(3) ? 3 * count : input->value_count;
    }
    return input->kind == SK_SILENCE || reads >> (input->kind == SK_DRIVE     ? SK_INPUT_DRIVE
                                                  : input->kind == SK_POISSON ? SK_INPUT_RATE
                                                                              : SK_INPUT_EVENTS) &
                                            1;
}

sk_input *random_inputs(const tree *made, uint64_t step, size_t *count) {
    sk_input *inputs = NEW(sk_input, 6);
    *count = 0;
    for (int tries = (int)below(7); tries > 0; tries--)
        *count += random_input(made, step, &inputs[*count]);
    return inputs;
}
