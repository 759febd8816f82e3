/* Between the protocol's messages and the engine's parameters, matched by name alone. */
#ifndef SPIKED_DAEMON_SIMULATION_PARAMS_H
#define SPIKED_DAEMON_SIMULATION_PARAMS_H

#include "daemon/graph/graph.h"

bool params_from_message(const PB(Model) *model, sk_params *params, struct fault *why);
PB(Model) *params_message(struct arena *arena, const sk_params *params);

/* A missing message gives the defaults. */
bool rule_from_message(const PB(LearningRule) *message, sk_learning_rule *rule, struct fault *why);
PB(LearningRule) *rule_message(struct arena *arena, const sk_learning_rule *rule);

/* One F32 for each neuron, or none. */
bool baseline_check(const struct graph *graph, const PB(Array) *baseline, struct fault *why);

/* The edges of some gains, which have as many F32 values. */
bool gains_check(struct arena *arena, const struct graph *graph, const PB(Gains) *gains,
                 struct indices *edges, struct fault *why);

#endif
