/* libspiked: the C client of spiked. docs/c.md is the guide, and libspiked(3) the summary.
 *
 * Calls      Each returns SPIKED_OK or a status, and spiked_error() then names the cause. A request that the
 *            server refused has changed nothing. After a lost connection a call reconnects and asks again,
 *            and the server runs it once.
 * Arguments  Zero a struct, or use designated initialisers: 0 and NULL always mean "the default" or "none".
 *            A field that would have no effect is refused. `reserved` is room for later versions and stays
 *            zero. Nothing passed in is kept after the call.
 * Results    They belong to the client and last until its next call returns, so one call's result can be the
 *            next one's argument. Pass NULL for a result that you do not want.
 * Threads    One thread at a time uses a client. Open as many clients as you like.
 */
#ifndef SPIKED_H
#define SPIKED_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Errors */

typedef enum {
    SPIKED_OK = 0,
    SPIKED_INVALID = 1,
    SPIKED_NOT_FOUND = 2, /* also for things that the caller may not see */
    SPIKED_EXISTS = 3,
    SPIKED_CONFLICT = 4,    /* not now: in use, clocked, or at another step than expected */
    SPIKED_STALE_EPOCH = 5, /* the network was reset or restored */
    SPIKED_LIMIT = 6,
    SPIKED_NO_MEMORY = 7,
    SPIKED_QUOTA = 8,
    SPIKED_UNAUTHENTICATED = 9,
    SPIKED_DENIED = 10,
    SPIKED_UNSUPPORTED = 11,
    SPIKED_LATE = 12, /* an input's step has passed */
    SPIKED_STORAGE = 13,
    SPIKED_UNAVAILABLE = 14, /* the server is stopping or its device has failed */
    SPIKED_INTERNAL = 15,

    SPIKED_UNREACHABLE = 100,  /* the request was not sent */
    SPIKED_DISCONNECTED = 101, /* it was sent, and may or may not have taken effect */
    SPIKED_GAVE_UP = 102,      /* likewise, after timeout_ms or when `waiting` said so */
    SPIKED_PROTOCOL = 103,     /* the peer's reply made no sense */
    SPIKED_INCOMPLETE = 104    /* a Step or a job ended early; the result holds the part that ran */
} spiked_status;

/* The cause of this thread's latest failure. */
const char *spiked_error(void);
/* A short constant name, such as "not_found". */
const char *spiked_status_name(spiked_status status);
const char *spiked_version(void);

/* Values */

typedef enum {
    SPIKED_U8 = 1,
    SPIKED_I16 = 2,
    SPIKED_U32 = 3,
    SPIKED_U64 = 4,
    SPIKED_F16 = 5,
    SPIKED_BF16 = 6,
    SPIKED_F32 = 7,
    SPIKED_F64 = 8,
    SPIKED_I32 = 9,
    SPIKED_I64 = 10
} spiked_type;

typedef struct {
    spiked_type type;
    const void *data;
    size_t count; /* of elements */
} spiked_array;

spiked_array spiked_u8(const uint8_t *data, size_t count);
spiked_array spiked_u32(const uint32_t *data, size_t count);
spiked_array spiked_u64(const uint64_t *data, size_t count);
spiked_array spiked_i32(const int32_t *data, size_t count);
spiked_array spiked_i64(const int64_t *data, size_t count);
spiked_array spiked_f32(const float *data, size_t count);
spiked_array spiked_f64(const double *data, size_t count);

typedef enum {
    SPIKED_NO_NEURONS,
    SPIKED_BY_INDEX,
    SPIKED_BY_ID,
    SPIKED_BY_GROUP,
    SPIKED_ALL_NEURONS
} spiked_selector;

/* A list of neurons, made by one of the four functions below. Order and repeats are kept. */
typedef struct {
    spiked_selector by;
    const void *data;
    size_t count;
} spiked_neurons;

spiked_neurons spiked_indices(const uint32_t *indices, size_t count);
spiked_neurons spiked_ids(const uint64_t *ids, size_t count);
spiked_neurons spiked_group(const char *name);
spiked_neurons spiked_all(void);

/* Names a graph, network or job by id or, when that is 0, by name. The `ref` of a result holds no pointers,
 * so a copy of it stays good. */
typedef struct {
    uint64_t id;
    const char *name;
    const char *owner; /* of the name; NULL for the caller */
    uint64_t epoch;    /* networks: unless 0, calls fail once a reset or restore has changed it */
} spiked_ref;

spiked_ref spiked_named(const char *name);

typedef struct {
    const char *name; /* a field of the model's or the rule's message in the protocol, such as "threshold" */
    double value;
} spiked_parameter;

typedef struct {
    const char *name; /* "tick" (the default) or "exp_lif"; in a result, also "description" */
    const spiked_parameter *parameters; /* those left out take their defaults */
    size_t parameter_count;
} spiked_model;

typedef enum { SPIKED_ACCESS_NONE, SPIKED_ACCESS_READ, SPIKED_ACCESS_CONTROL } spiked_access;

typedef struct {
    const char *user; /* "*" for every user */
    spiked_access access;
} spiked_grant;

/* Connections */

typedef struct spiked_client spiked_client;

typedef struct {
    const char *address; /* ipc://, tcp:// or tls+tcp://; else $SPIKED_ADDRESS; else the local server */
    const char *token;   /* else $SPIKED_TOKEN; not needed on ipc */
    const char *ca_file; /* who may sign a TLS server's certificate; else $SPIKED_CA_FILE */
    int32_t retry_ms;    /* how long to try to reconnect: 10 s if 0, never if negative */
    uint32_t timeout_ms; /* how long to wait for a reply: for ever if 0 */
    uint32_t spin_us;    /* poll for a reply this long before sleeping: quicker, but it keeps a core busy */
    bool through_nng;    /* has no effect */
    /* Called about ten times a second while a call waits. It may use other clients. False gives up. */
    bool (*waiting)(void *context);
    void *context;
    uint64_t reserved[8];
} spiked_options;

/* `options` may be NULL. It fails at once if nothing listens. */
spiked_status spiked_connect(const spiked_options *options, spiked_client **client);
void spiked_close(spiked_client *client);
const char *spiked_address(const spiked_client *client);

/* Any RPC: an encoded spiked.v1.Request in, an encoded Response out, which may hold an error. The library
 * adds the client id, the sequence and the token. */
spiked_status spiked_call(spiked_client *client, spiked_array request, spiked_array *response);
/* A round trip that does nothing else. */
spiked_status spiked_echo(spiked_client *client, const void *data, size_t bytes);

/* The server */

typedef struct {
    const char *name;
    uint64_t memory_bytes, used_bytes;
    uint64_t reserved[4];
} spiked_device;

typedef struct {
    const char *version, *backend, *backend_reason;
    const spiked_device *devices;
    size_t device_count;
    const char *const *models;
    size_t model_count;
    const spiked_parameter *limits; /* such as "request_bytes" and "neurons" */
    size_t limit_count;
    const char *user;
    bool administrator, persistent;
    uint64_t instance;            /* changes with every start */
    const char *const *set_aside; /* for an administrator: each stored file that could not be used, and why */
    size_t set_aside_count;
    bool gpu_unusable; /* there is a GPU, and backend_reason says why it cannot be used */
    uint64_t reserved[5];
} spiked_server_info;

spiked_status spiked_describe_server(spiked_client *client, spiked_server_info *info);

typedef struct {
    const char *resource;
    uint64_t used, limit; /* a limit of 0 is none */
} spiked_quota;

typedef struct {
    const char *user;
    const spiked_quota *quotas;
    size_t quota_count;
    uint64_t device_time_ns, requests;
    uint64_t now_ns; /* when this was true, on the server's monotonic clock */
    uint64_t reserved[4];
} spiked_usage;

/* The caller's; everyone's for an administrator. */
spiked_status spiked_list_usage(spiked_client *client, const spiked_usage **users, size_t *count);

typedef enum { SPIKED_GRAPH = 1, SPIKED_NETWORK, SPIKED_JOB, SPIKED_STREAM } spiked_kind;

/* SPIKED_ACCESS_NONE takes a grant back. A stream goes by its id. */
spiked_status spiked_share(spiked_client *client, spiked_kind kind, spiked_ref what, const char *user,
                           spiked_access access);

typedef struct {
    const char *id, *user, *label;
    const char *secret; /* only when issued */
    uint64_t unix_time_ms;
    uint64_t reserved[4];
} spiked_token;

/* `user` is NULL for the caller. */
spiked_status spiked_issue_token(spiked_client *client, const char *user, const char *label,
                                 spiked_token *token);
spiked_status spiked_list_tokens(spiked_client *client, const spiked_token **tokens, size_t *count);
spiked_status spiked_revoke_token(spiked_client *client, const char *id);

#define SPIKED_DAEMON_BLOCK UINT32_MAX

typedef struct {
    const char *name;
    uint32_t block, sm; /* SPIKED_DAEMON_BLOCK marks the daemon's own spans */
    uint64_t step, begin_ns, end_ns;
    uint64_t reserved[1];
} spiked_span;

/* Records where a network's time goes, and returns when the time is up or the server's buffer is full. */
spiked_status spiked_trace_timeline(spiked_client *client, spiked_ref network, uint32_t duration_ms,
                                    const spiked_span **spans, size_t *count);

/* Graphs */

typedef struct {
    const char *key, *value;
} spiked_metadata;

typedef struct {
    const char *name;
    spiked_neurons neurons; /* in a result, only the count is filled in */
} spiked_named_group;

/* One text for each neuron, as codes into the distinct texts. */
typedef struct {
    const char *column;
    const char *const *values;
    size_t value_count;
    const uint32_t *codes;
    size_t code_count;
} spiked_annotation;

/* Compressed sparse rows, by source. */
typedef struct {
    const char *name;
    spiked_array indptr;  /* U32 or U64, neurons + 1 */
    spiked_array targets; /* U32 */
    spiked_array weights; /* I16 */
    spiked_array ids;     /* U64, distinct; the indices if left out */
    const spiked_named_group *groups;
    size_t group_count;
    const spiked_annotation *annotations;
    size_t annotation_count;
    const spiked_metadata *metadata;
    size_t metadata_count;
    /* Called after each chunk. False abandons the upload, with SPIKED_GAVE_UP. */
    bool (*progress)(void *context, uint64_t sent_bytes, uint64_t total_bytes);
    void *context;
    uint64_t reserved[8];
} spiked_graph;

/* A user who has networks or running jobs on a graph. */
typedef struct {
    const char *user;
    uint64_t networks, jobs;
} spiked_holder;

typedef struct {
    spiked_ref ref;
    const char *name, *owner;
    uint64_t neurons, edges, synapses;
    const char *digest;
    uint64_t device_bytes;
    uint32_t networks;
    const spiked_named_group *groups;
    size_t group_count;
    const char *const *annotations;
    size_t annotation_count;
    const spiked_metadata *metadata;
    size_t metadata_count;
    const spiked_grant *grants;
    size_t grant_count;
    const spiked_holder *holders; /* only for its owner, and only from spiked_describe_graph */
    size_t holder_count;
    uint64_t reserved[6];
} spiked_graph_info;

/* Scales the given edges, or else those from `sources` to `targets`. A scale of 0 cuts them. */
typedef struct {
    spiked_array edges; /* U32 or U64 positions in the parent's targets */
    spiked_neurons sources, targets;
    double scale;
    uint64_t reserved[4];
} spiked_edge_edit;

typedef enum { SPIKED_INDPTR = 1, SPIKED_TARGETS, SPIKED_WEIGHTS, SPIKED_IDS } spiked_graph_part;

spiked_status spiked_upload_graph(spiked_client *client, const spiked_graph *graph, spiked_graph_info *info);
/* A graph without edges for a description whose populations are sizes. Each population is a group. */
spiked_status spiked_upload_populations(spiked_client *client, const char *name, spiked_array description,
                                        spiked_graph_info *info);
spiked_status spiked_generate_graph(spiked_client *client, const char *name, uint64_t neurons, uint64_t edges,
                                    uint64_t seed, spiked_graph_info *info);
spiked_status spiked_derive_graph(spiked_client *client, spiked_ref parent, const char *name,
                                  const spiked_edge_edit *edits, size_t edit_count, spiked_graph_info *info);
spiked_status spiked_list_graphs(spiked_client *client, const spiked_graph_info **graphs, size_t *count);
spiked_status spiked_describe_graph(spiked_client *client, spiked_ref graph, spiked_graph_info *info);
/* The whole array, however many replies that takes. */
spiked_status spiked_read_graph(spiked_client *client, spiked_ref graph, spiked_graph_part part,
                                spiked_array *values);
spiked_status spiked_read_group(spiked_client *client, spiked_ref graph, const char *name,
                                spiked_neurons *indices);
spiked_status spiked_read_annotation(spiked_client *client, spiked_ref graph, const char *column,
                                     spiked_annotation *annotation);
/* Unshares the graph, ends the user's jobs on it, and sets their networks on it aside. */
spiked_status spiked_take_back_graph(spiked_client *client, spiked_ref graph, const char *user);
spiked_status spiked_delete_graph(spiked_client *client, spiked_ref graph);

/* Inputs */

typedef struct {
    uint32_t width, height;
    uint32_t channels;   /* 1 (grey), 3 (RGB) or 4 (RGBA) */
    spiked_array pixels; /* top row first: U8 (255 is white) or F32 (1 is white, and more is refused) */
} spiked_image;

typedef enum {
    SPIKED_DRIVE = 1, /* values: added on every step (tick), or a steady depolarisation in mV (exp_lif) */
    SPIKED_PULSE,     /* value: added while (step - origin) % period < on_steps; always if the period is 0 */
    SPIKED_VISION,    /* value: the gain on the luminance of each neuron's nearest pixel */
    SPIKED_NOISE,     /* value: the size of each of `kicks` kicks a step; takes no neurons */
    SPIKED_POISSON,   /* values: rates in Hz */
    SPIKED_EVENTS,    /* values: what event k adds to the k-th neuron at steps[k] */
    SPIKED_SILENCE,   /* the neurons' spikes reach no one */
    SPIKED_REFRACTORY /* values: refractory periods in ms */
} spiked_input_kind;

typedef struct {
    const char *name;
    spiked_input_kind kind;
    spiked_neurons neurons;
    spiked_array values;  /* F32 or F64, one for each neuron; a drive may have several such frames */
    double value;         /* for all the neurons, instead of `values` */
    uint64_t origin;      /* drive and pulse: the step that their cycle starts at; if 0, see fixed_origin */
    uint32_t frame_steps; /* drive: how long each frame lasts */
    uint32_t period, on_steps; /* pulse */
    uint32_t kicks;            /* noise */
    bool keep_refractory; /* Poisson: states the default, that the neurons keep their refractory period */
    spiked_array steps;   /* events: U64 */
    spiked_array x, y, left_eye; /* vision: F32 from 0 to 1, and U8 (nonzero mirrors x) or none */
    const spiked_image *image;   /* vision: black if NULL */
    bool fixed_origin;     /* an origin of 0 means step 0, instead of the step that the input lands on */
    bool waive_refractory; /* Poisson: the neurons have no refractory period, as in Shiu et al. 2024 */
    uint64_t reserved[7];
} spiked_input;

/* One of `define`, `update` and `remove`; with none of them, a reward. */
typedef struct {
    const spiked_input *define;
    const char *update; /* the input that takes `values` or `image`: the cheap change, for closed loops */
    spiked_array values;
    const spiked_image *image;
    const char *remove;
    double reward;
    bool scheduled; /* for `at_step`, instead of the next step to run */
    uint64_t at_step;
    uint64_t expires_after; /* steps; 0 for never */
    uint64_t reserved[4];
} spiked_change;

typedef struct {
    uint64_t epoch;
    const uint64_t *steps; /* where each change landed */
    size_t count;
    uint32_t late;
    uint64_t reserved[4];
} spiked_landing;

typedef enum { SPIKED_REFUSE_LATE, SPIKED_APPLY_LATE } spiked_lateness;

/* All the changes are accepted, or none. It does not wait for a running Step. */
spiked_status spiked_change_inputs(spiked_client *client, spiked_ref network, const spiked_change *changes,
                                   size_t count, spiked_lateness lateness, spiked_landing *landing);

/* Networks */

typedef struct {
    spiked_array edges;  /* U32 or U64 positions in the graph's targets */
    spiked_array values; /* F32 */
} spiked_gains;

typedef struct {
    const char *name;
    spiked_ref graph;
    spiked_model model;
    uint64_t seed;
    spiked_array baseline; /* tick: F32 per neuron, instead of those drawn from the seed */
    spiked_gains gains;
    const spiked_input *inputs;
    size_t input_count;
    uint64_t first_step;
    spiked_array description; /* in place of `model`: the bytes of a file from Python's Description.save */
    uint64_t reserved[5];
} spiked_network;

typedef struct {
    const char *name, *kind;
    uint64_t neurons;
    bool expired;
    uint64_t reserved[2];
} spiked_input_info;

typedef struct {
    uint64_t edge_count;
    const spiked_parameter *rule;
    size_t rule_count;
    bool frozen;
    spiked_array edges; /* U32, in the order of the state array "traces"; only from spiked_set_learning */
    uint64_t reserved[4];
} spiked_learning_info;

typedef struct {
    const char *name;
    uint64_t neurons, outputs;
    double tau_ms;
    spiked_type type;
    bool packed;
    uint64_t matrix_bytes;
    uint64_t reserved[4];
} spiked_readout_info;

typedef enum {
    SPIKED_CLOCK_OFF,
    SPIKED_CLOCK_RUNNING,
    SPIKED_CLOCK_PAUSED,
    SPIKED_CLOCK_SILENT /* paused because the controller fell silent */
} spiked_clock_state;

typedef struct {
    spiked_clock_state state;
    uint32_t period_steps;
    uint64_t period_ns, periods, missed_deadlines, late_inputs;
    uint64_t reserved[4];
} spiked_clock_info;

typedef struct {
    spiked_ref ref; /* with the epoch */
    const char *name, *owner;
    spiked_ref graph;
    uint64_t neurons;
    spiked_model model;
    uint64_t seed;
    double dt_ms;
    uint64_t step;        /* the next to run */
    uint64_t target_step; /* where the running Step ends */
    uint64_t spikes;      /* in this epoch */
    const spiked_input_info *inputs;
    size_t input_count;
    uint64_t pending_changes, gain_edges;
    spiked_learning_info learning;
    const spiked_readout_info *readouts;
    size_t readout_count;
    spiked_clock_info clock;
    bool recording, parked;
    bool saved, restored; /* whether the next two mean anything */
    uint64_t saved_step, restored_step;
    uint32_t device;
    uint64_t device_bytes, device_time_ns;
    const spiked_grant *grants;
    size_t grant_count;
    bool replaying; /* its journal, since a restart; calls that name it wait until it is where it was */
    uint64_t reserved[15];
} spiked_network_info;

typedef struct {
    bool reseed;
    uint64_t seed;
    bool keep_gains, clear_inputs;
    uint64_t reserved[4];
} spiked_reset;

spiked_status spiked_create_network(spiked_client *client, const spiked_network *network,
                                    spiked_network_info *info);
spiked_status spiked_list_networks(spiked_client *client, const spiked_network_info **networks,
                                   size_t *count);
spiked_status spiked_describe_network(spiked_client *client, spiked_ref network, spiked_network_info *info);
/* Begins a new epoch, so go on with info->ref. `options` may be NULL. */
spiked_status spiked_reset_network(spiked_client *client, spiked_ref network, const spiked_reset *options,
                                   spiked_network_info *info);
/* Copies everything that decides the future. A `seed` gives the copy other random numbers from here on. */
spiked_status spiked_fork_network(spiked_client *client, spiked_ref network, const char *name,
                                  const uint64_t *seed, spiked_network_info *info);
spiked_status spiked_delete_network(spiked_client *client, spiked_ref network);

typedef struct {
    const char *name; /* such as "membrane" (tick), "u" and "g" (exp_lif), or "OWNER.FIELD" (a description) */
    spiked_array values;
} spiked_state_array;

typedef struct {
    uint64_t epoch, step;
    const spiked_state_array *arrays;
    size_t count;
    uint64_t reserved[4];
} spiked_state;

/* No names means every array, and NULL `neurons` every neuron. */
spiked_status spiked_read_state(spiked_client *client, spiked_ref network, const char *const *names,
                                size_t name_count, const spiked_neurons *neurons, spiked_state *state);
spiked_status spiked_write_state(spiked_client *client, spiked_ref network, const spiked_state_array *arrays,
                                 size_t count, const spiked_neurons *neurons);

/* Gains, learning and readouts */

spiked_status spiked_read_gains(spiked_client *client, spiked_ref network, spiked_gains *gains);
/* Sets these edges' gains and leaves the others'. */
spiked_status spiked_write_gains(spiked_client *client, spiked_ref network, const spiked_gains *gains);

/* The given edges, or else the strongest excitatory ones from `sources` to `targets`. With neither, none. */
typedef struct {
    spiked_array edges;
    spiked_neurons sources, targets;
    uint64_t strongest;           /* how many */
    const spiked_parameter *rule; /* such as "rate"; those left out take their defaults */
    size_t rule_count;
    bool frozen;
    uint64_t reserved[8];
} spiked_learning;

spiked_status spiked_set_learning(spiked_client *client, spiked_ref network, const spiked_learning *learning,
                                  spiked_learning_info *info);
/* While frozen, traces go on but rewards move no gain. */
spiked_status spiked_freeze_learning(spiked_client *client, spiked_ref network, bool frozen);

/* Smoothed rates of chosen neurons, in Hz, times a matrix, plus a bias. */
typedef struct {
    const char *name;
    spiked_neurons neurons; /* none replaces an existing readout's matrix and keeps its rates */
    double tau_ms;          /* 100 if 0 */
    spiked_array weights;   /* F32, F16 or BF16, outputs x neurons; none for the rates alone */
    spiked_array bias;      /* F32 */
    bool packed;            /* hold BF16 weights with Huffman-coded exponents */
    uint64_t reserved[4];
} spiked_readout;

spiked_status spiked_set_readout(spiked_client *client, spiked_ref network, const spiked_readout *readout);
spiked_status spiked_remove_readout(spiked_client *client, spiked_ref network, const char *name);

/* Stepping */

typedef struct {
    bool active;                  /* a count for every neuron that fired */
    spiked_neurons neurons;       /* a count for each of these */
    const spiked_neurons *groups; /* a sum for each of these */
    size_t group_count;
    uint64_t reserved[2];
} spiked_count_query;

/* Which outputs are wanted. */
typedef struct {
    spiked_neurons spikes;
    spiked_count_query counts;
    spiked_neurons traces; /* their trace_variable, after each step divisible by trace_every */
    uint32_t trace_every;
    const char *const *readouts;
    size_t readout_count;
    const char *const *rates; /* readouts whose smoothed rates are wanted */
    size_t rate_count;
    const char *trace_variable; /* any state variable with a value for each neuron; the membrane if NULL */
    uint64_t reserved[7];
} spiked_query;

typedef struct {
    uint64_t first_step;
    const uint32_t *per_step; /* how many of `neurons` each step has */
    size_t steps;
    const uint32_t *neurons; /* indices, ascending within a step */
    size_t count;
    uint64_t reserved[2];
} spiked_spikes;

typedef struct {
    uint64_t total; /* over the whole network */
    const uint32_t *active_neurons;
    const uint64_t *active_counts;
    size_t active_count;
    const uint64_t *neurons;
    size_t neuron_count;
    const uint64_t *groups;
    size_t group_count;
    uint64_t reserved[2];
} spiked_counts;

typedef struct {
    uint64_t first_step;
    uint32_t every;
    const uint32_t *neurons; /* ascending and distinct */
    size_t neuron_count;
    const double *values; /* samples x neurons */
    size_t samples;
    const char *unit; /* "" if the variable has none */
    uint64_t reserved[1];
} spiked_traces;

typedef struct {
    const float *values;
    size_t count;
} spiked_vector;

typedef struct {
    spiked_spikes spikes;
    spiked_counts counts;
    spiked_traces traces;
    const spiked_vector *readouts; /* in the query's order */
    size_t readout_count;
    const spiked_vector *rates;
    size_t rate_count;
    uint64_t reserved[8];
} spiked_outputs;

typedef struct {
    uint64_t steps;
    const spiked_change *changes;
    size_t change_count;
    spiked_query outputs;
    bool check_step; /* refuse unless the network is at expected_step */
    uint64_t expected_step;
    uint64_t reserved[8];
} spiked_step_request;

typedef enum {
    SPIKED_STEP_COMPLETE,
    SPIKED_STEP_CANCELLED,
    SPIKED_STEP_REPLY_FULL, /* step again for the rest */
    SPIKED_STEP_FAILED
} spiked_step_end;

typedef struct {
    uint64_t epoch, first_step;
    uint64_t step; /* the one it reached: the next to run */
    spiked_step_end end;
    spiked_outputs outputs;
    uint64_t spike_count, device_time_ns;
    uint64_t reserved[8];
} spiked_step_result;

/* Applies the changes, advances, and returns the outputs. SPIKED_OK means that every step ran. A Step that
 * was cancelled or filled its reply gives SPIKED_INCOMPLETE, and one that failed part of the way gives that
 * failure's status. In both cases `result` holds the steps that ran, and its `end` says why there are no
 * more. */
spiked_status spiked_step(spiked_client *client, spiked_ref network, const spiked_step_request *request,
                          spiked_step_result *result);
/* The same in two halves, so that the caller can work meanwhile. The client takes no other call in between.
 */
spiked_status spiked_begin_step(spiked_client *client, spiked_ref network,
                                const spiked_step_request *request);
spiked_status spiked_finish_step(spiked_client *client, spiked_step_result *result);

/* New values for one input of several networks. */
typedef struct {
    const char *name;
    spiked_array values; /* F32 or F64: for each network in turn, equally many */
} spiked_input_rows;

/* Each array that is not NULL has an element for each network. */
typedef struct {
    uint64_t steps;
    const spiked_input_rows *inputs;
    size_t input_count;
    const double *rewards;
    const uint8_t *resets; /* where it is not 0, the network is reset first */
    const uint64_t *seeds; /* this and the next are for those that are reset */
    bool keep_gains;
    spiked_query outputs; /* only counts of neurons and groups, readouts and rates */
    uint64_t reserved[8];
} spiked_many_request;

/* Each array has a row for each network. */
typedef struct {
    const uint64_t *steps; /* the one it reached */
    const uint8_t *ends;   /* a spiked_step_end */
    const uint64_t *spike_counts, *counts, *groups;
    size_t neuron_count, group_count;      /* in one row */
    const spiked_vector *readouts, *rates; /* in the query's order; each has all the rows */
    uint64_t reserved[8];
} spiked_many_result;

/* Steps networks of one graph, which are given by id. If any row is refused, no network changes. The status
 * is as for spiked_step. The Ref of a network that is reset gets its new epoch. */
spiked_status spiked_step_many(spiked_client *client, spiked_ref *networks, size_t count,
                               const spiked_many_request *request, spiked_many_result *result);
/* Ends the running and queued Steps of any client; each gives SPIKED_INCOMPLETE and the step it reached. */
spiked_status spiked_cancel_step(spiked_client *client, spiked_ref network, spiked_network_info *info);

/* Clocks */

typedef struct {
    uint32_t period_steps;
    double speed;         /* as a multiple of real time; 1 if 0 */
    spiked_query outputs; /* what each frame holds */
    uint32_t silence_ms;  /* unless 0, pause after this long with no change of inputs */
    bool paused;
    uint64_t reserved[8];
} spiked_clock;

spiked_status spiked_start_clock(spiked_client *client, spiked_ref network, const spiked_clock *clock,
                                 spiked_network_info *info);
spiked_status spiked_pause_clock(spiked_client *client, spiked_ref network, spiked_network_info *info);
spiked_status spiked_resume_clock(spiked_client *client, spiked_ref network, spiked_network_info *info);
spiked_status spiked_stop_clock(spiked_client *client, spiked_ref network, spiked_network_info *info);

/* One period. Times are the server's CLOCK_MONOTONIC. */
typedef struct {
    uint64_t period, first_step, step;
    uint64_t due_ns; /* when the period was to start */
    uint64_t ready_ns;
    uint64_t missed_deadlines; /* so far */
    spiked_outputs outputs;
    uint64_t reserved[4];
} spiked_frame;

/* A reader's place, which each read moves on. */
typedef struct {
    spiked_ref network;
    uint64_t period;
    bool latest; /* deliver only the newest frame */
    uint64_t reserved[4];
} spiked_frame_cursor;

typedef struct {
    const spiked_frame *frames;
    size_t count;
    uint64_t skipped; /* periods between the cursor and the first frame */
    spiked_clock_info clock;
    uint64_t now_ns;
    uint64_t reserved[4];
} spiked_frames;

/* Waits up to wait_ms for a frame. The network never waits for a reader. If the clock has stopped by itself,
 * the read after its last frame fails with the reason. */
spiked_status spiked_read_frames(spiked_client *client, spiked_frame_cursor *cursor, uint32_t wait_ms,
                                 spiked_frames *frames);

/* spiked_change_inputs and then spiked_read_frames, in one round trip. If the changes are refused, nothing is
 * read. */
spiked_status spiked_answer_frames(spiked_client *client, spiked_frame_cursor *cursor,
                                   const spiked_change *changes, size_t count, spiked_lateness lateness,
                                   uint32_t wait_ms, spiked_landing *landing, spiked_frames *frames);

/* Streams of spikes */

typedef struct {
    spiked_neurons neurons; /* all if left out */
    bool lossless;          /* the network waits for this reader, up to the lease after its latest read */
    uint32_t lease_ms;
    uint64_t buffer_bytes;
    uint64_t reserved[4];
} spiked_subscription;

/* A reader's place, which each read moves on. Any client of the same user can go on from it. */
typedef struct {
    uint64_t id, epoch, step;
    uint64_t max_bytes; /* of one read; the server's choice if 0 */
    uint64_t reserved[4];
} spiked_stream;

typedef struct {
    spiked_spikes spikes;
    uint64_t missed_steps, missed_spikes; /* dropped just before these */
    bool lease_expired;
    bool ended;     /* the network was reset, restored or deleted */
    bool uncounted; /* missed_spikes leaves out steps that were dropped before they could be filtered */
    uint64_t reserved[4];
} spiked_stream_data;

typedef struct {
    spiked_stream stream; /* at the oldest step that it holds */
    const char *owner;
    spiked_ref network;
    uint64_t buffer_bytes, buffered_bytes;
    bool lossless, ended;
    uint64_t reserved[4];
} spiked_stream_info;

/* `options` may be NULL. */
spiked_status spiked_subscribe(spiked_client *client, spiked_ref network, const spiked_subscription *options,
                               spiked_stream *stream);
spiked_status spiked_read_stream(spiked_client *client, spiked_stream *stream, uint32_t wait_ms,
                                 spiked_stream_data *data);
spiked_status spiked_list_streams(spiked_client *client, const spiked_stream_info **streams, size_t *count);
spiked_status spiked_unsubscribe(spiked_client *client, const spiked_stream *stream);

/* Jobs: batches of trials */

typedef struct {
    const spiked_input *inputs; /* after the job's own */
    size_t input_count;
    uint64_t reserved[2];
} spiked_condition;

/* Trial i runs condition i / repeats. A network with a trial's seed and inputs gives the same bits. */
typedef struct {
    const char *name; /* without one, the job is cancelled once its client has gone for good */
    spiked_ref graph;
    spiked_model model;
    uint64_t seed, steps;
    const spiked_input *inputs;
    size_t input_count;
    const spiked_condition *conditions;
    size_t condition_count;
    uint64_t repeats;
    uint64_t first_trial, trial_count; /* to run one part of the batch */
    spiked_array seeds;                /* U64, one for each trial run, instead of those drawn */
    spiked_array baseline;             /* as in spiked_network */
    spiked_gains gains;
    spiked_count_query counts;
    spiked_neurons spikes;
    const spiked_readout *readout; /* evaluated after each trial's last step */
    spiked_array description;      /* as in spiked_network */
    uint64_t reserved[5];
} spiked_job;

typedef enum {
    SPIKED_JOB_RUNNING = 1,
    SPIKED_JOB_WAITING, /* its unread results fill their buffer */
    SPIKED_JOB_DONE,
    SPIKED_JOB_CANCELLED,
    SPIKED_JOB_FAILED
} spiked_job_state;

typedef struct {
    spiked_ref ref;
    const char *name, *owner;
    spiked_ref graph;
    spiked_job_state state;
    uint64_t trials, finished;
    uint64_t cursor; /* of the oldest result still held */
    uint64_t steps;
    double dt_ms;
    uint64_t device_time_ns;
    spiked_status failure;
    const char *failure_message;
    const spiked_grant *grants;
    size_t grant_count;
    uint64_t reserved[8];
} spiked_job_info;

typedef struct {
    uint64_t trial, condition, seed;
    spiked_counts counts;
    spiked_spikes spikes;
    spiked_vector rates, readout;
    uint64_t reserved[8];
} spiked_trial;

typedef struct {
    spiked_job_info job;
    const spiked_trial *trials; /* in the order they finished */
    size_t count;
    bool ended;   /* no more will come */
    bool rewound; /* the server has restarted, so from here on skip the trials that you already have */
    uint64_t reserved[4];
} spiked_job_results;

/* A reader's place, which each read moves on. The server may drop the results before it. */
typedef struct {
    spiked_ref job;
    uint64_t position, epoch;
    uint64_t reserved[4];
} spiked_job_cursor;

spiked_status spiked_start_job(spiked_client *client, const spiked_job *job, spiked_job_info *info);
spiked_status spiked_list_jobs(spiked_client *client, const spiked_job_info **jobs, size_t *count);
spiked_status spiked_describe_job(spiked_client *client, spiked_ref job, spiked_job_info *info);
/* Waits up to wait_ms for a result. If the job was cancelled or has failed, the read after its last trial
 * gives SPIKED_INCOMPLETE or that failure's status, and `results` is filled in all the same. */
spiked_status spiked_read_job(spiked_client *client, spiked_job_cursor *cursor, uint32_t wait_ms,
                              spiked_job_results *results);
spiked_status spiked_cancel_job(spiked_client *client, spiked_ref job, spiked_job_info *info);
spiked_status spiked_delete_job(spiked_client *client, spiked_ref job);

/* Snapshots and recordings */

typedef struct {
    const char *label;
    uint64_t step, bytes, unix_time_ms;
    uint64_t reserved[4];
} spiked_snapshot;

/* Returns once it is safe on disk. With no label, it is the one that a restart restores. */
spiked_status spiked_save_snapshot(spiked_client *client, spiked_ref network, const char *label,
                                   spiked_snapshot *snapshot);
spiked_status spiked_list_snapshots(spiked_client *client, spiked_ref network,
                                    const spiked_snapshot **snapshots, size_t *count);
/* Begins a new epoch, so go on with info->ref. */
spiked_status spiked_restore_snapshot(spiked_client *client, spiked_ref network, const char *label,
                                      spiked_network_info *info);
spiked_status spiked_delete_snapshot(spiked_client *client, spiked_ref network, const char *label);
/* Starts a new recording of the network's inputs, from its present state, or stops it. */
spiked_status spiked_record(spiked_client *client, spiked_ref network, bool on);

typedef enum { SPIKED_EXPORT_PRESENT, SPIKED_EXPORT_SNAPSHOT, SPIKED_EXPORT_RECORDING } spiked_export_kind;

/* Gives the bytes of a file that opens on any server with the same graph. `label` picks a snapshot. */
spiked_status spiked_export_network(spiked_client *client, spiked_ref network, spiked_export_kind kind,
                                    const char *label, spiked_array *file);

typedef struct {
    spiked_ref network;
    uint64_t step;
    uint64_t end_step; /* stepping this far replays a recording */
    uint64_t reserved[4];
} spiked_imported;

/* With a NULL `graph`, the server finds one with the right digest. */
spiked_status spiked_import_network(spiked_client *client, spiked_array file, const char *name,
                                    const spiked_ref *graph, spiked_imported *imported);

#ifdef __cplusplus
}
#endif
#endif
