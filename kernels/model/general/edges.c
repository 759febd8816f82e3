/* A projection's ends and constant fields, which are made when they are held and dropped when they are not.
 */
#include <stdlib.h>

#include "kernels/model/general/described.h"

#define EACH_EDGE_FIELD(k, program, projection)                                                           \
    for (uint32_t k = (program)->projections[projection].first_field;                                     \
         k <                                                                                              \
         (program)->projections[projection].first_field + (program)->projections[projection].field_count; \
         k++)                                                                                             \
        if ((program)->fields[k].scope == SK_PER_EDGE)

static sk_status note_count(sk_instance *instance, uint32_t projection, uint64_t count, sk_error *error) {
    const sk_program *program = instance->program;
    struct sk_kept_edges *kept = &instance->kept_edges[projection];
    if (!kept->is_counted && !sk_rule_counts_ahead(&program->projections[projection].rule)) {
        uint64_t all = count;
        for (uint32_t k = 0; k < program->projection_count; k++)
            all += instance->edge_counts[k];
        if (all > SK_MAX_EDGES)
            return sk_fail(error, SK_LIMIT, "projection '%.100s' takes the edges over the limit of %u",
                           program->projections[projection].name, SK_MAX_EDGES);
        instance->edge_counts[projection] = (uint32_t)count;
        SK_TRY(sk_program_check_work(program, instance->edge_counts, error));
    }
    kept->is_counted = true;
    return SK_OK;
}

sk_status sk_instance_make_edges(sk_instance *instance, uint32_t projection, uint64_t count,
                                 sk_error *error) {
    struct sk_kept_edges *kept = &instance->kept_edges[projection];
    SK_TRY(note_count(instance, projection, count, error));
    SK_TRY(sk_network_buffer(instance->network, NULL, count * sizeof(uint32_t), &kept->i, error));
    SK_TRY(sk_network_buffer(instance->network, NULL, count * sizeof(uint32_t), &kept->j, error));
    instance->edges[projection] = (sk_edges){(uint32_t)count, kept->i.data, kept->j.data, NULL};
    return SK_OK;
}

/* ---- Edges from the graph ---- */

/* Whether an ascending list has this edge, for edges that are asked about in ascending order. */
static bool lists(const uint32_t *list, size_t count, size_t *next, uint32_t edge) {
    while (*next < count && list[*next] < edge)
        ++*next;
    return *next < count && list[*next] == edge;
}

/* Counts them, and writes them too if `found` has arrays. */
static void find_graph_edges(const sk_instance *instance, const sk_projection *projection, sk_edges *found) {
    const sk_program *program = instance->program;
    const sk_wiring *graph = &instance->network->graph->wiring;
    const sk_population *targets = &program->populations[projection->target_population];
    size_t next_only = 0, next_without = 0;
    found->count = 0;
    for (uint32_t k = 0; k < projection->rule.sources.count; k++) {
        uint32_t i = sk_end_member(&projection->rule.sources, k);
        uint32_t source = sk_population_neuron(&program->populations[projection->source_population], i);
        for (uint32_t edge = graph->indptr[source]; edge < graph->indptr[source + 1]; edge++) {
            uint32_t j = sk_population_position(targets, graph->targets[edge]);
            if (sk_end_find(&projection->rule.targets, j) == projection->rule.targets.count ||
                (projection->only && !lists(projection->only, projection->only_count, &next_only, edge)) ||
                lists(projection->without, projection->without_count, &next_without, edge))
                continue;
            if (found->i) {
                found->i[found->count] = i;
                found->j[found->count] = j;
                found->graph_weights[found->count] = graph->weights[edge];
            }
            found->count++;
        }
    }
}

static sk_status upload(sk_instance *instance, uint32_t projection, const uint32_t *i, const uint32_t *j,
                        sk_error *error) {
    SK_TRY(sk_buffer_write(&instance->kept_edges[projection].i, i, error));
    return sk_buffer_write(&instance->kept_edges[projection].j, j, error);
}

static sk_status list_sources(sk_graph *graph, void *layout, sk_error *error) {
    const sk_wiring *wiring = &graph->wiring;
    uint32_t *sources = malloc((wiring->edges + (size_t)1) * sizeof *sources);
    if (!sources)
        return sk_fail_host_memory(error, "the graph's layout");
    for (uint32_t neuron = 0; neuron < wiring->neurons; neuron++)
        for (uint32_t edge = wiring->indptr[neuron]; edge < wiring->indptr[neuron + 1]; edge++)
            sources[edge] = neuron;
    sk_status status = sk_buffer_create(graph->device, graph->account, sources,
                                        wiring->edges * sizeof *sources, layout, error);
    free(sources);
    return status;
}

static void free_sources(void *layout) {
    sk_buffer_free(layout);
}

/* A projection of all the graph's edges uses the graph's own arrays. */
static sk_status share_graph(sk_instance *instance, uint32_t index, sk_error *error) {
    static const sk_layout_kind each_edges_source = {sizeof(sk_buffer), list_sources, free_sources};
    sk_graph *graph = instance->network->graph;
    void *sources;
    SK_TRY(note_count(instance, index, graph->wiring.edges, error));
    SK_TRY(sk_graph_layout(graph, &each_edges_source, &sources, error));
    instance->edges[index] = (sk_edges){graph->wiring.edges, ((sk_buffer *)sources)->data,
                                        graph->targets.data, graph->weights.data};
    return SK_OK;
}

static sk_status wire_from_graph(sk_instance *instance, uint32_t index, sk_error *error) {
    const sk_projection *projection = &instance->program->projections[index];
    uint32_t edges = instance->network->graph->wiring.edges, neurons = instance->program->neurons;
    if (projection->rule.sources.count == neurons && projection->rule.targets.count == neurons &&
        !projection->only && !projection->without_count)
        return share_graph(instance, index, error);
    if ((projection->only_count && projection->only[projection->only_count - 1] >= edges) ||
        (projection->without_count && projection->without[projection->without_count - 1] >= edges))
        return sk_fail(error, SK_INVALID, "projection '%.100s' lists an edge past the graph's %u",
                       projection->name, edges);
    sk_edges found = {0};
    find_graph_edges(instance, projection, &found);
    SK_TRY(sk_instance_make_edges(instance, index, found.count, error));
    if (!(found.i = malloc((size_t)found.count * (2 * sizeof *found.i + sizeof *found.graph_weights) + 1)))
        return sk_fail_host_memory(error, "a projection's edges");
    found.j = found.i + found.count;
    found.graph_weights = (int16_t *)(found.j + found.count);
    find_graph_edges(instance, projection, &found);
    sk_buffer *weights = &instance->kept_edges[index].graph_weights;
    sk_status status = upload(instance, index, found.i, found.j, error);
    if (status == SK_OK)
        status = sk_network_buffer(instance->network, found.graph_weights,
                                   found.count * sizeof *found.graph_weights, weights, error);
    instance->edges[index].graph_weights = weights->data;
    free(found.i);
    return status;
}

/* ---- Holding ---- */

static sk_status wire(sk_instance *instance, uint32_t index, sk_error *error) {
    const sk_projection *projection = &instance->program->projections[index];
    if (projection->rule.kind == SK_WIRE_GRAPH)
        return wire_from_graph(instance, index, error);
    if (projection->rule.kind != SK_WIRE_LIST)
        return instance->network->stepper->instance->wire(instance, index, error);
    SK_TRY(sk_instance_make_edges(instance, index, projection->rule.edges, error));
    return upload(instance, index, projection->i, projection->j, error);
}

static sk_status make(sk_instance *instance, uint32_t projection, sk_error *error) {
    SK_TRY(sk_check_cancel(instance->cancel, error));
    SK_TRY(wire(instance, projection, error));
    EACH_EDGE_FIELD (k, instance->program, projection)
        if (!instance->kept_fields[k].is_there)
            SK_TRY(sk_instance_make_field(instance, k, error));
    return SK_OK;
}

sk_status sk_instance_hold(sk_instance *instance, uint32_t projection, sk_error *error) {
    sk_status status = instance->kept_edges[projection].holds++ ? SK_OK : make(instance, projection, error);
    if (status != SK_OK)
        sk_instance_release(instance, projection);
    return status;
}

void sk_instance_release(sk_instance *instance, uint32_t projection) {
    struct sk_kept_edges *kept = &instance->kept_edges[projection];
    if (--kept->holds)
        return;
    sk_buffer_free(&kept->i);
    sk_buffer_free(&kept->j);
    sk_buffer_free(&kept->graph_weights);
    instance->edges[projection] = (sk_edges){.count = instance->edges[projection].count};
    EACH_EDGE_FIELD (k, instance->program, projection)
        if (instance->program->fields[k].constant && !instance->program->fields[k].stepped) {
            sk_buffer_free(&instance->kept_fields[k].buffer);
            instance->kept_fields[k].is_there = false;
            instance->fields[k] = NULL;
        }
}
