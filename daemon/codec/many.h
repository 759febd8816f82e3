/* StepMany: one network's row of the request as changes, and its outputs as a row of the result. */
#ifndef SPIKED_DAEMON_CODEC_MANY_H
#define SPIKED_DAEMON_CODEC_MANY_H

#include "daemon/codec/outputs.h"
#include "daemon/objects/run.h"

/* That each array has a row for each network. */
bool many_check(const PB(StepMany) *request, struct fault *why);

/* What all the networks' queries share. It may block. */
bool many_counts_decode(struct arena *arena, const struct graph *graph, const PB(StepMany) *request,
                        struct query *counts, struct fault *why);

enum effort row_effort(const PB(StepMany) *request);

/* `reset` is NULL if the network is not to be reset. */
bool row_decode(const struct decoder *decoder, struct arena *arena, const PB(StepMany) *request, size_t row,
                const struct query *counts, struct step *step, struct changes **reset);

/* How many values a network gives for each readout that is asked for, and then for each one's rates. */
struct widths {
    uint32_t at[2 * SK_MAX_READOUTS];
};

struct widths row_widths(const struct network *network, const struct query *query);

/* A result of zeros. It may block. */
PB(ManyResult) *many_result_new(struct arena *arena, const PB(StepMany) *request, const struct query *counts,
                                const struct widths *widths, struct fault *why);

/* `run` is NULL if the network never began its Step, and `network` if it has gone. Its query must have the
 * result's widths. */
bool row_encode(PB(ManyResult) *result, size_t row, const struct network *network, const struct run *run,
                struct fault *why);

#endif
