/* The host's side of a description's block trials. docs/general-gpu.md explains them. They read the constants
 * that all trials have in common from the batch's own network, which runs the evicted trials meanwhile and so
 * changes all its other fields. */
#ifndef SPIKED_KERNELS_CUDA_GENERAL_TRIALS_TRIALS_H
#define SPIKED_KERNELS_CUDA_GENERAL_TRIALS_TRIALS_H

#include "kernels/cuda/block_batch.h"
#include "kernels/cuda/general/layout.h"
#include "kernels/cuda/general/trial_tables.h"

SK_BEGIN_C

typedef struct {
    bool varies; /* each workspace has first values of its own */
    bool
        is_computed; /* they are computed from others that vary, or drawn; otherwise they begin as `common` */
    bool is_given;   /* the batch or some trial gives it values */
    void *common;    /* its first values as the batch gives them */
    char *state;     /* in the slots of workspace 0, if stages store it */
    uint64_t state_stride;
} sk_trial_field;

/* The edges of a class have the same amounts and fields in every trial. So a trial needs to compute those
 * that vary only for one edge of each class. */
typedef struct {
    uint32_t count;
    uint32_t *first_edges, *of_edges; /* on the device; NULL if each edge is a class */
} sk_edge_classes;

/* Sets `count` values in a row to the low bytes of `bits`. */
typedef struct {
    void *to;
    uint64_t bits;
    uint32_t count;
} sk_patch;

typedef struct {
    sk_block_batch batch;
    sk_instance *instance;
    sk_gpu_source_code source;
    sk_gpu_kernel kernel;
    sk_pool pool;
    sk_trial_args args;
    sk_trial_population populations[SK_TRIAL_POPULATIONS];
    sk_trial_sum sums[SK_TRIAL_SUMS];
    sk_trial_field *fields;   /* the program's, and then one for each event */
    sk_gpu_arrays *firsts;    /* by field: where trials find their first values */
    sk_edge_classes *classes; /* by projection; the count is 0 if nothing of it varies */
    uint32_t *first_places;   /* by term: among a trial's amounts, or SK_NONE if its own do not vary */

    /* The trials that have workspaces, but as yet no first values. */
    const sk_trial **newcomers;
    sk_gpu_start *starts;
    uint32_t newcomer_count;
    uint64_t work_each, work_pending;
    sk_error failure; /* in giving them those, for the next launch to report */
    sk_gpu_start *device_starts;
    sk_patch *patches, *device_patches;
    uint32_t patch_count;
} sk_described_trials;

/* firsts.c. The first finds which fields vary, and keeps the others' values. It leaves `suits` false if there
 * are too many. */
sk_status sk_trials_find_varied(sk_described_trials *own, bool *suits, sk_error *error);
void sk_trials_lay_out_firsts(sk_described_trials *own, sk_carver *carver);
bool sk_trials_accept(sk_block_batch *batch, const sk_trial *trial, uint32_t workspace);
sk_status sk_trials_fill_newcomers(sk_described_trials *own, sk_error *error);

bool sk_trials_block_varies(const sk_described_trials *own, const sk_block *block);

/* edges.c. Makes the classes and records, and the sums' measures and places. */
sk_status sk_trials_make_edges(sk_described_trials *own, sk_error *error);

/* ---- On the device (work.cu) ---- */

/* Splits the classes, which are named by their first edges, so that a class's edges have the same key. */
sk_status sk_trials_split_classes(const sk_instance *instance, uint32_t edges, sk_gpu_array keys,
                                  uint32_t *classes, sk_error *error);

/* Numbers them from 0 instead. */
sk_status sk_trials_number_classes(const sk_instance *instance, uint32_t edges, sk_pool *pool,
                                   sk_edge_classes *classes, sk_error *error);

/* Records are counted in `starts`, then given their places, and then written. */
sk_status sk_trials_count_records(const sk_instance *instance, const sk_gpu_route *route, uint32_t *starts,
                                  sk_error *error);
sk_status sk_trials_place_records(const sk_instance *instance, uint32_t *starts, uint64_t senders,
                                  sk_error *error);
sk_status sk_trials_write_records(const sk_described_trials *own, const sk_gpu_route *route, uint32_t term,
                                  sk_error *error);

/* Copies whole words to each newcomer's workspace. */
sk_status sk_trials_spread(const sk_described_trials *own, const void *from, const sk_gpu_arrays *to,
                           sk_error *error);
sk_status sk_trials_patch(const sk_described_trials *own, uint32_t value_bytes, sk_error *error);

SK_END_C

#endif
