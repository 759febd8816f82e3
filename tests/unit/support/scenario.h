/* Random graphs, parameters, inputs and readouts, which favour the awkward. All memory is the case's. */
#ifndef SPIKED_TESTS_UNIT_SUPPORT_SCENARIO_H
#define SPIKED_TESTS_UNIT_SUPPORT_SCENARIO_H

#include "tests/unit/support/rig.h"

/* Unsorted and empty rows, self-loops and repeats. Neuron `neurons / 2` has `hub` more edges in and out. */
sk_wiring draw_wiring(uint32_t neurons, uint32_t fan, uint32_t hub);

/* Case numbers go round the sizes at which kernels tend to overrun. */
sk_wiring draw_small_wiring(unsigned number);

/* The generator's graph. */
sk_wiring fly_like_wiring(uint32_t neurons, uint32_t edges);

sk_network_spec default_spec(const char *model);
sk_network_spec draw_tick_spec(uint32_t neurons);
sk_network_spec draw_lif_spec(unsigned number);

/* An input that matters within `steps` of `first_step`. */
sk_input draw_input(const sk_params *params, sk_input_kind kind, uint32_t entries, uint32_t neurons,
                    uint64_t first_step, uint32_t steps);
sk_input *draw_inputs(const sk_params *params, uint32_t neurons, uint64_t first_step, uint32_t steps,
                      size_t *count);
void redraw_values(const sk_params *params, sk_input *input);

/* An input with one value for all its neurons. */
sk_input steady_input(sk_input_kind kind, const uint32_t *neurons, size_t count, double value);

sk_groups draw_groups(uint32_t neurons);
sk_learning_rule default_rule(void);
sk_learning_rule draw_rule(double dt_ms);
sk_matrix_spec draw_matrix(uint32_t outputs, uint32_t columns, sk_type type, bool packed);
sk_readout_spec draw_readout(uint32_t neurons);

#endif
