/* A graph's groups, annotations and metadata. They live in its arena; the two lists of them are from malloc.
 */
#include "daemon/graph/graph.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static bool check_annotation(const struct graph *graph, const PB(Annotation) *annotation, struct fault *why) {
    if (!name_check(annotation->column, "an annotation's column", why))
        return false;
    struct indices codes;
    if (!array_check(annotation->codes, TYPE_BIT(U32), "the codes", why) ||
        !array_indices(NULL, annotation->codes, annotation->n_values, "the codes", &codes, why))
        return fail_within(why, "annotation '%s'", annotation->column);
    return codes.count == graph->wiring.neurons ||
           fail(why, FAULT(INVALID), "annotation '%s' has %zu codes for %u neurons", annotation->column,
                codes.count, graph->wiring.neurons);
}

static bool check_labels(const struct graph *graph, const PB(GraphLabels) *labels, struct fault *why) {
    if (graph->labels.n_groups + labels->n_groups > MAX_GROUPS ||
        graph->labels.n_annotations + labels->n_annotations > MAX_ANNOTATIONS)
        return fail(why, FAULT(LIMIT), "a graph has at most %d groups and %d annotations", MAX_GROUPS,
                    MAX_ANNOTATIONS);
    for (size_t i = 0; i < labels->n_groups; i++)
        if (!name_check(labels->groups[i]->name, "a group's name", why))
            return false;
    for (size_t i = 0; i < labels->n_annotations; i++)
        if (!check_annotation(graph, labels->annotations[i], why))
            return false;
    size_t bytes = 0;
    for (size_t i = 0; i < labels->n_metadata; i++) {
        if (!name_check(labels->metadata[i]->key, "a metadata key", why))
            return false;
        bytes += protobuf_c_message_get_packed_size(&labels->metadata[i]->base);
    }
    return bytes <= MAX_METADATA_BYTES ||
           fail(why, FAULT(LIMIT), "the metadata has %zu bytes, and the limit is %" PRIu64, bytes,
                MAX_METADATA_BYTES);
}

static size_t find_annotation(const PB(GraphLabels) *labels, const char *column) {
    size_t place = 0;
    while (place < labels->n_annotations && strcmp(labels->annotations[place]->column, column) != 0)
        place++;
    return place;
}

bool graph_add_labels(struct graph *graph, const PB(GraphLabels) *labels, struct fault *why) {
    const PB(GraphLabels) *added =
        check_labels(graph, labels, why) ? message_copy(graph->arena, &labels->base, why) : NULL;
    if (!added)
        return false;
    PB(GraphLabels) *own = &graph->labels;
    for (size_t i = 0; i < added->n_groups; i++) {
        own->groups = grow_records(own->groups, own->n_groups, &graph->group_capacity, sizeof *own->groups);
        own->groups[own->n_groups++] = added->groups[i];
    }
    for (size_t i = 0; i < added->n_annotations; i++) {
        size_t place = find_annotation(own, added->annotations[i]->column);
        own->annotations =
            grow_records(own->annotations, place, &graph->annotation_capacity, sizeof *own->annotations);
        own->annotations[place] = added->annotations[i];
        own->n_annotations += place == own->n_annotations;
    }
    if (added->n_metadata) {
        own->metadata = added->metadata;
        own->n_metadata = added->n_metadata;
    }
    return true;
}

/* Of places in the list of groups: by name, then in the order they came. */
static int compare_places(const void *one, const void *other) {
    PB(Group) **a = *(PB(Group) **const *)one, **b = *(PB(Group) **const *)other;
    int order = strcmp((*a)->name, (*b)->name);
    return order ? order : (a > b) - (a < b);
}

/* Keeps the last group of each name. */
static bool sort_groups(struct graph *graph, PB(Group) ***sorted, struct fault *why) {
    PB(GraphLabels) *labels = &graph->labels;
    size_t count = labels->n_groups, kept = 0;
    PB(Group) ***places = new_array(count, sizeof *places, why);
    if (!places || !(*sorted = arena_array(graph->arena, count, sizeof **sorted, why))) {
        free(places);
        return false;
    }
    for (size_t i = 0; i < count; i++)
        places[i] = &labels->groups[i];
    qsort(places, count, sizeof *places, compare_places);
    for (size_t i = 0; i < count; i++) {
        if (i + 1 < count && strcmp((*places[i])->name, (*places[i + 1])->name) == 0)
            *places[i] = NULL;
        else
            (*sorted)[kept++] = *places[i];
    }
    free(places);
    labels->n_groups = 0;
    for (size_t i = 0; i < count; i++)
        if (labels->groups[i])
            labels->groups[labels->n_groups++] = labels->groups[i];
    return true;
}

bool graph_index_groups(struct graph *graph, struct fault *why) {
    PB(Group) **sorted;
    if (!sort_groups(graph, &sorted, why))
        return false;
    for (size_t i = 0; i < graph->labels.n_groups; i++) {
        PB(Group) *group = graph->labels.groups[i];
        struct indices indices;
        if (group->neurons && group->neurons->by_case == SPIKED__V1__NEURONS__BY_GROUP)
            return fail(why, FAULT(INVALID), "group '%s' must list its neurons, not name another group",
                        group->name);
        if (!neurons_resolve(graph->arena, graph, group->neurons, &indices, why))
            return fail_within(why, "group '%s'", group->name);
        group->neurons = neurons_message(graph->arena, indices);
    }
    graph->groups_by_name = sorted;
    return true;
}

static int compare_name(const void *name, const void *group) {
    return strcmp(name, (*(PB(Group) *const *)group)->name);
}

const PB(Group) *graph_group(const struct graph *graph, const char *name, struct fault *why) {
    PB(Group) **found =
        bsearch(name, graph->groups_by_name, graph->labels.n_groups, sizeof *found, compare_name);
    if (!found)
        fail(why, FAULT(NOT_FOUND), "graph '%s' has no group named '%.255s'", graph->object.name, name);
    return found ? *found : NULL;
}

const PB(Annotation) *graph_annotation(const struct graph *graph, const char *column, struct fault *why) {
    size_t place = find_annotation(&graph->labels, column);
    if (place < graph->labels.n_annotations)
        return graph->labels.annotations[place];
    fail(why, FAULT(NOT_FOUND), "graph '%s' has no annotation named '%.255s'", graph->object.name, column);
    return NULL;
}
