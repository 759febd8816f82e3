#include "daemon/codec/graph.h"

PB(Ref) *ref_encode(struct arena *arena, const struct object *object) {
    PB(Ref) *ref = PB_NEW(arena, ref);
    ref->id = object->id;
    ref->name = arena_text(arena, object->name);
    ref->owner = arena_text(arena, object->owner->name);
    return ref;
}

PB(Grant) **grants_encode(struct arena *arena, const struct object *object, size_t *count) {
    PB(Grant) **grants = arena_record(arena, object->grant_count * sizeof *grants);
    for (size_t i = 0; i < object->grant_count; i++) {
        grants[i] = PB_NEW(arena, grant);
        grants[i]->user = arena_text(arena, object->grants[i].user);
        grants[i]->access = (PB(Access))object->grants[i].access;
    }
    *count = object->grant_count;
    return grants;
}

/* ---- Labels ---- */

static bool group_decode(struct arena *arena, const struct graph *graph, const PB(Group) *message,
                         struct group *group, struct fault *why) {
    const PB(Neurons) *neurons = message->neurons;
    *group = (struct group){.name = message->name, .all = neurons_are_all(neurons)};
    if (!neurons || neurons->by_case == PB_ENUM(NEURONS__BY_ALL) || !neurons->by_case)
        return true;
    if (neurons->by_case == PB_ENUM(NEURONS__BY_GROUP))
        return fail(why, FAULT_INVALID, "group '%.255s' must list its neurons, not name another group",
                    group->name);
    if (neurons->by_case == PB_ENUM(NEURONS__BY_IDS)) {
        group->ids = array_data(neurons->ids);
        group->neurons.count = array_count(neurons->ids);
    }
    return (neurons->by_case == PB_ENUM(NEURONS__BY_IDS)
                ? array_check(neurons->ids, TYPE_BIT(U64), "neuron ids", why)
                : neurons_decode(arena, graph, neurons, &group->neurons, why)) ||
           fail_within(why, "group '%.255s'", group->name);
}

static bool annotation_decode(const PB(Annotation) *message, struct annotation *annotation,
                              struct fault *why) {
    *annotation = (struct annotation){
        .column = message->column, .values = message->values, .value_count = message->n_values};
    return (array_check(message->codes, TYPE_BIT(U32), "the codes", why) &&
            indices_decode(NULL, message->codes, message->n_values, "the codes", &annotation->codes, why)) ||
           fail_within(why, "annotation '%.255s'", message->column);
}

bool labels_decode(struct arena *arena, const struct graph *graph, const PB(GraphLabels) *message,
                   struct labels *labels, struct fault *why) {
    *labels = (struct labels){.group_count = message->n_groups,
                              .annotation_count = message->n_annotations,
                              .metadata_count = message->n_metadata};
    bool sound = (labels->groups = arena_array(arena, message->n_groups, sizeof *labels->groups, why)) &&
                 (labels->annotations =
                      arena_array(arena, message->n_annotations, sizeof *labels->annotations, why)) &&
                 (labels->metadata = arena_array(arena, message->n_metadata, sizeof *labels->metadata, why));
    for (size_t i = 0; sound && i < message->n_groups; i++)
        sound = group_decode(arena, graph, message->groups[i], &labels->groups[i], why);
    for (size_t i = 0; sound && i < message->n_annotations; i++)
        sound = annotation_decode(message->annotations[i], &labels->annotations[i], why);
    for (size_t i = 0; sound && i < message->n_metadata; i++)
        labels->metadata[i] = (struct metadata){message->metadata[i]->key, message->metadata[i]->value};
    return sound;
}

PB(Annotation) *annotation_encode(struct arena *arena, const struct annotation *annotation) {
    PB(Annotation) *message = PB_NEW(arena, annotation);
    message->column = (char *)annotation->column;
    message->values = annotation->values;
    message->n_values = annotation->value_count;
    message->codes = indices_encode(arena, annotation->codes);
    return message;
}

static PB(Metadata) **metadata_encode(struct arena *arena, const struct labels *labels, size_t *count) {
    PB(Metadata) **entries = arena_record(arena, labels->metadata_count * sizeof *entries);
    for (*count = 0; *count < labels->metadata_count; ++*count) {
        PB(Metadata) *entry = entries[*count] = PB_NEW(arena, metadata);
        entry->key = arena_text(arena, labels->metadata[*count].key);
        entry->value = arena_text(arena, labels->metadata[*count].value);
    }
    return entries;
}

PB(GraphLabels) *labels_encode(struct arena *arena, const struct graph *graph) {
    const struct labels *labels = &graph->labels;
    PB(GraphLabels) *message = PB_NEW(arena, graph_labels);
    PB_LIST(arena, message, groups, labels->group_count);
    for (size_t i = 0; i < labels->group_count; i++) {
        message->groups[i] = PB_NEW(arena, group);
        message->groups[i]->name = (char *)labels->groups[i].name;
        message->groups[i]->neurons = neurons_encode(arena, graph, labels->groups[i].neurons);
    }
    PB_LIST(arena, message, annotations, labels->annotation_count);
    for (size_t i = 0; i < labels->annotation_count; i++)
        message->annotations[i] = annotation_encode(arena, &labels->annotations[i]);
    message->metadata = metadata_encode(arena, labels, &message->n_metadata);
    return message;
}

/* ---- Uploads ---- */

PB(DataType) graph_part_type(enum graph_part part) {
    return part == PART_WEIGHTS ? PB_TYPE(I16) : part == PART_IDS ? PB_TYPE(U64) : PB_TYPE(U32);
}

bool chunk_decode(struct arena *arena, const struct graph *graph, const PB(UploadChunk) *message,
                  struct chunk *chunk, struct fault *why) {
    PB(GraphLabels) labels = SPIKED__V1__GRAPH_LABELS__INIT;
    labels.n_groups = message->n_groups;
    labels.groups = message->groups;
    labels.n_annotations = message->n_annotations;
    labels.annotations = message->annotations;
    *chunk = (struct chunk){(enum graph_part)message->part,
                            message->offset,
                            array_data(message->values),
                            array_count(message->values),
                            {0}};
    if (chunk->values && !chunk->part)
        return fail(why, FAULT_INVALID, "the chunk has values, but does not say of which part");
    const char *name = chunk->values ? graph_array(graph, chunk->part).name : "";
    struct indices offsets = {chunk->values, chunk->count};
    if (chunk->part == PART_INDPTR
            ? !indices_decode(arena, message->values, UINT32_MAX, name, &offsets, why)
            : !array_check(message->values, 1U << graph_part_type(chunk->part), name, why))
        return false;
    chunk->values = offsets.at;
    return labels_decode(arena, graph, &labels, &chunk->labels, why);
}

/* ---- Edits ---- */

static bool edit_decode(struct arena *arena, const struct graph *parent, const PB(EdgeEdit) *message,
                        sk_edge_edit *edit, struct fault *why) {
    static const uint32_t no_edges[1];
    *edit = (sk_edge_edit){.scale = message->scale};
    if (message->edges_case == PB_ENUM(EDGE_EDIT__EDGES_BETWEEN))
        return pathway_decode(arena, parent, message->between->sources, message->between->targets,
                              &edit->pathway, why);
    if (!message->edges_case)
        return fail(why, FAULT_INVALID, "it chooses no edges");
    struct indices edges;
    if (!indices_decode(arena, message->indices, parent->wiring.edges, "the edges", &edges, why))
        return false;
    edit->edges = edges.count ? edges.at : no_edges;
    edit->edge_count = edges.count;
    return true;
}

sk_edge_edit *edits_decode(struct arena *arena, const struct graph *parent, const PB(DeriveGraph) *message,
                           struct fault *why) {
    if (message->n_edits > MAX_EDITS) {
        fail(why, FAULT_LIMIT, "there are %zu edits, and the limit is %d", message->n_edits, MAX_EDITS);
        return NULL;
    }
    sk_edge_edit *edits = arena_record(arena, message->n_edits * sizeof *edits);
    for (size_t i = 0; edits && i < message->n_edits; i++)
        if (!edit_decode(arena, parent, message->edits[i], &edits[i], why) &&
            !fail_within(why, "edit %zu", i))
            edits = NULL;
    return edits;
}

/* ---- Describing ---- */

/* All of it is copied, so that a reply held for a retry does not need a deleted graph. */
PB(GraphInfo) *graph_encode(struct arena *arena, const struct graph *graph, bool with_holders) {
    const struct object *object = &graph->object;
    const struct labels *labels = &graph->labels;
    PB(GraphInfo) *info = PB_NEW(arena, graph_info);
    info->id = object->id;
    info->name = arena_text(arena, object->name);
    info->owner = arena_text(arena, object->owner->name);
    info->neurons = graph->wiring.neurons;
    info->edges = graph->wiring.edges;
    info->synapses = graph->synapses;
    info->digest = arena_text(arena, graph->digest);
    info->device_bytes = graph_device_bytes(graph);
    info->networks = (uint32_t)graph->networks;
    info->grants = grants_encode(arena, object, &info->n_grants);
    info->metadata = metadata_encode(arena, labels, &info->n_metadata);
    PB_LIST(arena, info, groups, labels->group_count);
    for (size_t i = 0; i < labels->group_count; i++) {
        info->groups[i] = PB_NEW(arena, group_info);
        info->groups[i]->name = arena_text(arena, labels->groups[i].name);
        info->groups[i]->neurons = labels->groups[i].neurons.count;
    }
    PB_LIST(arena, info, annotations, labels->annotation_count);
    for (size_t i = 0; i < labels->annotation_count; i++)
        info->annotations[i] = arena_text(arena, labels->annotations[i].column);
    size_t count = 0;
    const struct holder *holders = with_holders ? graph_holders(arena, graph, &count) : NULL;
    PB_LIST(arena, info, holders, count);
    for (size_t i = 0; i < count; i++) {
        info->holders[i] = PB_NEW(arena, holder);
        info->holders[i]->user = arena_text(arena, holders[i].user->name);
        info->holders[i]->networks = holders[i].networks;
        info->holders[i]->jobs = holders[i].jobs;
    }
    return info;
}
