/* What a model declares, and what it provides for each back end. */
#ifndef SPIKED_KERNELS_CORE_MODEL_H
#define SPIKED_KERNELS_CORE_MODEL_H

#include "kernels/core/device.h"
#include "kernels/model/inputs.h"

SK_BEGIN_C

#define SK_MAX_MODELS 8
#define SK_MAX_STATE_ARRAYS 8

/* Room for what a model derives from its parameters. */
typedef struct {
    double room[24];
} sk_constants;

/* An array of planes x neurons values, zero after a reset unless it is named "baseline". */
typedef struct {
    const char *name;
    sk_type type;
    uint32_t planes;
    double limit; /* on the magnitude of a written value */
} sk_state_spec;

typedef struct sk_crowd_ops sk_crowd_ops;

/* A model on one back end. Only `run` is required, and `index_gains` if the model has gains. */
typedef struct {
    /* What it derives from a graph, once, for all networks. */
    sk_status (*build_layout)(sk_graph *graph, void **layout, sk_error *error);
    void (*free_layout)(void *layout);

    /* Its own part of a network, in network->own. `detach` is called whenever that is set. */
    sk_status (*attach)(sk_network *network, sk_error *error);
    void (*detach)(sk_network *network);

    /* Builds the means to find an edge's place among these ascending edges with gains. */
    sk_status (*index_gains)(sk_network *network, const uint32_t *edges, size_t count, sk_buffer *index,
                             sk_error *error);

    /* Advances lane->network. The back end defines `run`, and does all that is not particular to the model.
     */
    sk_status (*run)(sk_lane *lane, void *run);

    const sk_crowd_ops *crowd;

    /* Lets the network's slices run beside those of another on its graph, if the device has room for that. */
    bool (*set_apart)(sk_network *network);

    /* For a stepper that keeps the state in a form of its own: brings network->state up to date. */
    void (*write_back)(sk_network *network);
} sk_stepper;

struct sk_model {
    const char *name;
    const sk_param_info *params; /* the first is dt_ms */
    size_t param_count;
    uint32_t input_kinds; /* a bit for each sk_input_kind */
    bool has_gains;

    /* Checks what the parameters' ranges cannot, and fills in an sk_constants. */
    sk_status (*derive)(const double *values, void *constants, sk_error *error);
    size_t (*describe_state)(const void *constants, sk_state_spec *specs);

    /* The rest may be left out. */
    sk_status (*check_state)(const void *constants, size_t array, const void *values, uint32_t neurons,
                             sk_error *error);
    sk_status (*check_input)(const double *values, const sk_input *input, sk_error *error);
    void (*draw_baseline)(const void *constants, uint64_t seed, float *baseline, uint32_t neurons);

    /* Boils each row of inputs down to one record. Slices then end wherever an input's values change. */
    size_t settled_row_bytes;
    void (*settle)(const void *constants, const sk_inputs *inputs, const uint32_t *values_at, void *rows);

    const sk_stepper *steppers[2]; /* by sk_backend_kind */
};

#define SK_DECLARE_STEPPERS(model) extern const sk_stepper sk_cpu_##model, sk_cuda_##model;
#ifdef SK_HAVE_CUDA
#define SK_STEPPERS(model) \
    { [SK_CPU] = &sk_cpu_##model, [SK_CUDA] = &sk_cuda_##model }
#else
#define SK_STEPPERS(model) \
    { [SK_CPU] = &sk_cpu_##model }
#endif

sk_status sk_params_derive(const sk_params *params, sk_constants *constants, sk_error *error);

SK_END_C

#endif
