#include "daemon/graph/graph.h"

#include <inttypes.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

static void destroy(struct object *object) {
    struct graph *graph = (struct graph *)object;
    for (uint32_t i = 0; i < object->server->scheduler->device_count; i++)
        if (graph->placements[i].engine)
            sk_graph_destroy(graph->placements[i].engine);
    pthread_mutex_destroy(&graph->placing);
    sk_wiring_free(&graph->wiring);
    sk_account_refund(&object->owner->host_memory, graph->wiring_bytes);
    free(graph->labels.groups);
    free(graph->labels.annotations);
    arena_release(graph->all_arena);
    arena_release(graph->arena);
}

struct graph *graph_new(struct server *server, struct tenant *owner) {
    static const struct object_type type = {.kind = KIND_GRAPH, .destroy = destroy};
    struct graph *graph = object_new(server, &type, sizeof *graph, owner);
    graph->arena = arena_new(&owner->host_memory);
    graph->all_arena = arena_new(NULL);
    spiked__v1__graph_labels__init(&graph->labels);
    pthread_mutex_init(&graph->placing, NULL);
    uint32_t devices = server->scheduler->device_count;
    graph->placements = arena_record(graph->arena, devices * sizeof *graph->placements);
    for (uint32_t i = 0; i < devices; i++)
        graph->placements[i].memory = (sk_account){.name = "the graph", .parent = &owner->shares[i].memory};
    return graph;
}

bool graph_reserve(struct graph *graph, uint64_t neurons, uint64_t edges, struct fault *why) {
    if (neurons == 0)
        return fail(why, FAULT(INVALID), "a graph needs at least one neuron");
    if (neurons > SK_MAX_NEURONS || edges > SK_MAX_EDGES)
        return fail(why, FAULT(LIMIT),
                    "the graph has %" PRIu64 " neurons and %" PRIu64 " edges, and the limits are %u and %u",
                    neurons, edges, SK_MAX_NEURONS, SK_MAX_EDGES);
    uint64_t bytes = (neurons + 1) * sizeof(uint32_t) + edges * (sizeof(uint32_t) + sizeof(int16_t));
    if (!charge(&graph->object.owner->host_memory, bytes, why))
        return false;
    graph->wiring_bytes = bytes;
    graph->wiring.neurons = (uint32_t)neurons;
    graph->wiring.edges = (uint32_t)edges;
    if (!(graph->ids = arena_array(graph->arena, neurons, sizeof *graph->ids, why)))
        return false;
    for (uint64_t i = 0; i < neurons; i++)
        graph->ids[i] = i;
    return true;
}

bool graph_allocate(struct graph *graph, uint64_t neurons, uint64_t edges, struct fault *why) {
    sk_wiring *wiring = &graph->wiring;
    return graph_reserve(graph, neurons, edges, why) &&
           (wiring->indptr = new_array(neurons + 1, sizeof *wiring->indptr, why)) &&
           (wiring->targets = new_array(edges, sizeof *wiring->targets, why)) &&
           (wiring->weights = new_array(edges, sizeof *wiring->weights, why));
}

static void summarise(struct graph *graph) {
    const sk_wiring *wiring = &graph->wiring;
    crypto_hash_sha256_state hash;
    crypto_hash_sha256_init(&hash);
    for (size_t i = 0; i <= wiring->neurons; i++) {
        uint64_t offset = wiring->indptr[i];
        crypto_hash_sha256_update(&hash, (const uint8_t *)&offset, sizeof offset);
    }
    crypto_hash_sha256_update(&hash, (const uint8_t *)wiring->targets,
                              wiring->edges * sizeof *wiring->targets);
    crypto_hash_sha256_update(&hash, (const uint8_t *)wiring->weights,
                              wiring->edges * sizeof *wiring->weights);
    crypto_hash_sha256_update(&hash, (const uint8_t *)graph->ids, wiring->neurons * sizeof *graph->ids);
    uint8_t digest[crypto_hash_sha256_BYTES];
    crypto_hash_sha256_final(&hash, digest);
    sodium_bin2hex(graph->digest, sizeof graph->digest, digest, sizeof digest);

    uint64_t synapses = 0;
    for (size_t edge = 0; edge < wiring->edges; edge++)
        synapses += (uint64_t)abs(wiring->weights[edge]);
    graph->synapses = synapses;
}

bool graph_complete(struct graph *graph, struct fault *why) {
    sk_error error;
    if (!engine_ok(sk_wiring_check(&graph->wiring, &error), &error, why) || !graph_index_ids(graph, why) ||
        !graph_index_groups(graph, why))
        return false;
    summarise(graph);
    return true;
}

sk_graph *graph_place(struct graph *graph, struct device *device, struct fault *why) {
    struct placement *placement = &graph->placements[device->index];
    sk_error error;
    sk_graph *engine;
    pthread_mutex_lock(&graph->placing);
    if (!placement->engine &&
        engine_ok(sk_graph_create(device->engine, &graph->wiring, &placement->memory, &engine, &error),
                  &error, why))
        placement->engine = engine;
    engine = placement->engine;
    pthread_mutex_unlock(&graph->placing);
    return engine;
}

struct graph_part graph_part(const struct graph *graph, PB(GraphPart) part) {
    const sk_wiring *wiring = &graph->wiring;
    switch (part) {
    case SPIKED__V1__GRAPH_PART__GRAPH_PART_INDPTR:
        return (struct graph_part){wiring->indptr, PB_TYPE(U32), (size_t)wiring->neurons + 1};
    case SPIKED__V1__GRAPH_PART__GRAPH_PART_TARGETS:
        return (struct graph_part){wiring->targets, PB_TYPE(U32), wiring->edges};
    case SPIKED__V1__GRAPH_PART__GRAPH_PART_WEIGHTS:
        return (struct graph_part){wiring->weights, PB_TYPE(I16), wiring->edges};
    default:
        return (struct graph_part){graph->ids, PB_TYPE(U64), wiring->neurons};
    }
}

void *graph_describe(struct arena *arena, struct object *object) {
    const struct graph *graph = (struct graph *)object;
    const PB(GraphLabels) *labels = &graph->labels;
    PB(GraphInfo) *info = PB_NEW(arena, graph_info);
    info->id = object->id;
    info->name = arena_text(arena, object->name);
    info->owner = arena_text(arena, object->owner->name);
    info->neurons = graph->wiring.neurons;
    info->edges = graph->wiring.edges;
    info->synapses = graph->synapses;
    info->digest = arena_text(arena, graph->digest);
    for (uint32_t i = 0; i < object->server->scheduler->device_count; i++)
        info->device_bytes += sk_account_used(&graph->placements[i].memory);
    info->networks = (uint32_t)graph->networks;
    info->grants = object_grants(arena, object, &info->n_grants);

    /* Copied, so that a reply held for a retry does not keep a deleted graph's memory. */
    info->groups = arena_record(arena, labels->n_groups * sizeof *info->groups);
    for (; info->n_groups < labels->n_groups; info->n_groups++) {
        PB(GroupInfo) *group = info->groups[info->n_groups] = PB_NEW(arena, group_info);
        group->name = arena_text(arena, labels->groups[info->n_groups]->name);
        group->neurons = neurons_indices(labels->groups[info->n_groups]->neurons).count;
    }
    info->annotations = arena_record(arena, labels->n_annotations * sizeof *info->annotations);
    for (; info->n_annotations < labels->n_annotations; info->n_annotations++)
        info->annotations[info->n_annotations] =
            arena_text(arena, labels->annotations[info->n_annotations]->column);
    info->metadata = arena_record(arena, labels->n_metadata * sizeof *info->metadata);
    for (; info->n_metadata < labels->n_metadata; info->n_metadata++) {
        PB(Metadata) *entry = info->metadata[info->n_metadata] = PB_NEW(arena, metadata);
        entry->key = arena_text(arena, labels->metadata[info->n_metadata]->key);
        entry->value = arena_text(arena, labels->metadata[info->n_metadata]->value);
    }
    return info;
}
