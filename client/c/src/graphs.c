/* Calls about graphs. An upload that fails is abandoned, so that the server frees it at once. */
#include "convert.h"

#include <stdio.h>
#include <string.h>

static spiked_named_group decode_group(spiked_client *client, const Spiked__V1__GroupInfo *group) {
    (void)client;
    return (spiked_named_group){group->name, {.count = group->neurons}};
}

static spiked_metadata decode_metadata(spiked_client *client, const Spiked__V1__Metadata *metadata) {
    (void)client;
    return (spiked_metadata){metadata->key, metadata->value};
}

static spiked_holder decode_holder(spiked_client *client, const Spiked__V1__Holder *holder) {
    (void)client;
    return (spiked_holder){holder->user, holder->networks, holder->jobs};
}

static spiked_graph_info decode_graph(spiked_client *client, const Spiked__V1__GraphInfo *graph) {
    spiked_graph_info info = {
        .ref = {.id = graph->id},
        .name = graph->name,
        .owner = graph->owner,
        .neurons = graph->neurons,
        .edges = graph->edges,
        .synapses = graph->synapses,
        .digest = graph->digest,
        .device_bytes = graph->device_bytes,
        .networks = graph->networks,
        .group_count = graph->n_groups,
        .annotations = (const char *const *)graph->annotations,
        .annotation_count = graph->n_annotations,
        .metadata_count = graph->n_metadata,
        .grant_count = graph->n_grants,
        .holder_count = graph->n_holders,
    };
    DECODE_EACH(client, spiked_named_group, info.groups, graph->groups, graph->n_groups, decode_group);
    DECODE_EACH(client, spiked_metadata, info.metadata, graph->metadata, graph->n_metadata, decode_metadata);
    DECODE_EACH(client, spiked_grant, info.grants, graph->grants, graph->n_grants, decode_grant);
    DECODE_EACH(client, spiked_holder, info.holders, graph->holders, graph->n_holders, decode_holder);
    return info;
}

static spiked_status return_graph(spiked_client *client, const Spiked__V1__GraphInfo *graph,
                                  spiked_graph_info *info) {
    if (info)
        *info = decode_graph(client, graph);
    return SPIKED_OK;
}

static Spiked__V1__Metadata *encode_metadata(spiked_client *client, const spiked_metadata *metadata) {
    Spiked__V1__Metadata *message = NEW(client, metadata);
    message->key = (char *)metadata->key;
    message->value = (char *)metadata->value;
    return message;
}

static Spiked__V1__Group *encode_group(spiked_client *client, const spiked_named_group *group) {
    Spiked__V1__Group *message = NEW(client, group);
    message->name = (char *)group->name;
    message->neurons = encode_neurons(client, &group->neurons);
    return message;
}

static Spiked__V1__Annotation *encode_annotation(spiked_client *client, const spiked_annotation *annotation) {
    Spiked__V1__Annotation *message = NEW(client, annotation);
    message->column = (char *)annotation->column;
    message->values = encode_texts(client, annotation->values, annotation->value_count, "annotation->values");
    message->n_values = annotation->value_count;
    message->codes = encode_array(client, spiked_u32(annotation->codes, annotation->code_count));
    return message;
}

static Spiked__V1__UploadChunk *new_chunk(spiked_client *client, uint64_t upload) {
    Spiked__V1__UploadChunk *chunk = NEW(client, upload_chunk);
    chunk->upload = upload;
    return chunk;
}

static void send_arrays(spiked_client *client, uint64_t upload, const spiked_graph *graph) {
    const spiked_array parts[] = {[SPIKED_INDPTR] = graph->indptr,
                                  [SPIKED_TARGETS] = graph->targets,
                                  [SPIKED_WEIGHTS] = graph->weights,
                                  [SPIKED_IDS] = graph->ids};
    uint64_t sent = 0, total = 0;
    for (int part = SPIKED_INDPTR; part <= SPIKED_IDS; part++)
        total += parts[part].count ? parts[part].count * type_bytes(client, parts[part].type) : 0;
    for (int part = SPIKED_INDPTR; part <= SPIKED_IDS; part++) {
        spiked_array whole = parts[part], piece = whole;
        require(client, whole.data, whole.count, "an array's data");
        for (size_t offset = 0; offset < whole.count; offset += piece.count) {
            size_t size = type_bytes(client, whole.type), most = chunk_bytes(client) / size;
            piece.data = (const char *)whole.data + offset * size;
            piece.count = whole.count - offset < most ? whole.count - offset : most;
            Spiked__V1__UploadChunk *chunk = new_chunk(client, upload);
            chunk->part = part;
            chunk->offset = offset;
            chunk->values = encode_array(client, piece);
            RPC(client, UPLOAD_CHUNK, chunk, DONE);
            sent += piece.count * size;
            if (graph->progress && !graph->progress(graph->context, sent, total))
                FAIL(client, SPIKED_GAVE_UP, "the upload was abandoned");
        }
    }
}

static void send_labels(spiked_client *client, uint64_t upload, const spiked_graph *graph) {
    require(client, graph->groups, graph->group_count, "graph->groups");
    require(client, graph->annotations, graph->annotation_count, "graph->annotations");
    for (size_t i = 0; i < graph->group_count; i++) {
        Spiked__V1__UploadChunk *chunk = new_chunk(client, upload);
        ENCODE_EACH(client, chunk, groups, &graph->groups[i], 1, encode_group);
        RPC(client, UPLOAD_CHUNK, chunk, DONE);
    }
    for (size_t i = 0; i < graph->annotation_count; i++) {
        Spiked__V1__UploadChunk *chunk = new_chunk(client, upload);
        ENCODE_EACH(client, chunk, annotations, &graph->annotations[i], 1, encode_annotation);
        RPC(client, UPLOAD_CHUNK, chunk, DONE);
    }
}

/* With a `description`, `graph` gives only the name. */
static spiked_status upload(spiked_client *client, const spiked_graph *graph, const spiked_array *description,
                            uint64_t *id, spiked_graph_info *info) {
    ENTER(client);
    require(client, graph, 1, "graph");
    if (description)
        graph = graph_of_populations(client, graph->name, *description);
    if (!graph->indptr.count)
        return failure(SPIKED_INVALID, "indptr is empty; it has one element more than there are neurons");
    if (graph->weights.count != graph->targets.count)
        return failure(SPIKED_INVALID, "there are %zu targets but %zu weights", graph->targets.count,
                       graph->weights.count);
    Spiked__V1__BeginUpload *begin = NEW(client, begin_upload);
    begin->name = (char *)graph->name;
    begin->neurons = graph->indptr.count - 1;
    begin->edges = graph->targets.count;
    ENCODE_EACH(client, begin, metadata, graph->metadata, graph->metadata_count, encode_metadata);
    const Spiked__V1__Upload *begun = RPC(client, BEGIN_UPLOAD, begin, UPLOAD);
    *id = begun->id;
    send_arrays(client, *id, graph);
    send_labels(client, *id, graph);
    Spiked__V1__FinishUpload *finish = NEW(client, finish_upload);
    finish->upload = *id;
    return return_graph(client, RPC(client, FINISH_UPLOAD, finish, GRAPH), info);
}

static spiked_status abandon(spiked_client *client, uint64_t id) {
    ENTER(client);
    Spiked__V1__FinishUpload *finish = NEW(client, finish_upload);
    finish->upload = id;
    finish->abandon = true;
    RPC(client, FINISH_UPLOAD, finish, DONE);
    return SPIKED_OK;
}

static spiked_status upload_or_abandon(spiked_client *client, const spiked_graph *graph,
                                       const spiked_array *description, spiked_graph_info *info) {
    uint64_t id = 0;
    spiked_status status = upload(client, graph, description, &id, info);
    if (!status || !id || !client->channel)
        return status;
    char cause[1024];
    snprintf(cause, sizeof cause, "%s", spiked_error());
    abandon(client, id);
    return failure(status, "%s", cause);
}

spiked_status spiked_upload_graph(spiked_client *client, const spiked_graph *graph, spiked_graph_info *info) {
    return upload_or_abandon(client, graph, NULL, info);
}

spiked_status spiked_upload_populations(spiked_client *client, const char *name, spiked_array description,
                                        spiked_graph_info *info) {
    return upload_or_abandon(client, &(spiked_graph){.name = name}, &description, info);
}

spiked_status spiked_generate_graph(spiked_client *client, const char *name, uint64_t neurons, uint64_t edges,
                                    uint64_t seed, spiked_graph_info *info) {
    ENTER(client);
    Spiked__V1__GenerateGraph *call = NEW(client, generate_graph);
    call->name = (char *)name;
    call->neurons = neurons;
    call->edges = edges;
    call->seed = seed;
    return return_graph(client, RPC(client, GENERATE_GRAPH, call, GRAPH), info);
}

static Spiked__V1__EdgeEdit *encode_edit(spiked_client *client, const spiked_edge_edit *edit) {
    Spiked__V1__EdgeEdit *message = NEW(client, edge_edit);
    message->scale = edit->scale;
    if (array_given(edit->edges)) {
        refuse_unused(client, neurons_given(edit->sources), "sources", "beside `edges`");
        refuse_unused(client, neurons_given(edit->targets), "targets", "beside `edges`");
        message->edges_case = SPIKED__V1__EDGE_EDIT__EDGES_INDICES;
        message->indices = encode_array(client, edit->edges);
    } else {
        message->edges_case = SPIKED__V1__EDGE_EDIT__EDGES_BETWEEN;
        message->between = NEW(client, pathway);
        message->between->sources = encode_neurons(client, &edit->sources);
        message->between->targets = encode_neurons(client, &edit->targets);
    }
    return message;
}

spiked_status spiked_derive_graph(spiked_client *client, spiked_ref parent, const char *name,
                                  const spiked_edge_edit *edits, size_t edit_count, spiked_graph_info *info) {
    ENTER(client);
    Spiked__V1__DeriveGraph *call = NEW(client, derive_graph);
    call->parent = encode_ref(client, parent);
    call->name = (char *)name;
    ENCODE_EACH(client, call, edits, edits, edit_count, encode_edit);
    return return_graph(client, RPC(client, DERIVE_GRAPH, call, GRAPH), info);
}

spiked_status spiked_list_graphs(spiked_client *client, const spiked_graph_info **graphs, size_t *count) {
    ENTER(client);
    const Spiked__V1__GraphList *reply = RPC(client, LIST_GRAPHS, NEW(client, empty), GRAPHS);
    RETURN_LIST(client, spiked_graph_info, graphs, count, reply->graphs, reply->n_graphs, decode_graph);
}

spiked_status spiked_describe_graph(spiked_client *client, spiked_ref graph, spiked_graph_info *info) {
    ENTER(client);
    return return_graph(client, RPC(client, DESCRIBE_GRAPH, encode_ref(client, graph), GRAPH), info);
}

static Spiked__V1__ReadGraph *new_read(spiked_client *client, spiked_ref graph,
                                       Spiked__V1__ReadGraph__WhatCase what) {
    Spiked__V1__ReadGraph *call = NEW(client, read_graph);
    call->graph = encode_ref(client, graph);
    call->what_case = what;
    return call;
}

spiked_status spiked_read_graph(spiked_client *client, spiked_ref graph, spiked_graph_part part,
                                spiked_array *values) {
    static const spiked_type types[] = {[SPIKED_INDPTR] = SPIKED_U64,
                                        [SPIKED_TARGETS] = SPIKED_U32,
                                        [SPIKED_WEIGHTS] = SPIKED_I16,
                                        [SPIKED_IDS] = SPIKED_U64};
    ENTER(client);
    if (part < SPIKED_INDPTR || part > SPIKED_IDS)
        return failure(SPIKED_INVALID, "a graph has no part %d", part);
    const Spiked__V1__GraphInfo *info = RPC(client, DESCRIBE_GRAPH, encode_ref(client, graph), GRAPH);
    size_t count = part == SPIKED_INDPTR ? info->neurons + 1
                   : part == SPIKED_IDS  ? info->neurons
                                         : info->edges;
    Spiked__V1__ReadGraph *call =
        new_read(client, (spiked_ref){.id = info->id}, SPIKED__V1__READ_GRAPH__WHAT_PART);
    call->part = (Spiked__V1__GraphPart)part;
    spiked_type type = types[part];
    char *whole = allocate(client, count, type_bytes(client, type));
    while (call->offset < count) {
        const Spiked__V1__GraphData *reply = RPC(client, READ_GRAPH, call, GRAPH_DATA);
        spiked_array piece = decode_array(client, reply->values);
        if (!call->offset && part == SPIKED_INDPTR && piece.type == SPIKED_U32)
            type = SPIKED_U32;
        if (piece.type != type || !piece.count || piece.count > count - call->offset)
            return failure(SPIKED_PROTOCOL, "the server sent the wrong piece of the graph");
        size_t size = type_bytes(client, type);
        memcpy(whole + call->offset * size, piece.data, piece.count * size);
        call->offset += piece.count;
    }
    if (values)
        *values = (spiked_array){type, whole, count};
    return SPIKED_OK;
}

spiked_status spiked_read_group(spiked_client *client, spiked_ref graph, const char *name,
                                spiked_neurons *indices) {
    ENTER(client);
    Spiked__V1__ReadGraph *call = new_read(client, graph, SPIKED__V1__READ_GRAPH__WHAT_GROUP);
    call->group = (char *)name;
    const Spiked__V1__GraphData *reply = RPC(client, READ_GRAPH, call, GRAPH_DATA);
    size_t count;
    const uint32_t *members = decode_typed(client, reply->values, SPIKED_U32, &count);
    if (indices)
        *indices = spiked_indices(members, count);
    return SPIKED_OK;
}

spiked_status spiked_read_annotation(spiked_client *client, spiked_ref graph, const char *column,
                                     spiked_annotation *annotation) {
    ENTER(client);
    Spiked__V1__ReadGraph *call = new_read(client, graph, SPIKED__V1__READ_GRAPH__WHAT_ANNOTATION);
    call->annotation = (char *)column;
    const Spiked__V1__GraphData *reply = RPC(client, READ_GRAPH, call, GRAPH_DATA);
    const Spiked__V1__Annotation *found = reply->annotation ? reply->annotation : NEW(client, annotation);
    spiked_annotation decoded = {.column = found->column,
                                 .values = (const char *const *)found->values,
                                 .value_count = found->n_values};
    decoded.codes = decode_typed(client, found->codes, SPIKED_U32, &decoded.code_count);
    for (size_t i = 0; i < decoded.code_count; i++)
        if (decoded.codes[i] >= decoded.value_count)
            return failure(SPIKED_PROTOCOL, "the server sent a code that has no text");
    if (annotation)
        *annotation = decoded;
    return SPIKED_OK;
}

spiked_status spiked_take_back_graph(spiked_client *client, spiked_ref graph, const char *user) {
    ENTER(client);
    Spiked__V1__TakeBackGraph *call = NEW(client, take_back_graph);
    call->graph = encode_ref(client, graph);
    call->user = (char *)user;
    RPC(client, TAKE_BACK_GRAPH, call, DONE);
    return SPIKED_OK;
}

spiked_status spiked_delete_graph(spiked_client *client, spiked_ref graph) {
    ENTER(client);
    RPC(client, DELETE_GRAPH, encode_ref(client, graph), DONE);
    return SPIKED_OK;
}
