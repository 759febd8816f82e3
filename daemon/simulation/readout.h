/* A readout's definition, kept on the host so that it can be stored. It never changes once parsed. */
#ifndef SPIKED_DAEMON_SIMULATION_READOUT_H
#define SPIKED_DAEMON_SIMULATION_READOUT_H

#include "daemon/graph/graph.h"

struct readout {
    struct arena *arena; /* NULL for a vacant slot */
    PB(Readout) *message;
    sk_readout_spec spec;
};

/* A definition with no neurons takes them, and its tau, from `previous`, which may be NULL. */
bool readout_parse(const struct graph *graph, sk_account *account, const PB(Readout) *given,
                   const struct readout *previous, struct readout *readout, struct fault *why);

/* The slot with this name among SK_MAX_READOUTS, or -1. */
int readout_slot(const struct readout *readouts, const char *name);

#endif
