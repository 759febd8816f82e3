/* Queries from their messages, and outputs into theirs. Wherever there is `ropes`, it is as for rope_encode.
 */
#ifndef SPIKED_DAEMON_CODEC_OUTPUTS_H
#define SPIKED_DAEMON_CODEC_OUTPUTS_H

#include "daemon/codec/change.h"
#include "daemon/objects/outputs.h"

struct period;

/* The message may be missing, and must outlast the query. */
bool query_decode(const struct decoder *decoder, struct arena *arena, const PB(OutputQuery) *message,
                  struct query *query);
enum effort query_effort(const struct graph *graph, const PB(OutputQuery) *message);

/* A missing list stands for all neurons. */
bool spike_filter_decode(struct arena *arena, const struct graph *graph, const PB(Neurons) *neurons,
                         struct spike_filter *filter, struct fault *why);

PB(Spikes) *spikes_encode(struct arena *arena, uint64_t first_step, const struct spike_ropes *spikes,
                          struct rope **ropes, struct fault *why);
PB(Counts) *counts_encode(struct arena *arena, const struct query *query, uint64_t total,
                          const uint64_t *sums, const sk_active *active, struct fault *why);

/* All but the values, for the samples from this step on. */
PB(Traces) *traces_begin(struct arena *arena, const struct query *query, uint64_t first_step,
                         struct fault *why);

/* These are made in the outputs' own arena. */
PB(Outputs) *outputs_encode(const struct outputs *outputs, struct rope **ropes, struct fault *why);
void *frame_encode(const struct period *period, struct fault *why); /* a Frame */

#endif
