/* Learning, smoothed rates and readouts as plain loops. */
#include <math.h>
#include <string.h>

#include "kernels/math/exact.h"
#include "tests/unit/support/plain.h"

enum { POTENTIATION, DEPRESSION, PAIR_TAU, WINDOW, TRACE_TAU, LIMIT, RATE, RECOVERY, MIN_GAIN, MAX_GAIN };

void plain_set_learning(plain *net, const sk_learning_rule *rule, const uint32_t *edges, size_t count) {
    plain_learning learning = {.edges = edges, .count = count, .rule = *rule};
    if (count) {
        double dt = param(&net->spec.params, "dt_ms");
        learning.window = (uint64_t)round(rule->values[WINDOW] / dt);
        learning.decay = (float)sk_exp(-dt / rule->values[TRACE_TAU]);
        learning.nearness = NEW(double, learning.window + 1);
        for (uint64_t gap = 1; gap <= learning.window; gap++)
            learning.nearness[gap] = sk_exp(-((double)gap * dt) / rule->values[PAIR_TAU]);
        learning.traces = NEW(float, count);
        learning.since_spike = NEW(uint64_t, net->wiring.neurons);
        learning.sources = NEW(uint32_t, count);
        for (uint32_t source = 0, k = 0; k < count; source++)
            while (k < count && edges[k] < net->wiring.indptr[source + 1])
                learning.sources[k++] = source;
    }
    net->learning = learning;
}

static double clamp(double value, double low, double high) {
    return value > high ? high : value < low ? low : value;
}

static void learn(plain *net) {
    plain_learning *learning = &net->learning;
    const double *rule = learning->rule.values;
    for (size_t k = 0; k < learning->count; k++) {
        uint32_t source = learning->sources[k], target = net->wiring.targets[learning->edges[k]];
        uint64_t source_gap = learning->since_spike[source], target_gap = learning->since_spike[target];
        float trace = learning->traces[k] * learning->decay, limit = (float)rule[LIMIT];
        if (net->fired[target] && source_gap >= 1 && source_gap <= learning->window)
            trace += (float)(rule[POTENTIATION] * learning->nearness[source_gap]);
        if (net->fired[source] && target_gap >= 1 && target_gap <= learning->window)
            trace -= (float)(rule[DEPRESSION] * learning->nearness[target_gap]);
        learning->traces[k] = (float)clamp(trace, -limit, limit);
    }
    for (uint32_t i = 0; learning->count && i < net->wiring.neurons; i++)
        learning->since_spike[i] =
            net->fired[i] ? 1 : learning->since_spike[i] + (learning->since_spike[i] > 0);
}

void plain_reward(plain *net, double reward) {
    const plain_learning *learning = &net->learning;
    const double *rule = learning->rule.values;
    double push = rule[RATE] * sk_tanh(reward);
    for (size_t k = 0; reward != 0 && k < learning->count; k++) {
        double gain = net->gains[learning->edges[k]];
        gain += push * learning->traces[k] - rule[RECOVERY] * (gain - 1);
        net->gains[learning->edges[k]] = (float)clamp(gain, rule[MIN_GAIN], rule[MAX_GAIN]);
    }
}

void plain_set_readout(plain *net, uint32_t slot, const sk_readout_spec *spec) {
    plain_readout *readout = &net->readouts[slot];
    if (!spec) {
        *readout = (plain_readout){0};
        return;
    }
    if (spec->neuron_count != readout->spec.neuron_count || spec->tau_ms != readout->spec.tau_ms ||
        memcmp(spec->neurons, readout->spec.neurons, spec->neuron_count * sizeof(uint32_t)) != 0)
        readout->rates = NEW(float, spec->neuron_count);
    double dt = param(&net->spec.params, "dt_ms");
    readout->spec = *spec;
    readout->decay = (float)sk_exp(-dt / spec->tau_ms);
    readout->bump = (float)((1.0 - readout->decay) * 1000 / dt);
}

void plain_watch(plain *net) {
    learn(net);
    for (plain_readout *readout = net->readouts; readout < net->readouts + SK_MAX_READOUTS; readout++) {
        for (uint32_t k = 0; k < readout->spec.neuron_count; k++) {
            readout->rates[k] *= readout->decay;
            if (net->fired[readout->spec.neurons[k]])
                readout->rates[k] += readout->bump;
        }
    }
}

float plain_weight(const sk_matrix_spec *matrix, size_t index) {
    if (matrix->type == SK_F32)
        return ((const float *)matrix->weights)[index];
    int bits = ((const uint16_t *)matrix->weights)[index], digits = matrix->type == SK_F16 ? 10 : 7;
    int exponent = (bits & 0x7FFF) >> digits, fraction = bits % (1 << digits);
    int bias = matrix->type == SK_F16 ? 15 : 127;
    float size = exponent ? ldexpf((float)(fraction + (1 << digits)), exponent - bias - digits)
                          : ldexpf((float)fraction, 1 - bias - digits);
    return bits >> 15 ? -size : size;
}

float *plain_product(const sk_matrix_spec *matrix, const float *rates, uint32_t columns) {
    float *outputs = NEW(float, matrix->outputs);
    for (size_t row = 0; row < matrix->outputs; row++) {
        float sums[32] = {0}, next[32];
        uint32_t column = 0;
        for (; column < columns; column++)
            sums[column / 8 % 32] =
                fmaf(plain_weight(matrix, row * columns + column), rates[column], sums[column / 8 % 32]);
        if (column % 8)
            sums[column / 8 % 32] += 0.0F;
        for (int partner = 16; partner; partner /= 2) {
            for (int lane = 0; lane < 32; lane++)
                next[lane] = sums[lane] + sums[lane ^ partner];
            memcpy(sums, next, sizeof sums);
        }
        outputs[row] = sums[0] + (matrix->bias ? matrix->bias[row] : 0.0F);
    }
    return outputs;
}
