/* What a stepper's `run` is given on a GPU. It launches nothing itself, but says what to launch. So the
 * launch can be made ahead of its slice, or joined with those of other networks. */
#ifndef SPIKED_KERNELS_CUDA_CALL_H
#define SPIKED_KERNELS_CUDA_CALL_H

#include "kernels/base/carve.h"
#include "kernels/cuda/run.h"

SK_BEGIN_C

#define SK_CUDA_ARGS_BYTES 1024

/* In pinned memory. `done` or `skipped` is written last. */
typedef struct {
    uint64_t spike_count;
    uint64_t fault; /* if not 0, for sk_stepper.explain_fault */
    uint32_t steps;
    uint32_t done, skipped;
} sk_cuda_outcome;

/* Its grid is `blocks` by `teams`. The blocks of a team wait for each other. */
typedef struct sk_cuda_kernel {
    sk_status (*launch)(const struct sk_cuda_kernel *kernel, const void *args, cudaStream_t stream,
                        sk_error *error);
    const void *code;
    uint32_t blocks, teams, threads, shared_bytes;
} sk_cuda_kernel;

/* For a network that is to be run by a team, among others. The stepper's kernel then takes an sk_cuda_teams.
 */
typedef struct {
    uint32_t spare_blocks; /* how many a team could have with no SM left idle; the stepper may take more */
    sk_carver zeros;       /* the team's own memory, which is zero between members, */
    sk_carver scratch;     /* and which is not */
} sk_cuda_team;

typedef struct {
    sk_cuda_team *team; /* NULL for a network alone */
    sk_cuda_outcome *outcome;

    /* The stepper's to fill in. Its kernel's arguments begin with the run, and the rest is zero until then.
     */
    sk_cuda_kernel kernel;
    size_t args_bytes;
    union {
        sk_cuda_run run;
        char room[SK_CUDA_ARGS_BYTES];
    } args;
} sk_cuda_call;

static inline void *sk_cuda_args_of(sk_cuda_call *call, size_t bytes) {
    call->args_bytes = bytes;
    return call->args.room;
}

#define SK_CUDA_ARGS(call, type) \
    ((type *)sk_cuda_args_of(call, sizeof(char[sizeof(type) <= SK_CUDA_ARGS_BYTES ? (int)sizeof(type) : -1])))

/* One team of a kernel that was compiled with the engine. */
sk_cuda_kernel sk_cuda_kernel_of(const void *code, uint32_t blocks, uint32_t threads, size_t shared_bytes);

SK_END_C

#endif
