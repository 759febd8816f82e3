/* The simulation engine. It knows nothing of sockets or protobuf. This header, with those that it
 * includes, is all that a caller needs. docs/engine.md describes the rest.
 *
 * A device holds graphs, a graph is shared by networks and batches, and a lane runs one slice of one of
 * them at a time. The caller destroys them in the opposite order, and uses a network or batch from one
 * thread at a time and never while a lane is running it. Calls on different objects may overlap.
 *
 * Calls marked "Blocks" may take milliseconds or more, so they belong on a worker thread. A call that
 * fails fills in `error` and changes nothing. Arrays are borrowed for the length of the call, unless it
 * says otherwise, and must be aligned for their type. */
#ifndef SPIKED_KERNELS_ENGINE_H
#define SPIKED_KERNELS_ENGINE_H

#include "kernels/compile/program.h"
#include "kernels/graph/graph.h"
#include "kernels/model/slice.h"
#include "kernels/model/trial.h"

SK_BEGIN_C

typedef struct sk_network sk_network;

/* ---- Devices ---- */

/* Blocks. SK_NO_DEVICE means that there is no such GPU here. SK_DEVICE_UNUSABLE means that there is one, and
 * the message says what to mend: the driver's version and the one needed, for example. */
sk_status sk_device_open(sk_backend_kind backend, int ordinal, sk_device **device, sk_error *error);
const sk_device_info *sk_device_describe(const sk_device *device);
void sk_device_close(sk_device *device);

/* ---- Models ---- */

const sk_model *sk_model_at(size_t index); /* NULL past the last */
const sk_model *sk_model_find(const char *name);

/* ---- Networks ---- */

typedef struct {
    sk_params params;
    uint64_t seed;
    uint64_t first_step;
    const sk_first_values *firsts;
    size_t first_count;
    const sk_cancel *cancel; /* may be NULL */
    bool state_follows; /* it will be written or reset before the first step, so the first state need not be
                           finite */
} sk_network_spec;

/* Everything down to sk_network_write blocks, except the getters and quick changes of inputs. */
sk_status sk_network_create(sk_graph *graph, const sk_network_spec *spec, sk_account *account,
                            sk_network **network, sk_error *error);
void sk_network_destroy(sk_network *network);

/* Back to the spec's first step and state, with this seed. Inputs stay; traces and rates are cleared. In a
 * described network, `keep_gains` keeps the state of the edges. */
sk_status sk_network_reset(sk_network *network, uint64_t seed, bool keep_gains, sk_error *error);

uint64_t sk_network_step(const sk_network *network);

/* Moves the clock and the seed and leaves the state. With sk_network_write, it restores or forks. */
void sk_network_seek(sk_network *network, uint64_t step, uint64_t seed);

/* Replaces all the inputs, given in their order of creation, and borrows their `values` until the next call
 * that succeeds. It checks the inputs that are new; revised values must have passed sk_input_check. Its time
 * grows with the new inputs, not with the others (docs/engine.md). If none is new and none has gone, it
 * allocates nothing. */
sk_status sk_network_set_inputs(sk_network *network, const sk_input *inputs, size_t count, sk_error *error);

/* Whether that call would be quick enough for an event loop. Its own time grows only with `count`. */
bool sk_network_inputs_are_quick(const sk_network *network, const sk_input *inputs, size_t count);

/* Sets these distinct edges' gains and leaves the others'. A reset returns to the values set here. If
 * `gains` is NULL, edges that have no gain get 1. */
sk_status sk_network_set_gains(sk_network *network, const uint32_t *edges, const float *gains, size_t count,
                               sk_error *error);

/* The edges with gains, ascending, and their present gains. */
const uint32_t *sk_network_gain_edges(const sk_network *network, size_t *count);
sk_status sk_network_read_gains(sk_network *network, float *gains, sk_error *error);

/* Reward-modulated STDP. Its values are in the order of sk_learning_params. */
typedef struct {
    double values[SK_MAX_PARAMS];
} sk_learning_rule;

const sk_param_info *sk_learning_params(size_t *count);

/* Learns on these distinct edges, which get gain 1 if they have none; on none if `count` is 0. Clears traces.
 */
sk_status sk_network_set_learning(sk_network *network, const sk_learning_rule *rule, const uint32_t *edges,
                                  size_t count, sk_error *error);

/* Ascending. */
const uint32_t *sk_network_learning_edges(const sk_network *network, size_t *count);

/* Fills a slot under SK_MAX_READOUTS, or empties it if `spec` is NULL. With the same neurons and tau as
 * before, the rates stay. They are the field "rates.<slot>". */
sk_status sk_network_set_readout(sk_network *network, uint32_t slot, const sk_readout_spec *spec,
                                 sk_error *error);
uint64_t sk_network_matrix_bytes(const sk_network *network, uint32_t slot);

/* The table of fields: the model's, then those of gains, learning and readouts. False past the last. */
bool sk_network_field(const sk_network *network, size_t index, sk_field *field);

/* False if it has none of that name. */
bool sk_network_find_field(const sk_network *network, const char *name, sk_field *field);

/* These take values [offset, offset + count) of a field. sk_network_write checks as sk_network_check_values
 * does, which serves a caller that must write several ranges or none. */
sk_status sk_network_read(sk_network *network, const char *name, size_t offset, size_t count, void *values,
                          sk_error *error);
sk_status sk_network_check_values(const sk_network *network, const char *name, size_t offset, size_t count,
                                  const void *values, sk_error *error);
sk_status sk_network_write(sk_network *network, const char *name, size_t offset, size_t count,
                           const void *values, sk_error *error);

/* Between these two, a described network puts off rebuilding what depends on the constants that are written.
 * If the second fails, they are as they were. When `restoring` saved fields, it also takes values that are
 * not finite, and after a failure it can only be destroyed. The second blocks. */
void sk_network_begin_writes(sk_network *network, bool restoring);
sk_status sk_network_end_writes(sk_network *network, sk_error *error);

/* ---- Batches ---- */

/* Runs trials on one lane at a time. To use several lanes or devices, deal the trials among several. */
typedef struct sk_batch sk_batch;

/* Blocks. */
sk_status sk_batch_create(sk_graph *graph, const sk_batch_spec *spec, sk_account *account, sk_batch **batch,
                          sk_error *error);
void sk_batch_destroy(sk_batch *batch);      /* Blocks. */
size_t sk_batch_room(const sk_batch *batch); /* how many more trials it takes now */
size_t sk_batch_unfinished(const sk_batch *batch);
void sk_batch_add(sk_batch *batch, const sk_trial *trial);
sk_trial_result *sk_batch_take(sk_batch *batch); /* NULL if none has finished */

/* After a slice has failed, the trial that it failed in; NULL if it was no one trial's. */
const sk_trial *sk_batch_failed_trial(const sk_batch *batch);

/* ---- Lanes ---- */

/* Blocks. `wake` is called from the lane's own thread when a slice that needs no spinning has finished. */
sk_status sk_lane_create(sk_device *device, void (*wake)(void *context), void *context, sk_lane **lane,
                         sk_error *error);
void sk_lane_destroy(sk_lane *lane); /* waits for its slice */

/* These return at once, and any failure comes in the result. The lane must be idle. */
void sk_lane_start(sk_lane *lane, sk_network *network, const sk_slice *slice);
void sk_lane_start_batch(sk_lane *lane, sk_batch *batch, uint64_t budget_ns);

/* On a device that shares slices, many networks of one graph and model can run in one launch, with the bits
 * that each would have alone. sk_lane_add gives NULL if this slice cannot join those added so far: one with
 * spikes or probes never can. Otherwise it gives the place of its result, which is there once the lane's is.
 * Their budget is the one that they are started with. Those for which it leaves no time run no steps, but
 * have their counts cleared and their reward applied. */
bool sk_device_shares_slices(const sk_device *device);
const sk_result *sk_lane_add(sk_lane *lane, sk_network *network, const sk_slice *slice);
void sk_lane_start_added(sk_lane *lane, uint64_t budget_ns);

/* Does now, while small inputs are still in the processor's cache, what its next slice would do to them. */
void sk_network_refresh_inputs(sk_network *network);

/* A described network needs a further kernel before it can be added. The second blocks. If it fails, the
 * network goes on running alone. */
bool sk_network_is_ready_to_share(const sk_network *network);
void sk_network_prepare_to_share(sk_network *network);

/* For an idle lane whose caller has nothing else to do. If its slices have been coming quickly and alike, it
 * readies the next, which then starts sooner. Nothing else changes. */
void sk_lane_stand_by(sk_lane *lane);

/* Whether the running slice must be polled for, because no `wake` will come. */
bool sk_lane_spins(const sk_lane *lane);

/* NULL while the slice runs; then its result, once, and the lane is idle. A batch's has only an error and a
 * time. */
const sk_result *sk_lane_poll(sk_lane *lane);

/* Asks the running slice to stop at its next boundary. */
void sk_lane_interrupt(sk_lane *lane);

/* Runs a slice on the calling thread. Blocks. */
const sk_result *sk_lane_run(sk_lane *lane, sk_network *network, const sk_slice *slice);

/* For test builds. Makes the lane's next slice of a network fail as a faulty kernel would: on a GPU, by a
 * real trap. */
void sk_lane_trap_next(sk_lane *lane);

SK_END_C

#endif
