/* A simulation: everything that decides a network's future, and nothing about who asks for what.
 *
 * One thread at a time uses it. It borrows its graph. Its engine's part is either loaded on a device or
 * parked in host memory. */
#ifndef SPIKED_DAEMON_SIMULATION_SIMULATION_H
#define SPIKED_DAEMON_SIMULATION_SIMULATION_H

#include "daemon/simulation/inputs.h"
#include "daemon/simulation/readout.h"

struct simulation {
    struct graph *graph;
    struct tenant *owner;
    struct arena *arena;
    sk_params params;
    uint64_t seed, first_step;
    PB(Array) *baseline; /* NULL if it is drawn from the seed */
    uint64_t step, spikes;
    struct inputs inputs;
    sk_learning_rule rule;
    bool frozen;
    struct readout readouts[SK_MAX_READOUTS];

    sk_network *engine; /* NULL while it is parked */
    struct device *device;
    sk_account device_memory;
    struct arena *parked_arena;
    PB(EngineState) *parked;
};

/* All of these block. */

/* Checks and copies what is stored, which may come from anywhere. The simulation starts out parked. */
struct simulation *simulation_build(struct graph *graph, struct tenant *owner,
                                    const PB(StoredNetwork) *stored, struct fault *why);

/* Loaded or parked. The message needs only the arena, so it outlives the simulation. */
PB(StoredNetwork) *simulation_capture(struct arena *arena, const struct simulation *simulation,
                                      struct fault *why);

/* The engine's arrays are checked here, not when it is built. */
bool simulation_load(struct simulation *simulation, struct device *device, struct fault *why);
bool simulation_park(struct simulation *simulation, struct fault *why);
void simulation_free(struct simulation *simulation); /* accepts NULL */

/* ---- The engine's state (state.c); the simulation is loaded ---- */

bool state_find(const struct simulation *simulation, const char *name, sk_array_info *info,
                struct fault *why);
PB(StateArray) *state_read(struct arena *arena, const struct simulation *simulation,
                           const sk_array_info *info, struct fault *why);
PB(StateArray) **state_read_all(struct arena *arena, const struct simulation *simulation, size_t *count,
                                struct fault *why);

bool state_check_shape(const PB(StateArray) *array, const sk_array_info *info, size_t count,
                       struct fault *why);

/* Writes all of these whole arrays, or none. */
bool state_write(struct simulation *simulation, PB(StateArray) *const *arrays, size_t count,
                 struct fault *why);

/* `array` is "gains" or "first_gains". */
PB(Gains) *gains_read(struct arena *arena, const struct simulation *simulation, const char *array,
                      struct fault *why);
bool gains_write(struct arena *scratch, struct simulation *simulation, const PB(Gains) *gains,
                 struct fault *why);

#endif
