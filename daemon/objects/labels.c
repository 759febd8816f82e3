/* A graph's groups, annotations and metadata. They live in its arena; the two lists that grow are from
 * malloc. */
#include "daemon/objects/graph.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static bool check_labels(const struct graph *graph, const struct labels *labels, struct fault *why) {
    if (graph->labels.group_count + labels->group_count > MAX_GROUPS ||
        graph->labels.annotation_count + labels->annotation_count > MAX_ANNOTATIONS)
        return fail(why, FAULT_LIMIT, "a graph has at most %d groups and %d annotations", MAX_GROUPS,
                    MAX_ANNOTATIONS);
    for (size_t i = 0; i < labels->group_count; i++)
        if (!name_check(labels->groups[i].name, "a group's name", why))
            return false;
    for (size_t i = 0; i < labels->annotation_count; i++) {
        const struct annotation *annotation = &labels->annotations[i];
        if (!name_check(annotation->column, "an annotation's column", why))
            return false;
        if (annotation->codes.count != graph->wiring.neurons)
            return fail(why, FAULT_INVALID, "annotation '%s' has %zu codes for %u neurons",
                        annotation->column, annotation->codes.count, graph->wiring.neurons);
    }
    size_t bytes = 0;
    for (size_t i = 0; i < labels->metadata_count; i++) {
        if (!name_check(labels->metadata[i].key, "a metadata key", why))
            return false;
        bytes += strlen(labels->metadata[i].key) + strlen(labels->metadata[i].value);
    }
    return bytes <= MAX_METADATA_BYTES ||
           fail(why, FAULT_LIMIT, "the metadata has %zu bytes, and the limit is %" PRIu64, bytes,
                MAX_METADATA_BYTES);
}

/* These replace what they are given with a copy in the arena. */
static bool copy_text(struct arena *arena, const char **text, struct fault *why) {
    return (*text = arena_copy(arena, *text, strlen(*text) + 1, 1, why)) != NULL;
}

static bool copy_indices(struct arena *arena, struct indices *indices, struct fault *why) {
    return (indices->at = arena_copy(arena, indices->at, indices->count, sizeof *indices->at, why)) != NULL;
}

static bool copy_group(struct arena *arena, struct group *group, struct fault *why) {
    if (!copy_text(arena, &group->name, why))
        return false;
    if (group->ids)
        return (group->ids = arena_copy(arena, group->ids, group->neurons.count, sizeof *group->ids, why)) !=
               NULL;
    return group->all || copy_indices(arena, &group->neurons, why);
}

static bool copy_annotation(struct arena *arena, struct annotation *annotation, struct fault *why) {
    if (!copy_text(arena, &annotation->column, why) || !copy_indices(arena, &annotation->codes, why) ||
        !(annotation->values =
              arena_copy(arena, annotation->values, annotation->value_count, sizeof(char *), why)))
        return false;
    for (size_t i = 0; i < annotation->value_count; i++)
        if (!copy_text(arena, (const char **)&annotation->values[i], why))
            return false;
    return true;
}

static bool copy_labels(struct arena *arena, struct labels *labels, struct fault *why) {
    bool copied = (labels->groups =
                       arena_copy(arena, labels->groups, labels->group_count, sizeof *labels->groups, why)) &&
                  (labels->annotations = arena_copy(arena, labels->annotations, labels->annotation_count,
                                                    sizeof *labels->annotations, why)) &&
                  (labels->metadata = arena_copy(arena, labels->metadata, labels->metadata_count,
                                                 sizeof *labels->metadata, why));
    for (size_t i = 0; copied && i < labels->group_count; i++)
        copied = copy_group(arena, &labels->groups[i], why);
    for (size_t i = 0; copied && i < labels->annotation_count; i++)
        copied = copy_annotation(arena, &labels->annotations[i], why);
    for (size_t i = 0; copied && i < labels->metadata_count; i++)
        copied = copy_text(arena, &labels->metadata[i].key, why) &&
                 copy_text(arena, &labels->metadata[i].value, why);
    return copied;
}

static size_t find_annotation(const struct labels *labels, const char *column) {
    size_t place = 0;
    while (place < labels->annotation_count && strcmp(labels->annotations[place].column, column) != 0)
        place++;
    return place;
}

bool graph_add_labels(struct graph *graph, const struct labels *labels, struct fault *why) {
    struct labels added = *labels, *own = &graph->labels;
    if (!check_labels(graph, labels, why) || !copy_labels(graph->arena, &added, why))
        return false;
    for (size_t i = 0; i < added.group_count; i++) {
        own->groups =
            grow_records(own->groups, own->group_count, &graph->group_capacity, sizeof *own->groups);
        own->groups[own->group_count++] = added.groups[i];
    }
    for (size_t i = 0; i < added.annotation_count; i++) {
        size_t place = find_annotation(own, added.annotations[i].column);
        own->annotations =
            grow_records(own->annotations, place, &graph->annotation_capacity, sizeof *own->annotations);
        own->annotations[place] = added.annotations[i];
        own->annotation_count += place == own->annotation_count;
    }
    if (added.metadata_count) {
        own->metadata = added.metadata;
        own->metadata_count = added.metadata_count;
    }
    return true;
}

/* By name, then in the order they came. */
static int compare_groups(const void *one, const void *other) {
    const struct group *a = *(struct group *const *)one, *b = *(struct group *const *)other;
    int order = strcmp(a->name, b->name);
    return order ? order : (a > b) - (a < b);
}

static void sort_groups(const struct labels *labels, struct group **sorted) {
    for (size_t i = 0; i < labels->group_count; i++)
        sorted[i] = &labels->groups[i];
    qsort(sorted, labels->group_count, sizeof *sorted, compare_groups);
}

static void drop_replaced_groups(struct labels *labels, struct group **sorted) {
    size_t count = labels->group_count;
    sort_groups(labels, sorted);
    for (size_t i = 0; i + 1 < count; i++)
        if (strcmp(sorted[i]->name, sorted[i + 1]->name) == 0)
            sorted[i]->name = NULL;
    labels->group_count = 0;
    for (size_t i = 0; i < count; i++)
        if (labels->groups[i].name)
            labels->groups[labels->group_count++] = labels->groups[i];
}

bool graph_index_groups(struct graph *graph, struct fault *why) {
    struct labels *labels = &graph->labels;
    if (!(graph->groups_by_name =
              arena_array(graph->arena, labels->group_count, sizeof(struct group *), why)))
        return false;
    drop_replaced_groups(labels, graph->groups_by_name);
    sort_groups(labels, graph->groups_by_name);
    for (size_t i = 0; i < labels->group_count; i++) {
        struct group *group = &labels->groups[i];
        if (group->all)
            group->neurons = (struct indices){graph->all, graph->wiring.neurons};
        if (group->ids &&
            !graph_find_ids(graph->arena, graph, group->ids, group->neurons.count, &group->neurons, why))
            return fail_within(why, "group '%s'", group->name);
        group->ids = NULL;
    }
    return true;
}

static int compare_name(const void *name, const void *group) {
    return strcmp(name, (*(struct group *const *)group)->name);
}

const struct group *graph_group(const struct graph *graph, const char *name, struct fault *why) {
    struct group **found =
        bsearch(name, graph->groups_by_name, graph->labels.group_count, sizeof *found, compare_name);
    if (!found)
        fail(why, FAULT_NOT_FOUND, "graph '%s' has no group named '%.255s'", graph->object.name, name);
    return found ? *found : NULL;
}

const struct annotation *graph_annotation(const struct graph *graph, const char *column, struct fault *why) {
    size_t place = find_annotation(&graph->labels, column);
    if (place < graph->labels.annotation_count)
        return &graph->labels.annotations[place];
    fail(why, FAULT_NOT_FOUND, "graph '%s' has no annotation named '%.255s'", graph->object.name, column);
    return NULL;
}
