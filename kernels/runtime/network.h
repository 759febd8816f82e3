/* What the files that look after a network share. */
#ifndef SPIKED_KERNELS_RUNTIME_NETWORK_H
#define SPIKED_KERNELS_RUNTIME_NETWORK_H

#include "kernels/engine.h"
#include "kernels/model/network.h"

/* The stepper for this model on this back end. */
const sk_stepper *sk_stepper_for(const sk_model *model, sk_backend_kind backend);

/* Call it before reading network->fields, or raising state_version. */
static inline void sk_network_write_back(sk_network *network) {
    if (network->stepper->write_back)
        network->stepper->write_back(network);
}

/* Allocates the model's own fields. Free them even if it fails. */
sk_status sk_fields_create(sk_network *network, sk_error *error);
void sk_fields_free(sk_network *network);

/* Gives every field its first value. */
sk_status sk_fields_reset(sk_network *network, uint64_t seed, bool keep_gains, sk_error *error);

/* Replaces the network's first values from `from` on, with none that feeds the wiring. A reset must follow.
 */
sk_status sk_network_replace_firsts(sk_network *network, size_t from, const sk_first_values *firsts,
                                    size_t count, sk_error *error);

/* Checks that the edges exist and are distinct, and sorts them. `values` may be NULL; otherwise
 * `sorted_values` gets them in the same order. */
sk_status sk_gains_sort(const sk_network *network, const uint32_t *edges, const float *values, size_t count,
                        uint32_t *sorted_edges, float *sorted_values, sk_error *error);

/* The network's gains with these ascending edges added, at gain 1 if they are new. `places` gets each one's
 * place in the result. `values`, unless NULL, are their gains instead. Free `merged` even on failure. */
sk_status sk_gains_merge(sk_network *network, const uint32_t *edges, const float *values, size_t count,
                         uint32_t *places, sk_gains *merged, sk_error *error);

/* Replaces the network's gains with `merged`, and leaves that empty. */
sk_status sk_gains_adopt(sk_network *network, sk_gains *merged, sk_error *error);

void sk_gains_free(sk_gains *gains);
void sk_learning_free(sk_learning *learning);
void sk_readout_free(sk_readout *readout);

#endif
