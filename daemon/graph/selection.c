/* From the ways that a client names neurons to their indices. */
#include "daemon/graph/graph.h"

#include <inttypes.h>
#include <stdlib.h>

#define BY(way) SPIKED__V1__NEURONS__BY_##way

static int compare_ids(const void *one, const void *other, void *ids) {
    uint64_t a = ((uint64_t *)ids)[*(const uint32_t *)one], b = ((uint64_t *)ids)[*(const uint32_t *)other];
    return (a > b) - (a < b);
}

static uint32_t *all_indices(struct arena *arena, const struct graph *graph, struct fault *why) {
    uint32_t *indices = arena_array(arena, graph->wiring.neurons, sizeof *indices, why);
    for (uint32_t i = 0; indices && i < graph->wiring.neurons; i++)
        indices[i] = i;
    return indices;
}

bool graph_index_ids(struct graph *graph, struct fault *why) {
    uint32_t neurons = graph->wiring.neurons;
    if (!arena_charge(graph->arena, neurons * sizeof *graph->all, why) ||
        !(graph->all = all_indices(graph->all_arena, graph, why)) ||
        !(graph->by_id = all_indices(graph->arena, graph, why)))
        return false;
    qsort_r(graph->by_id, neurons, sizeof *graph->by_id, compare_ids, graph->ids);
    for (uint32_t i = 1; i < neurons; i++)
        if (graph->ids[graph->by_id[i - 1]] == graph->ids[graph->by_id[i]])
            return fail(why, FAULT(INVALID), "id %" PRIu64 " is given to two neurons, %u and %u",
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

static bool resolve_ids(struct arena *arena, const struct graph *graph, const PB(Array) *array,
                        struct indices *indices, struct fault *why) {
    if (!array_check(array, TYPE_BIT(U64), "neuron ids", why))
        return false;
    const uint64_t *ids = array_data(array);
    size_t count = array_count(array);
    uint32_t *found = arena_array(arena, count, sizeof *found, why);
    if (!found)
        return false;
    for (size_t i = 0; i < count; i++)
        if (!find_id(graph, ids[i], &found[i]))
            return fail(why, FAULT(NOT_FOUND), "graph '%s' has no neuron with id %" PRIu64,
                        graph->object.name, ids[i]);
    *indices = (struct indices){found, count};
    return true;
}

bool neurons_are_all(const PB(Neurons) *neurons) {
    return neurons && neurons->by_case == BY(ALL) && neurons->all;
}

bool neurons_resolve(struct arena *arena, const struct graph *graph, const PB(Neurons) *neurons,
                     struct indices *indices, struct fault *why) {
    *indices = (struct indices){0};
    if (neurons_are_all(neurons)) {
        arena_keep(arena, graph->all_arena);
        *indices = (struct indices){graph->all, graph->wiring.neurons};
        return true;
    }
    switch (neurons ? neurons->by_case : BY(_NOT_SET)) {
    case BY(INDICES):
        return array_indices(arena, neurons->indices, graph->wiring.neurons, "the neurons", indices, why);
    case BY(IDS):
        return resolve_ids(arena, graph, neurons->ids, indices, why);
    case BY(GROUP): {
        const PB(Group) *group = graph_group(graph, neurons->group, why);
        if (group)
            *indices = neurons_indices(group->neurons);
        return group != NULL;
    }
    default:
        return true;
    }
}

size_t neurons_count(const struct graph *graph, const PB(Neurons) *neurons) {
    switch (neurons ? neurons->by_case : BY(_NOT_SET)) {
    case BY(INDICES):
        return array_count(neurons->indices);
    case BY(IDS):
        return array_count(neurons->ids);
    case BY(GROUP): {
        struct fault ignored;
        const PB(Group) *group = graph_group(graph, neurons->group, &ignored);
        return group ? neurons_indices(group->neurons).count : 0;
    }
    default:
        return neurons_are_all(neurons) ? graph->wiring.neurons : 0;
    }
}

PB(Neurons) *neurons_message(struct arena *arena, struct indices indices) {
    PB(Neurons) *neurons = PB_NEW(arena, neurons);
    neurons->by_case = BY(INDICES);
    neurons->indices = array_wrap(arena, PB_TYPE(U32), indices.at, indices.count);
    return neurons;
}

PB(Neurons) *neurons_copy(struct arena *arena, const struct graph *graph, const PB(Neurons) *neurons,
                          struct fault *why) {
    struct arena *scratch = arena_new(NULL);
    struct indices indices;
    bool copied = neurons_resolve(scratch, graph, neurons, &indices, why) &&
                  (indices.at = arena_copy(arena, indices.at, indices.count, sizeof *indices.at, why));
    arena_release(scratch);
    return copied ? neurons_message(arena, indices) : NULL;
}

struct indices neurons_indices(const PB(Neurons) *neurons) {
    return (struct indices){array_data(neurons->indices), array_count(neurons->indices)};
}

bool pathway_resolve(struct arena *arena, const struct graph *graph, const PB(Neurons) *sources,
                     const PB(Neurons) *targets, sk_pathway *pathway, struct fault *why) {
    struct indices from, to;
    if (!sources || !targets)
        return fail(why, FAULT(INVALID), "a pathway needs both sources and targets");
    if (!neurons_resolve(arena, graph, sources, &from, why) ||
        !neurons_resolve(arena, graph, targets, &to, why))
        return false;
    *pathway = (sk_pathway){
        .sources = from.at, .source_count = from.count, .targets = to.at, .target_count = to.count};
    return true;
}
