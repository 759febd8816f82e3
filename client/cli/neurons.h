/* Names of things and lists of neurons, as the command line spells them. Results are in scratch memory. */
#ifndef SPIKECTL_NEURONS_H
#define SPIKECTL_NEURONS_H

#include "session.h"

/* NAME, OWNER/NAME, or an id; /NAME is a name even if it is all digits. */
spiked_ref parse_ref(const char *text);

/* Says whose neurons the rest of this file is about: a graph's, or those of a network's graph. */
void choose_subject(spiked_kind kind, spiked_ref ref);
spiked_network_info subject_network(void);
/* The id of each neuron, by index. */
const uint64_t *neuron_ids(void);
size_t neuron_count(void);

spiked_neurons parse_neurons(const char *text);
/* The ids of a list's neurons, in its order. */
spiked_array ids_of(spiked_neurons neurons);

/* Refuses `values` if it is a .npy matrix whose columns are not one for each of `neurons`. */
void check_columns(const char *values, const char *row, size_t neurons);
/* Likewise, for new values of one of the subject network's inputs. */
void check_update(const char *input, const char *values);

/* Writes CSV rows of step and id, each after `prefix`. */
void write_spikes(FILE *file, const char *prefix, const spiked_spikes *spikes);

#endif
