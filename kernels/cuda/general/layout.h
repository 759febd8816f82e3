/* The GPU's own part of a described network. */
#ifndef SPIKED_KERNELS_CUDA_GENERAL_LAYOUT_H
#define SPIKED_KERNELS_CUDA_GENERAL_LAYOUT_H

#include "kernels/cuda/general/module.h"
#include "kernels/cuda/general/records.h"
#include "kernels/cuda/general/source.h"

SK_BEGIN_C

#define SK_GPU_MAX_SERIAL (UINT64_C(1) << 26) /* operations that one thread may have to run in a step */

/* A projection's edges by source or by target, on the device. */
typedef struct {
    uint32_t *starts, *edges;
    uint32_t most_degree;
} sk_edge_index;

typedef struct {
    bool is_held;             /* for as long as the network lasts */
    sk_edge_index indexes[2]; /* by target, and by source */
} sk_gpu_projection;

typedef struct {
    sk_schedule schedule;
    sk_gpu_source_code source;
    sk_gpu_kernel kernel;
    sk_gpu_kernel team_kernel; /* compiled only for networks that are stepped together */
    uint32_t threads;
    uint64_t step_cycles;  /* a guess, for one block */
    uint32_t *first_tiles; /* by population */
    sk_gpu_projection *projections;
    uint8_t **had; /* by event, on the device */
    sk_pool lasting;

    /* What `prepare` makes. */
    sk_pool prepared;
    sk_gpu_args args;
    sk_gpu_action *stages; /* on the host. A summed one has only what its route needs */
    uint32_t *columns;     /* by sum */

    /* The latest slice's. */
    sk_gpu_probe *probes;
    sk_buffer probe_buffer;
    uint32_t probe_count, traced;
} sk_gpu_layout;

/* shape.c: deals the neurons to blocks, and later says how often those exchange events. */
void sk_gpu_choose_shape(const sk_instance *instance);
sk_status sk_gpu_plan_exchanges(const sk_instance *instance, sk_error *error);

/* delivery.c: fills in the layout's stages and columns, and its args' delivery and history. */
sk_status sk_gpu_make_delivery(sk_instance *instance, sk_error *error);

/* Of a stage that events trigger. The addresses hold only while its projection is held. */
sk_gpu_route sk_gpu_route_of(const sk_instance *instance, uint32_t stage_index);

/* edge_index.c: made on the first call. The projection is held. */
sk_status sk_gpu_index_edges(const sk_instance *instance, uint32_t projection, bool by_source,
                             sk_edge_index *index, sk_error *error);

/* tables.c: the rest of the args. */
sk_status sk_gpu_make_tables(const sk_instance *instance, sk_error *error);
sk_gpu_watch sk_gpu_watch_of(const sk_instance *instance, uint32_t index);
sk_status sk_gpu_describe_population(const sk_instance *instance, uint32_t index, uint32_t routine,
                                     const uint64_t *operands, sk_pool *pool, sk_gpu_population *made,
                                     sk_error *error);

/* trials/batch.c */
extern const struct sk_block_trials_ops sk_gpu_block_trials;

static inline sk_gpu_layout *sk_gpu_layout_of(const sk_instance *instance) {
    return (sk_gpu_layout *)instance->own;
}

static inline sk_gpu_source sk_gpu_source_of(const sk_instance *instance, uint32_t event) {
    const sk_gpu_layout *layout = sk_gpu_layout_of(instance);
    sk_gpu_source source = {layout->first_tiles[instance->program->events[event].population],
                            layout->schedule.events[event].channel};
    return source;
}

/* Sets the pointer at `pointer` to a copy on the device. */
static inline sk_status sk_gpu_upload(sk_pool *pool, const void *from, size_t bytes, void *pointer,
                                      sk_error *error) {
    sk_buffer copy = {NULL, bytes, pool->device, NULL, false};
    SK_TRY(sk_pool_take(pool, bytes, (void *)&copy.data, error));
    memcpy(pointer, (void *)&copy.data, sizeof copy.data);
    return sk_buffer_write(&copy, from, error);
}

#define SK_GPU_UPLOAD(pool, pointer, from, count, error) \
    sk_gpu_upload(pool, from, (size_t)(count) * sizeof *(pointer), (void *)&(pointer), error)

SK_END_C

#endif
