/* The two models as plain loops. */
#include "tests/unit/support/plain.h"

#include <math.h>
#include <string.h>

#include "kernels/math/exact.h"

enum { NOISE, BASELINE, POISSON };

uint32_t plain_random(uint64_t seed, uint32_t stream, uint64_t step, uint32_t index) {
    uint32_t x[4] = {index / 4, stream, (uint32_t)step, (uint32_t)(step >> 32)};
    for (uint32_t round = 0; round < 10; round++) {
        uint64_t first = UINT64_C(0xD2511F53) * x[0], second = UINT64_C(0xCD9E8D57) * x[2];
        x[0] = (uint32_t)(second >> 32) ^ x[1] ^ ((uint32_t)seed + round * 0x9E3779B9U);
        x[2] = (uint32_t)(first >> 32) ^ x[3] ^ ((uint32_t)(seed >> 32) + round * 0xBB67AE85U);
        x[1] = (uint32_t)second;
        x[3] = (uint32_t)first;
    }
    return x[index % 4];
}

static void create_tick(plain *net) {
    size_t neurons = net->wiring.neurons, edges = net->wiring.edges;
    net->membrane = NEW(float, neurons);
    net->baseline = NEW(float, neurons);
    net->wait = NEW(uint8_t, neurons);
    net->gains = NEW(float, edges);
    net->first_gains = NEW(float, edges);
    for (size_t edge = 0; edge < edges; edge++)
        net->first_gains[edge] = 1;
}

static void create_lif(plain *net) {
    const sk_params *params = &net->spec.params;
    size_t neurons = net->wiring.neurons;
    double dt = param(params, "dt_ms");
    net->leak = sk_exp(-dt / param(params, "tau_m_ms"));
    net->fade = sk_exp(-dt / param(params, "tau_s_ms"));
    net->delay = (uint32_t)round(param(params, "delay_ms") / dt);
    double **arrays[] = {&net->u, &net->g, &net->drive, &net->rate, &net->pause};
    for (size_t k = 0; k < SK_COUNT_OF(arrays); k++)
        *arrays[k] = NEW(double, neurons);
    net->awake_at = NEW(uint64_t, neurons);
    net->arriving = NEW(int64_t, neurons);
    net->silenced = NEW(bool, neurons);
    net->sent = NEW(bool, (net->delay + 1) * neurons);
}

plain *plain_create(const sk_wiring *wiring, const sk_network_spec *spec) {
    plain *net = NEW(plain, 1);
    net->wiring = *wiring;
    net->spec = *spec;
    net->is_tick = spec->params.model == sk_model_find("tick");
    net->fired = NEW(bool, wiring->neurons);
    net->spikes = NEW(uint32_t, wiring->neurons);
    (net->is_tick ? create_tick : create_lif)(net);
    plain_reset(net, spec->seed, false);
    return net;
}

void plain_reset(plain *net, uint64_t seed, bool keep_gains) {
    net->spec.seed = seed;
    net->step = net->spec.first_step;
    double most = net->is_tick ? param(&net->spec.params, "baseline_max") : 0;
    for (uint32_t i = 0; i < net->wiring.neurons; i++) {
        if (net->is_tick) {
            net->membrane[i] = net->wait[i] = 0;
            net->baseline[i] = net->spec.first_count
                                   ? ((const float *)net->spec.firsts->values)[i]
                                   : (float)(plain_random(seed, BASELINE, 0, i) * 0x1p-32 * most);
        } else {
            net->u[i] = net->g[i] = 0;
            net->awake_at[i] = 0;
        }
    }
    if (!net->is_tick)
        memset(net->sent, 0, (size_t)(net->delay + 1) * net->wiring.neurons);
    else if (!keep_gains)
        memcpy(net->gains, net->first_gains, net->wiring.edges * sizeof(float));
    plain_set_learning(net, &net->learning.rule, net->learning.edges, net->learning.count);
    for (plain_readout *readout = net->readouts; readout < net->readouts + SK_MAX_READOUTS; readout++)
        readout->rates = NEW(float, readout->spec.neuron_count);
}

static bool is_on(const sk_input *input, uint64_t step) {
    if (input->muted)
        return false;
    if (input->kind != SK_DRIVE || input->period == 0)
        return true;
    return step >= input->origin && (step - input->origin) % input->period < input->on_steps;
}

static double value_at(const sk_input *input, size_t index) {
    float narrow;
    double wide;
    if (input->value_type == SK_F32)
        return *(float *)memcpy(&narrow, (const char *)input->values + index * sizeof narrow, sizeof narrow);
    return *(double *)memcpy(&wide, (const char *)input->values + index * sizeof wide, sizeof wide);
}

static double value_of(const sk_input *input, size_t entry, uint64_t step) {
    if (input->value_count == 1)
        return value_at(input, 0);
    uint64_t frame = step < input->origin ? 0 : (step - input->origin) / sk_max(input->frame_steps, 1);
    return value_at(input, frame % (input->value_count / input->neuron_count) * input->neuron_count + entry);
}

/* Each entry of each input of a kind that applies in this step, in order. */
#define FOR_ENTRIES(net, wanted, input, k)                                                            \
    for (const sk_input *input = (net)->inputs; input != (net)->inputs + (net)->input_count; input++) \
        if (input->kind == (wanted) && is_on(input, (net)->step))                                     \
            for (size_t k = 0; k < input->neuron_count; k++)                                          \
                if ((wanted) != SK_EVENTS || input->steps[k] == (net)->step)

static void add_rounded(float *membrane, double amount) {
    *membrane = (float)(*membrane + amount);
}

static void stimulate_tick(plain *net) {
    double kicks = param(&net->spec.params, "kicks"), kick = param(&net->spec.params, "kick");
    uint64_t among = net->wiring.neurons;
    if (kicks == SK_ABSENT) {
        kicks = ceil(net->wiring.neurons * 300.0 / 139255);
        among = (uint64_t)floor(kicks * 139255 / 300);
    }
    for (size_t k = 0; k < net->input_count; k++) {
        if (net->inputs[k].kind == SK_NOISE && !net->inputs[k].muted) {
            kicks = net->inputs[k].kicks;
            among = net->wiring.neurons;
            kick = value_at(&net->inputs[k], 0);
        }
    }
    for (uint32_t k = 0; k < kicks; k++) {
        uint64_t neuron = plain_random(net->spec.seed, NOISE, net->step, k) * among >> 32;
        if (neuron < net->wiring.neurons)
            add_rounded(&net->membrane[neuron], kick);
    }
    FOR_ENTRIES(net, SK_DRIVE, input, k) {
        add_rounded(&net->membrane[input->neurons[k]], value_of(input, k, net->step));
    }
    FOR_ENTRIES(net, SK_EVENTS, input, k) {
        add_rounded(&net->membrane[input->neurons[k]], value_of(input, k, net->step));
    }
}

static void step_tick(plain *net) {
    const sk_params *params = &net->spec.params;
    double decay = param(params, "decay"), threshold = param(params, "threshold");
    double scale = param(params, "scale"), lowest = param(params, "floor");
    uint8_t refractory = (uint8_t)param(params, "refractory");
    stimulate_tick(net);
    for (uint32_t i = 0; i < net->wiring.neurons; i++) {
        double value = net->membrane[i] * decay;
        net->fired[i] = false;
        if (net->wait[i]) {
            net->wait[i]--;
        } else if ((value += net->baseline[i]) >= threshold) {
            net->fired[i] = true;
            net->wait[i] = refractory;
            value = 0;
        }
        net->membrane[i] = (float)value;
    }
    for (uint32_t i = 0; i < net->wiring.neurons; i++) {
        for (uint32_t edge = net->wiring.indptr[i]; net->fired[i] && edge < net->wiring.indptr[i + 1];
             edge++) {
            float *target = &net->membrane[net->wiring.targets[edge]];
            double total = *target + ((double)net->gains[edge] * net->wiring.weights[edge]) * scale;
            *target = (float)(total > lowest || (total == lowest && !signbit(total)) ? total : lowest);
        }
    }
}

static void read_lif_inputs(plain *net) {
    double pause = param(&net->spec.params, "refractory_ms");
    for (uint32_t i = 0; i < net->wiring.neurons; i++) {
        net->drive[i] = net->rate[i] = 0;
        net->pause[i] = pause;
        net->silenced[i] = false;
    }
    FOR_ENTRIES(net, SK_DRIVE, input, k) {
        net->drive[input->neurons[k]] += value_of(input, k, net->step);
    }
    FOR_ENTRIES(net, SK_POISSON, input, k) {
        net->rate[input->neurons[k]] += value_of(input, k, net->step);
        if (input->waives_refractory)
            net->pause[input->neurons[k]] = 0;
    }
    FOR_ENTRIES(net, SK_REFRACTORY, input, k) {
        net->pause[input->neurons[k]] = value_of(input, k, net->step);
    }
    FOR_ENTRIES(net, SK_SILENCE, input, k) {
        net->silenced[input->neurons[k]] = true;
    }
}

static void integrate_lif(plain *net) {
    const sk_params *params = &net->spec.params;
    double tau_m = param(params, "tau_m_ms"), tau_s = param(params, "tau_s_ms");
    double couple = tau_s == tau_m ? net->leak * (param(params, "dt_ms") / tau_m)
                                   : tau_s / (tau_s - tau_m) * (net->fade - net->leak);
    double threshold = param(params, "threshold") - param(params, "rest");
    bool *sent = net->sent + net->step % (net->delay + 1) * net->wiring.neurons;
    for (uint32_t i = 0; i < net->wiring.neurons; i++) {
        bool awake = net->awake_at[i] <= net->step;
        if (awake) {
            double bias = net->drive[i] * (1 - net->leak);
            net->u[i] = net->u[i] * net->leak + net->g[i] * couple;
            net->u[i] = bias != 0 ? net->u[i] + bias : net->u[i];
            net->g[i] *= net->fade;
        }
        net->fired[i] = awake && net->u[i] > threshold;
        sent[i] = net->fired[i] && !net->silenced[i];
    }
}

static void step_lif(plain *net) {
    const sk_params *params = &net->spec.params;
    const sk_wiring *wiring = &net->wiring;
    double dt = param(params, "dt_ms"), reset = param(params, "reset") - param(params, "rest");
    double per_synapse = param(params, "per_synapse"), per_event = param(params, "per_event");
    read_lif_inputs(net);
    integrate_lif(net);
    const bool *due = net->sent + (net->step + 1) % (net->delay + 1) * wiring->neurons;
    for (uint32_t i = 0; i < wiring->neurons; i++)
        for (uint32_t edge = wiring->indptr[i]; due[i] && edge < wiring->indptr[i + 1]; edge++)
            net->arriving[wiring->targets[edge]] += wiring->weights[edge];
    for (uint32_t i = 0; i < wiring->neurons; i++) {
        bool awake = net->awake_at[i] <= net->step;
        if (awake && net->arriving[i])
            net->g[i] += (double)net->arriving[i] * per_synapse;
        net->arriving[i] = 0;
        if (awake && net->rate[i] > 0 &&
            plain_random(net->spec.seed, POISSON, net->step, i) < floor(net->rate[i] * dt / 1000 * 0x1p32))
            net->u[i] += per_event;
    }
    FOR_ENTRIES(net, SK_EVENTS, input, k) {
        if (net->awake_at[input->neurons[k]] <= net->step)
            net->u[input->neurons[k]] += value_of(input, k, net->step);
    }
    for (uint32_t i = 0; i < wiring->neurons; i++) {
        if (net->fired[i]) {
            net->u[i] = reset;
            net->g[i] = 0;
            net->awake_at[i] = net->step + (uint64_t)round(net->pause[i] / dt);
        }
    }
}

void plain_step(plain *net) {
    (net->is_tick ? step_tick : step_lif)(net);
    net->spike_count = 0;
    for (uint32_t i = 0; i < net->wiring.neurons; i++)
        if (net->fired[i])
            net->spikes[net->spike_count++] = i;
    plain_watch(net);
    net->step++;
}

double plain_sample(const plain *net, const char *variable, uint32_t neuron) {
    if (strcmp(variable, "membrane") == 0)
        return net->is_tick ? net->membrane[neuron] : net->u[neuron] + param(&net->spec.params, "rest");
    if (strcmp(variable, "refractory") == 0 && !net->is_tick)
        return net->awake_at[neuron] >= net->step ? (double)(net->awake_at[neuron] + 1 - net->step)
                                                  : net->fired[neuron];
    if (net->is_tick)
        return strcmp(variable, "baseline") == 0 ? net->baseline[neuron] : (float)net->wait[neuron];
    return strcmp(variable, "u") == 0 ? net->u[neuron] : net->g[neuron];
}
