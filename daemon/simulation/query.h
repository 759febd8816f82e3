/* Queries: the outputs that a Step, a clock or a job wants, in the engine's terms. A query points into its
 * message, its graph and its arena. */
#ifndef SPIKED_DAEMON_SIMULATION_QUERY_H
#define SPIKED_DAEMON_SIMULATION_QUERY_H

#include "daemon/simulation/readout.h"

struct spike_filter {
    bool wanted;
    const uint8_t *bits; /* NULL for all neurons */
};

struct slot_list {
    uint8_t slots[SK_MAX_READOUTS];
    size_t count;
};

struct query {
    struct spike_filter spikes;

    bool counts, active, listed;
    bool compact_counts, compact_spikes;
    size_t group_count;
    struct indices neurons; /* counted as groups of one after the real ones, unless `by_neuron` */
    bool by_neuron;

    bool traces;
    struct indices probes;
    uint32_t every;

    struct slot_list readouts, rates;
    sk_report_spec report;
};

enum effort query_effort(const struct graph *graph, const PB(OutputQuery) *message);

/* `readouts` has SK_MAX_READOUTS slots, or is NULL if the message names none. The message may be missing. */
bool query_parse(struct arena *arena, const struct graph *graph, const struct readout *readouts,
                 const PB(OutputQuery) *message, struct query *query, struct fault *why);

bool spike_filter_parse(struct arena *arena, const struct graph *graph, const PB(Neurons) *neurons,
                        struct spike_filter *filter, struct fault *why);

/* Whether it needs anything from the last slice's report. */
bool query_reports(const struct query *query);

#endif
