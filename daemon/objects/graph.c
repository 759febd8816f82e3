#include "daemon/objects/graph.h"

#include <inttypes.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

static void halt(struct object *object) {
    sk_cancel_set(&((struct graph *)object)->cancel);
}

static void destroy(struct object *object) {
    struct graph *graph = (struct graph *)object;
    for (uint32_t i = 0; i < object->registry->scheduler->device_count; i++)
        if (graph->placements[i].engine)
            sk_graph_destroy(graph->placements[i].engine);
    pthread_mutex_destroy(&graph->placing);
    sk_wiring_free(&graph->wiring);
    free(graph->labels.groups);
    free(graph->labels.annotations);
    arena_release(graph->arena);
}

struct graph *graph_new(struct registry *registry, struct user *owner) {
    static const struct object_type type = {.kind = KIND_GRAPH, .halt = halt, .destroy = destroy};
    struct graph *graph = object_new(registry, &type, sizeof *graph, owner);
    graph->arena = arena_new(&owner->host_memory);
    pthread_mutex_init(&graph->placing, NULL);
    uint32_t devices = registry->scheduler->device_count;
    graph->placements = arena_record(graph->arena, devices * sizeof *graph->placements);
    for (uint32_t i = 0; i < devices; i++)
        graph->placements[i].memory = (sk_account){.name = "the graph", .parent = &owner->shares[i].memory};
    return graph;
}

bool graph_reserve(struct graph *graph, uint64_t neurons, uint64_t edges, struct fault *why) {
    if (neurons == 0)
        return fail(why, FAULT_INVALID, "a graph needs at least one neuron");
    if (neurons > SK_MAX_NEURONS || edges > SK_MAX_EDGES)
        return fail(why, FAULT_LIMIT,
                    "the graph has %" PRIu64 " neurons and %" PRIu64 " edges, and the limits are %u and %u",
                    neurons, edges, SK_MAX_NEURONS, SK_MAX_EDGES);
    uint64_t bytes = (neurons + 1) * sizeof(uint32_t) + edges * (sizeof(uint32_t) + sizeof(int16_t));
    if (!arena_charge(graph->arena, bytes, why) ||
        !(graph->ids = arena_array(graph->arena, neurons, sizeof *graph->ids, why)))
        return false;
    graph->wiring.neurons = (uint32_t)neurons;
    graph->wiring.edges = (uint32_t)edges;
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

struct graph_array graph_array(const struct graph *graph, enum graph_part part) {
    const sk_wiring *wiring = &graph->wiring;
    const struct graph_array arrays[] = {
        [PART_INDPTR] = {"indptr", wiring->indptr, (size_t)wiring->neurons + 1, sizeof *wiring->indptr},
        [PART_TARGETS] = {"targets", wiring->targets, wiring->edges, sizeof *wiring->targets},
        [PART_WEIGHTS] = {"weights", wiring->weights, wiring->edges, sizeof *wiring->weights},
        [PART_IDS] = {"ids", graph->ids, wiring->neurons, sizeof *graph->ids},
    };
    return arrays[part];
}

/* ---- Ids ---- */

static int compare_ids(const void *one, const void *other, void *ids) {
    uint64_t a = ((uint64_t *)ids)[*(const uint32_t *)one], b = ((uint64_t *)ids)[*(const uint32_t *)other];
    return (a > b) - (a < b);
}

static bool index_ids(struct graph *graph, struct fault *why) {
    uint32_t neurons = graph->wiring.neurons;
    if (!(graph->all = arena_array(graph->arena, neurons, sizeof *graph->all, why)))
        return false;
    for (uint32_t i = 0; i < neurons; i++)
        graph->all[i] = i;
    if (!(graph->by_id = arena_copy(graph->arena, graph->all, neurons, sizeof *graph->all, why)))
        return false;
    qsort_r(graph->by_id, neurons, sizeof *graph->by_id, compare_ids, graph->ids);
    for (uint32_t i = 1; i < neurons; i++)
        if (graph->ids[graph->by_id[i - 1]] == graph->ids[graph->by_id[i]])
            return fail(why, FAULT_INVALID, "id %" PRIu64 " is given to two neurons, %u and %u",
                        graph->ids[graph->by_id[i]], graph->by_id[i - 1], graph->by_id[i]);
    return true;
}

static bool find_id(const struct graph *graph, uint64_t id, uint32_t *index) {
    size_t low = 0, high = graph->wiring.neurons - 1;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (graph->ids[graph->by_id[middle]] < id)
            low = middle + 1;
        else
            high = middle;
    }
    *index = graph->by_id[low];
    return graph->ids[*index] == id;
}

bool graph_find_ids(struct arena *arena, const struct graph *graph, const uint64_t *ids, size_t count,
                    struct indices *indices, struct fault *why) {
    uint32_t *found = arena_array(arena, count, sizeof *found, why);
    if (!found)
        return false;
    for (size_t i = 0; i < count; i++) {
        found[i] = i ? found[i - 1] + 1 : 0; /* long lists mostly follow the graph's order */
        if ((found[i] == graph->wiring.neurons || graph->ids[found[i]] != ids[i]) &&
            !find_id(graph, ids[i], &found[i]))
            return fail(why, FAULT_NOT_FOUND, "graph '%s' has no neuron with id %" PRIu64, graph->object.name,
                        ids[i]);
    }
    *indices = (struct indices){found, count};
    return true;
}

/* ---- Completing ---- */

static void summarise(struct graph *graph) {
    const sk_wiring *wiring = &graph->wiring;
    crypto_hash_sha256_state hash;
    crypto_hash_sha256_init(&hash);
    for (size_t i = 0; i <= wiring->neurons; i++) {
        uint64_t offset = wiring->indptr[i];
        crypto_hash_sha256_update(&hash, (const uint8_t *)&offset, sizeof offset);
    }
    for (enum graph_part part = PART_TARGETS; part <= PART_IDS; part++) {
        struct graph_array array = graph_array(graph, part);
        crypto_hash_sha256_update(&hash, array.values, array.count * array.size);
    }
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
    if (!engine_ok(sk_wiring_check(&graph->wiring, &error), &error, why) || !index_ids(graph, why) ||
        !graph_index_groups(graph, why))
        return false;
    summarise(graph);
    return true;
}

/* ---- Devices ---- */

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

uint64_t graph_device_bytes(const struct graph *graph) {
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < graph->object.registry->scheduler->device_count; i++)
        bytes += sk_account_used(&graph->placements[i].memory);
    return bytes;
}
