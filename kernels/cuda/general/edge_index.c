#include <stdlib.h>

#include "kernels/cuda/general/layout.h"

/* A counting sort, which keeps each owner's edges ascending. `starts` has two more places than there are
 * owners. Returns the most edges that one has. */
static uint32_t sort_edges(const uint32_t *owners, uint32_t count, uint32_t owner_count, uint32_t *starts,
                           uint32_t *edges) {
    uint32_t most = 0;
    for (uint32_t edge = 0; edge < count; edge++)
        starts[owners[edge] + 2]++;
    for (uint32_t k = 2; k < owner_count + 2; k++) {
        most = (uint32_t)sk_max(most, starts[k]);
        starts[k] += starts[k - 1];
    }
    for (uint32_t edge = 0; edge < count; edge++)
        edges[starts[owners[edge] + 1]++] = edge;
    return most;
}

static sk_status make_index(const sk_instance *instance, const sk_buffer *ends, uint32_t owner_count,
                            uint32_t *room, sk_edge_index *index, sk_error *error) {
    sk_pool *pool = &sk_gpu_layout_of(instance)->lasting;
    uint32_t count = (uint32_t)(ends->bytes / sizeof *room), *edges = room + count, *starts = edges + count;
    SK_TRY(sk_buffer_read(ends, room, error));
    index->most_degree = sort_edges(room, count, owner_count, starts, edges);
    SK_TRY(SK_GPU_UPLOAD(pool, index->edges, edges, count, error));
    return SK_GPU_UPLOAD(pool, index->starts, starts, owner_count + 1, error);
}

sk_status sk_gpu_index_edges(const sk_instance *instance, uint32_t projection, bool by_source,
                             sk_edge_index *index, sk_error *error) {
    sk_edge_index *kept = &sk_gpu_layout_of(instance)->projections[projection].indexes[by_source];
    if (!kept->starts) {
        const sk_projection *given = &instance->program->projections[projection];
        const sk_edges *edges = &instance->edges[projection];
        const sk_buffer ends = {by_source ? edges->i : edges->j, edges->count * sizeof(uint32_t),
                                .device = instance->network->graph->device};
        uint32_t owners =
            instance->program->populations[by_source ? given->source_population : given->target_population]
                .count;
        uint32_t *room = calloc(2 * (size_t)edges->count + owners + 2, sizeof *room);
        sk_status status = room ? make_index(instance, &ends, owners, room, kept, error)
                                : sk_fail_host_memory(error, "a projection's edges");
        free(room);
        SK_TRY(status);
    }
    *index = *kept;
    return SK_OK;
}
