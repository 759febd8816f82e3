/* Descriptions, which a program passes as the bytes of an encoded Model. */
#include "convert.h"

#include <inttypes.h>

static void *take(void *client, size_t bytes) {
    return allocate_unzeroed(client, bytes, 1);
}

static Spiked__V1__Model *unpack_description(spiked_client *client, spiked_array file) {
    require(client, file.data, file.count, "the description's data");
    if (file.type != SPIKED_U8)
        FAIL(client, SPIKED_INVALID, "a description is bytes; pass it with spiked_u8");
    ProtobufCAllocator allocator = {take, leave_in_arena, client};
    Spiked__V1__Model *model = spiked__v1__model__unpack(&allocator, file.count, file.data);
    if (!model || model->kind_case != SPIKED__V1__MODEL__KIND_DESCRIPTION)
        FAIL(client, SPIKED_INVALID,
             "this is not a whole description, as Python's Description.save writes it");
    return model;
}

Spiked__V1__Model *encode_model_or_description(spiked_client *client, const spiked_model *model,
                                               spiked_array description) {
    if (!array_given(description))
        return encode_model(client, model);
    refuse_unused(client, model->name || model->parameter_count, "model", "beside `description`");
    return unpack_description(client, description);
}

static uint64_t neurons_spanned(spiked_client *client, const Spiked__V1__Description *description) {
    uint64_t neurons = 0;
    for (size_t i = 0; i < description->n_populations; i++) {
        const Spiked__V1__Population *population = description->populations[i];
        if (population->neurons)
            FAIL(client, SPIKED_INVALID, "population '%s' was chosen from a graph, so use that graph",
                 population->name);
        uint64_t end = (uint64_t)population->first + population->count;
        neurons = end > neurons ? end : neurons;
    }
    const Spiked__V1__ServerInfo *server = RPC(client, SERVER_INFO, NEW(client, empty), SERVER);
    uint64_t most = server->limits ? server->limits->neurons : 0;
    if (!neurons || neurons > most)
        FAIL(client, neurons ? SPIKED_LIMIT : SPIKED_INVALID,
             "the populations have %" PRIu64 " neurons; a graph has from 1 to %" PRIu64, neurons, most);
    return neurons;
}

const spiked_graph *graph_of_populations(spiked_client *client, const char *name, spiked_array file) {
    const Spiked__V1__Description *description = unpack_description(client, file)->description;
    size_t count = description->n_populations, neurons = neurons_spanned(client, description);
    uint32_t *indices = allocate(client, neurons, sizeof *indices),
             *codes = allocate(client, neurons, sizeof *codes);
    for (uint32_t i = 0; i < neurons; i++)
        indices[i] = i, codes[i] = count;
    spiked_named_group *groups = allocate(client, count, sizeof *groups);
    const char **labels = allocate(client, count + 1, sizeof *labels);
    size_t labelled = 0;
    for (size_t k = 0; k < count; k++) {
        const Spiked__V1__Population *population = description->populations[k];
        labels[k] = population->name;
        groups[k] =
            (spiked_named_group){labels[k], spiked_indices(indices + population->first, population->count)};
        for (uint32_t *code = codes + population->first; code < codes + population->first + population->count;
             code++) {
            if (*code != count)
                FAIL(client, SPIKED_INVALID, "populations '%s' and '%s' overlap", labels[*code], labels[k]);
            *code = k;
        }
        labelled += population->count;
    }
    labels[count] = ""; /* of neurons in no population */
    spiked_annotation *annotation = allocate(client, 1, sizeof *annotation);
    *annotation = (spiked_annotation){"population", labels, count + (labelled < neurons), codes, neurons};
    spiked_graph *graph = allocate(client, 1, sizeof *graph);
    *graph =
        (spiked_graph){.name = name,
                       .indptr = spiked_u32(allocate(client, neurons + 1, sizeof(uint32_t)), neurons + 1),
                       .groups = groups,
                       .group_count = count,
                       .annotations = annotation,
                       .annotation_count = 1};
    return graph;
}
