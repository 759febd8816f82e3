/* The host's side of block trials. It gives trials their workspaces, has the model's kernel launched, and
 * collects what is reported. A model's own record begins with an sk_block_batch. */
#ifndef SPIKED_KERNELS_CUDA_BLOCK_BATCH_H
#define SPIKED_KERNELS_CUDA_BLOCK_BATCH_H

#include "kernels/base/carve.h"
#include "kernels/cuda/block_report.h"
#include "kernels/model/trial_run.h"

SK_BEGIN_C

typedef struct sk_block_batch sk_block_batch;

/* What is particular to a model. */
typedef struct {
    /* For `workspace_count` workspaces; 0 if the grid would then be quicker. */
    uint32_t (*count_slots)(sk_block_batch *batch);

    /* Takes its own arrays, which begin as zeros. While the carver has no block it only measures. */
    void (*lay_out)(sk_block_batch *batch, sk_carver *carver);

    /* Whether it can run the trial, whose inputs suit. If so, the trial has this workspace. */
    bool (*accept)(sk_block_batch *batch, const sk_trial *trial, uint32_t workspace);

    sk_status (*launch)(sk_block_batch *batch, uint32_t orders, cudaStream_t stream, sk_error *error);
    void (*close)(sk_block_batch *batch); /* may be NULL */
} sk_block_model;

struct sk_block_batch {
    const sk_block_model *model;
    const sk_network *network;
    const sk_batch_spec *spec;
    sk_blocks blocks;
    uint32_t workspace_count;
    uint32_t input_kinds; /* a bit for each that any trial has had */

    /* The rest is block_batch.c's. */
    sk_buffer memory;
    sk_block_report report;
    char *inbox; /* on the device: the posted timetables, the control and the orders */
    struct sk_tenancy *tenancies;
    uint32_t next_workspace;
    bool is_held_up;

    /* The timetables of the trials admitted since the last slice. Trials with the same inputs share one. */
    char *posted;
    size_t posted_bytes, latest_at;
    bool has_latest, latest_suits;
    sk_trial latest;
};

/* Whether block trials can give all that the spec asks for. */
bool sk_blocks_suit(const sk_batch_spec *spec);

/* The first three members are set, and the rest are zero. False if there can be no block trials. */
bool sk_block_batch_open(sk_block_batch *batch, uint32_t blocks_per_sm);

/* For a model's sk_block_trials_ops. */
void sk_block_batch_destroy(void *own);
size_t sk_block_batch_capacity(const void *own);
sk_admission sk_block_batch_admit(void *own, sk_trial_run *run);
sk_status sk_block_batch_advance(void *own, sk_lane *lane, uint64_t budget_ns, sk_trial_queue *finished,
                                 sk_trial_queue *evicted, sk_error *error);

#define SK_BLOCK_TRIALS_OPS(create) \
    { create, sk_block_batch_destroy, sk_block_batch_capacity, sk_block_batch_admit, sk_block_batch_advance }

SK_END_C

#endif
