/* The simulation engine. It knows nothing of sockets or protobuf.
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

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SK_MAX_NEURONS (1U << 24)
#define SK_MAX_EDGES (1U << 30)
#define SK_MAX_PARAMS 16
#define SK_MAX_INPUTS 256
#define SK_MAX_INPUT_ENTRIES (1U << 24) /* neurons and events, over all of a network's inputs */
#define SK_MAX_INPUT_VALUES (1U << 24)
#define SK_MAX_KICKS (1U << 20)
#define SK_MAX_MAGNITUDE 1e12 /* of parameters, input values, gains and weights; so no state can overflow */
#define SK_MAX_STEP (UINT64_C(1) << 62)
#define SK_MAX_PROBES 4096
#define SK_MAX_GROUP_ENTRIES (1U << 21) /* groups plus their members, in one count query */
#define SK_MAX_READOUTS 16
#define SK_MAX_READOUT_NEURONS (1U << 18)
#define SK_MAX_READOUT_OUTPUTS (1U << 14)

/* ---- Errors and accounts ---- */

typedef enum {
    SK_OK,
    SK_INVALID,
    SK_LIMIT,
    SK_NO_MEMORY,
    SK_QUOTA,
    SK_NO_DEVICE,
    SK_DEVICE_FAILED, /* nothing on that device can be trusted again; the process must restart */
} sk_status;

typedef struct {
    sk_status status;
    char message[256];
} sk_error;

/* Device memory is charged to an account and all its parents before it is allocated. The account must
 * outlive what is charged to it. NULL stands for no account. */
typedef struct sk_account {
    const char *name; /* for the refusal: "<name> needs ..., uses ... and is limited to ..." */
    uint64_t limit;   /* 0 for none */
    uint64_t used;    /* read it with sk_account_used */
    struct sk_account *parent;
} sk_account;

uint64_t sk_account_used(const sk_account *account);
void sk_account_set_limit(sk_account *account, uint64_t limit);
sk_status sk_account_charge(sk_account *account, uint64_t bytes, sk_error *error);
void sk_account_refund(sk_account *account, uint64_t bytes);

typedef enum { SK_U8, SK_U32, SK_F16, SK_BF16, SK_F32, SK_F64 } sk_type;

size_t sk_type_size(sk_type type);

/* ---- Devices ---- */

typedef enum { SK_CPU, SK_CUDA } sk_backend_kind;
typedef struct sk_device sk_device;

typedef struct {
    sk_backend_kind backend;
    char name[256];
    uint64_t memory_bytes;
    uint32_t max_lanes; /* 1 on a GPU, whose kernels take the whole card; the cores on a CPU */
} sk_device_info;

/* Blocks. SK_NO_DEVICE says why there is none: built without CUDA, no driver, no card, or too old a card. */
sk_status sk_device_open(sk_backend_kind backend, int ordinal, sk_device **device, sk_error *error);
const sk_device_info *sk_device_describe(const sk_device *device);
void sk_device_close(sk_device *device);

/* ---- Wiring and graphs ---- */

/* Compressed sparse rows by source, in host memory. */
typedef struct {
    uint32_t neurons;
    uint32_t edges;
    uint32_t *indptr;
    uint32_t *targets;
    int16_t *weights;
} sk_wiring;

/* All of these block. Those that make a wiring allocate its arrays with malloc. */
sk_status sk_wiring_check(const sk_wiring *wiring, sk_error *error);
sk_status sk_wiring_generate(uint64_t neurons, uint64_t edges, uint64_t seed, sk_wiring *wiring,
                             sk_error *error);
void sk_wiring_free(sk_wiring *wiring);

typedef struct {
    const uint32_t *sources, *targets;
    size_t source_count, target_count;
} sk_pathway;

typedef struct {
    const uint32_t *edges; /* NULL to choose by pathway */
    size_t edge_count;
    sk_pathway pathway;
    double scale;
} sk_edge_edit;

sk_status sk_wiring_derive(const sk_wiring *parent, const sk_edge_edit *edits, size_t edit_count,
                           sk_wiring *wiring, sk_error *error);

/* The `limit` excitatory edges of greatest weight, ascending by index, in an array from malloc. */
sk_status sk_wiring_strongest(const sk_wiring *wiring, const sk_pathway *pathway, uint64_t limit,
                              uint32_t **edges, size_t *count, sk_error *error);

typedef struct sk_graph sk_graph;

/* Blocks. The wiring has passed sk_wiring_check, and its arrays outlive the graph. What a model derives
 * from the graph is added, and charged to this account, when that model first uses it. */
sk_status sk_graph_create(sk_device *device, const sk_wiring *wiring, sk_account *account, sk_graph **graph,
                          sk_error *error);
void sk_graph_destroy(sk_graph *graph);

/* ---- Models ---- */

typedef struct {
    const char *name;
    double fallback, min, max;
} sk_param_info;

typedef struct sk_model sk_model;

/* A model with a value for each of its parameters, in the order of sk_model_params. */
typedef struct {
    const sk_model *model;
    double values[SK_MAX_PARAMS];
} sk_params;

const sk_model *sk_model_at(size_t index); /* NULL past the last */
const sk_model *sk_model_find(const char *name);
const char *sk_model_name(const sk_model *model);
const sk_param_info *sk_model_params(const sk_model *model, size_t *count);
sk_params sk_params_default(const sk_model *model);
sk_status sk_params_check(const sk_params *params, sk_error *error);
double sk_params_dt_ms(const sk_params *params);

/* ---- Inputs ---- */

typedef enum { SK_DRIVE, SK_NOISE, SK_POISSON, SK_EVENTS, SK_SILENCE, SK_REFRACTORY } sk_input_kind;

/* `values` holds one value for all neurons, one each or, for a drive, whole frames of one each: amounts,
 * the size of a kick, Hz or ms. A pulse is a drive with one value and a period. Before its origin, a drive
 * shows its first frame and a pulse is off. */
typedef struct {
    sk_input_kind kind;
    bool muted; /* it keeps its place but has no effect */
    const uint32_t *neurons;
    size_t neuron_count;
    const double *values;
    size_t value_count;
    uint64_t origin;           /* drive */
    uint32_t frame_steps;      /* drive; 0 means 1 */
    uint32_t period, on_steps; /* drive; always on if the period is 0 */
    uint32_t kicks;            /* noise */
    bool waives_refractory;    /* Poisson */
    const uint64_t *steps;     /* events: one for each entry of `neurons` */
} sk_input;

sk_status sk_input_check(const sk_params *params, uint32_t neurons, const sk_input *input, sk_error *error);

/* ---- Networks ---- */

typedef struct sk_network sk_network;

typedef struct {
    sk_params params;
    uint64_t seed;
    uint64_t first_step;
    const float *baseline; /* one per neuron, for a model that has them; NULL draws them from the seed */
} sk_network_spec;

/* Everything down to sk_network_write blocks, except the getters and sk_network_update_inputs. */
sk_status sk_network_create(sk_graph *graph, const sk_network_spec *spec, sk_account *account,
                            sk_network **network, sk_error *error);
void sk_network_destroy(sk_network *network);

/* Back to the spec's first step and state, with this seed. Inputs stay; traces and rates are cleared. */
sk_status sk_network_reset(sk_network *network, uint64_t seed, bool keep_gains, sk_error *error);

uint64_t sk_network_step(const sk_network *network);

/* Moves the clock and the seed and leaves the state. With sk_network_write, it restores or forks. */
void sk_network_seek(sk_network *network, uint64_t step, uint64_t seed);

/* Replaces all the inputs, given in their order of creation. Its time grows with their entries: under a
 * few thousand, it is quick enough for an event loop. */
sk_status sk_network_set_inputs(sk_network *network, const sk_input *inputs, size_t count, sk_error *error);

/* The same list again, where only `values` (but not value_count) and `muted` differ, and no events do.
 * Allocates nothing. The values have passed sk_input_check. */
void sk_network_update_inputs(sk_network *network, const sk_input *inputs, size_t count);

/* Sets these distinct edges' gains and leaves the others'. A reset returns to the values set here. */
sk_status sk_network_set_gains(sk_network *network, const uint32_t *edges, const float *gains, size_t count,
                               sk_error *error);

/* The edges with gains, ascending: the order of the arrays "gains" and "first_gains". */
const uint32_t *sk_network_gain_edges(const sk_network *network, size_t *count);

/* Reward-modulated STDP. Its values are in the order of sk_learning_params. */
typedef struct {
    double values[SK_MAX_PARAMS];
} sk_learning_rule;

const sk_param_info *sk_learning_params(size_t *count);

/* Learns on these distinct edges, which get gain 1 if they have none; on none if `count` is 0. Clears traces.
 */
sk_status sk_network_set_learning(sk_network *network, const sk_learning_rule *rule, const uint32_t *edges,
                                  size_t count, sk_error *error);

/* Ascending: the order of the arrays "traces", "source_ages" and "target_ages". */
const uint32_t *sk_network_learning_edges(const sk_network *network, size_t *count);

typedef struct {
    sk_type type;     /* SK_F32, SK_F16 or SK_BF16 */
    uint32_t outputs; /* 0 for the rates alone */
    const void *weights;
    const float *bias; /* may be NULL */
    bool packed;
} sk_matrix_spec;

typedef struct {
    const uint32_t *neurons;
    uint32_t neuron_count;
    double tau_ms;
    sk_matrix_spec matrix;
} sk_readout_spec;

/* Fills a slot under SK_MAX_READOUTS, or empties it if `spec` is NULL. With the same neurons and tau as
 * before, the rates stay. They are the array "rates.<slot>". */
sk_status sk_network_set_readout(sk_network *network, uint32_t slot, const sk_readout_spec *spec,
                                 sk_error *error);
uint64_t sk_network_matrix_bytes(const sk_network *network, uint32_t slot);

/* The arrays that, with the step, the seed and what was set above, decide the future. */
typedef struct {
    char name[24];
    sk_type type;
    size_t count;
    bool per_neuron;
} sk_array_info;

bool sk_network_array(const sk_network *network, size_t index, sk_array_info *info); /* false past the last */
sk_status sk_network_read(sk_network *network, const char *name, void *values, sk_error *error);
sk_status sk_network_check_array(const sk_network *network, const char *name, const void *values,
                                 size_t count, sk_error *error);
sk_status sk_network_write(sk_network *network, const char *name, const void *values, size_t count,
                           sk_error *error);

/* ---- Slices ---- */

/* Sums of spike counts: group k is members[offsets[k] .. offsets[k + 1]). The caller checks the members. */
typedef struct {
    const uint32_t *offsets, *members;
    uint32_t count;
} sk_groups;

/* The neurons that fired, and how often. `width` is the least of 1, 2, 4 or 8 bytes that fits them all. */
typedef struct {
    size_t count;
    uint64_t *fired; /* a bit for each neuron, in `words` words that end with the last that fired */
    void *counts;    /* one for each bit that is set */
    uint32_t words, width;
} sk_active;

/* Writes the `count` neurons, ascending, and their counts. */
void sk_active_list(const sk_active *active, uint32_t *neurons, uint64_t *counts);

/* Writes the counts of these neurons, which may be any. */
sk_status sk_active_look_up(const sk_active *active, const uint32_t *neurons, size_t count, uint64_t *counts,
                            sk_error *error);

/* What to report if the slice runs all its steps. A slice of no steps reports at once. */
typedef struct {
    bool active_counts;
    sk_groups groups;
    uint32_t readouts, rates; /* a bit for each slot */
} sk_report_spec;

/* What it points to must last until the slice has finished. */
typedef struct {
    uint64_t steps;        /* at most; it runs at least one, unless this is 0 */
    uint64_t budget_ns;    /* it stops at the first boundary after this long; 0 for no limit */
    const double *rewards; /* applied in order before the first step; finite */
    size_t reward_count;
    bool clear_counts; /* before the first step */
    bool count;        /* add this slice's spikes to the counts */
    bool spikes;
    const uint32_t *probes; /* neurons to sample: ascending, distinct, checked by the caller */
    uint32_t probe_count;
    uint32_t probe_every; /* after each step t with t % probe_every == 0 */
    bool stamps;          /* record the timeline */
    sk_report_spec report;
} sk_slice;

typedef struct {
    const char *phase; /* a string constant */
    uint32_t block, sm;
    uint64_t step;
    uint64_t begin_ns, end_ns; /* CLOCK_MONOTONIC */
} sk_stamp;

/* It belongs to the lane, and lasts until the lane's next start but one, so the next slice can run while
 * this one's outputs are copied. */
typedef struct {
    sk_error error;
    uint64_t first_step, steps;
    uint64_t spike_count; /* always filled in */
    uint64_t elapsed_ns;
    const uint32_t *per_step, *neurons; /* if spikes were asked for; ascending within a step */
    const double *samples;              /* sample_count x probe_count */
    size_t sample_count;
    const sk_stamp *stamps;
    size_t stamp_count;
    bool reported;
    sk_active active;
    const uint64_t *group_counts;
    struct {
        const float *outputs, *rates;
        uint32_t output_count, rate_count;
    } readouts[SK_MAX_READOUTS];
} sk_result;

/* ---- Batches ---- */

/* Runs trials on one lane at a time. To use several lanes or devices, deal the trials among several. */
typedef struct sk_batch sk_batch;

/* What it points to must outlive the batch. */
typedef struct {
    sk_params params;
    uint64_t steps;
    uint64_t expected_trials; /* sizes its memory, which is bounded whatever this is */
    const float *baseline;
    const uint32_t *gain_edges;
    const float *gains;
    size_t gain_count;
    bool active_counts;
    sk_groups groups;
    bool spikes;
    uint64_t max_spikes; /* a trial with more, if spikes are wanted, fails its slice with SK_LIMIT */
    const sk_readout_spec *readout;
} sk_batch_spec;

typedef struct {
    uint64_t tag; /* the caller's */
    uint64_t seed;
    const sk_input *inputs; /* checked by the caller; they last until the trial's result is taken */
    size_t input_count;
} sk_trial;

typedef struct {
    sk_trial trial;
    uint64_t spike_count;
    sk_active active;
    uint64_t *group_counts;
    uint32_t *per_step, *neurons;
    float *rates, *outputs;
} sk_trial_result;

/* The seed of a batch's trial: `seed` itself for trial 0. */
uint64_t sk_trial_seed(uint64_t seed, uint64_t trial);

/* Blocks. */
sk_status sk_batch_create(sk_graph *graph, const sk_batch_spec *spec, sk_account *account, sk_batch **batch,
                          sk_error *error);
void sk_batch_destroy(sk_batch *batch);      /* Blocks. */
size_t sk_batch_room(const sk_batch *batch); /* how many more trials it takes now */
size_t sk_batch_unfinished(const sk_batch *batch);
void sk_batch_add(sk_batch *batch, const sk_trial *trial);
sk_trial_result *sk_batch_take(sk_batch *batch); /* NULL if none has finished */
void sk_trial_result_free(sk_trial_result *result);

/* ---- Lanes ---- */

typedef struct sk_lane sk_lane;

/* Blocks. `wake` is called from the lane's own thread when a slice that needs no spinning has finished. */
sk_status sk_lane_create(sk_device *device, void (*wake)(void *context), void *context, sk_lane **lane,
                         sk_error *error);
void sk_lane_destroy(sk_lane *lane); /* waits for its slice */

/* These return at once, and any failure comes in the result. The lane must be idle. */
void sk_lane_start(sk_lane *lane, sk_network *network, const sk_slice *slice);
void sk_lane_start_batch(sk_lane *lane, sk_batch *batch, uint64_t budget_ns);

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

#ifdef __cplusplus
}
#endif

#endif
