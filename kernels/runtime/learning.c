/* Choosing the edges that learn, and deriving the rule's coefficients. */
#include <math.h>
#include <stdlib.h>

#include "kernels/math/exact.h"
#include "kernels/runtime/network.h"

#define MAX_WINDOW_STEPS 10000

enum {
    POTENTIATION,
    DEPRESSION,
    PAIR_TAU,
    WINDOW,
    TRACE_TAU,
    TRACE_LIMIT,
    RATE,
    RECOVERY,
    MIN_GAIN,
    MAX_GAIN
};

static const sk_param_info params[] = {
    [POTENTIATION] = {"potentiation", 0.1, -SK_MAX_MAGNITUDE, SK_MAX_MAGNITUDE},
    [DEPRESSION] = {"depression", 0.05, -SK_MAX_MAGNITUDE, SK_MAX_MAGNITUDE},
    [PAIR_TAU] = {"pair_tau_ms", 20, 1e-6, SK_MAX_MAGNITUDE},
    [WINDOW] = {"window_ms", 100, 0, SK_MAX_MAGNITUDE},
    [TRACE_TAU] = {"trace_tau_ms", 5000, 1e-6, SK_MAX_MAGNITUDE},
    [TRACE_LIMIT] = {"trace_limit", 1, 0, SK_MAX_MAGNITUDE},
    [RATE] = {"rate", 0.002, -SK_MAX_MAGNITUDE, SK_MAX_MAGNITUDE},
    [RECOVERY] = {"recovery", 0.0001, 0, 1},
    [MIN_GAIN] = {"min_gain", 0.9, -SK_MAX_MAGNITUDE, SK_MAX_MAGNITUDE},
    [MAX_GAIN] = {"max_gain", 1.1, -SK_MAX_MAGNITUDE, SK_MAX_MAGNITUDE},
};

const sk_param_info *sk_learning_params(size_t *count) {
    *count = SK_COUNT_OF(params);
    return params;
}

void sk_learning_free(sk_learning *learning) {
    free(learning->edges);
    sk_buffer_free(&learning->pairings);
    sk_buffer_free(&learning->ends);
    sk_buffer_free(&learning->traces);
    sk_buffer_free(&learning->source_ages);
    sk_buffer_free(&learning->target_ages);
    *learning = (sk_learning){0};
}

static sk_status derive_rule(sk_network *network, const double *values, sk_learning *learning,
                             sk_error *error) {
    SK_TRY(sk_check_params(params, values, SK_COUNT_OF(params), error));
    if (values[MIN_GAIN] > values[MAX_GAIN])
        return sk_fail(error, SK_INVALID, "min_gain %g is above max_gain %g", values[MIN_GAIN],
                       values[MAX_GAIN]);
    double dt = sk_params_dt_ms(&network->params), steps = round(values[WINDOW] / dt);
    if (steps < 1 || steps > MAX_WINDOW_STEPS)
        return sk_fail(error, SK_INVALID, "window_ms of %g is %.0f steps, outside its range of 1 to %d",
                       values[WINDOW], steps, MAX_WINDOW_STEPS);
    uint32_t window = (uint32_t)steps;
    sk_pairing *pairings = calloc(window + 1, sizeof *pairings);
    if (!pairings)
        return sk_fail_host_memory(error, "the learning rule");
    for (uint32_t age = 1; age <= window; age++) {
        double nearness = sk_exp(-(age * dt) / values[PAIR_TAU]);
        pairings[age] =
            (sk_pairing){(float)(values[POTENTIATION] * nearness), (float)(-values[DEPRESSION] * nearness)};
    }
    sk_status status =
        sk_network_buffer(network, pairings, (window + 1) * sizeof *pairings, &learning->pairings, error);
    free(pairings);
    learning->rule = (sk_stdp){
        .pairings = learning->pairings.data,
        .window = window,
        .decay = (float)sk_exp(-dt / values[TRACE_TAU]),
        .limit = (float)values[TRACE_LIMIT],
        .rate = values[RATE],
        .recovery = values[RECOVERY],
        .min_gain = values[MIN_GAIN],
        .max_gain = values[MAX_GAIN],
    };
    return status;
}

static sk_status place_edges(sk_network *network, const uint32_t *gain_places, sk_learning *learning,
                             sk_error *error) {
    const sk_wiring *wiring = &network->graph->wiring;
    size_t count = learning->count;
    sk_learning_edge *ends = malloc(count * sizeof *ends);
    if (!ends)
        return sk_fail_host_memory(error, "learning edges");
    uint32_t source = 0;
    for (size_t k = 0; k < count; k++) {
        while (wiring->indptr[source + 1] <= learning->edges[k])
            source++;
        ends[k] = (sk_learning_edge){source, wiring->targets[learning->edges[k]], gain_places[k]};
    }
    sk_status status = sk_network_buffer(network, ends, count * sizeof *ends, &learning->ends, error);
    free(ends);
    SK_TRY(status);
    SK_TRY(sk_network_buffer(network, NULL, count * sizeof(float), &learning->traces, error));
    SK_TRY(sk_network_buffer(network, NULL, count * sizeof(uint32_t), &learning->source_ages, error));
    return sk_network_buffer(network, NULL, count * sizeof(uint32_t), &learning->target_ages, error);
}

static sk_status build(sk_network *network, const sk_learning_rule *rule, const uint32_t *edges,
                       uint32_t *gain_places, sk_gains *gains, sk_learning *learning, sk_error *error) {
    if (!gain_places || !learning->edges)
        return sk_fail_host_memory(error, "learning edges");
    SK_TRY(sk_gains_sort(network, edges, NULL, learning->count, learning->edges, NULL, error));
    SK_TRY(derive_rule(network, rule->values, learning, error));
    SK_TRY(sk_gains_merge(network, learning->edges, NULL, learning->count, gain_places, gains, error));
    SK_TRY(place_edges(network, gain_places, learning, error));
    sk_learning_free(&network->learning);
    return sk_gains_adopt(network, gains, error);
}

sk_status sk_network_set_learning(sk_network *network, const sk_learning_rule *rule, const uint32_t *edges,
                                  size_t count, sk_error *error) {
    if (count == 0) {
        sk_learning_free(&network->learning);
        return SK_OK;
    }
    sk_learning learning = {.count = count, .edges = malloc(count * sizeof *edges)};
    uint32_t *gain_places = malloc(count * sizeof *gain_places);
    sk_gains gains = {0};
    sk_status status = build(network, rule, edges, gain_places, &gains, &learning, error);
    if (status == SK_OK)
        network->learning = learning;
    else
        sk_learning_free(&learning);
    sk_gains_free(&gains);
    free(gain_places);
    return status;
}

const uint32_t *sk_network_learning_edges(const sk_network *network, size_t *count) {
    *count = network->learning.count;
    return network->learning.edges;
}
