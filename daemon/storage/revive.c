/* The registry, or the token table, owns what is made here. */
#include "daemon/storage/revive.h"

#include "daemon/job/job.h"
#include "daemon/network/network.h"

#include <inttypes.h>
#include <string.h>

static struct tenant *owner_of(struct server *server, const PB(FileEntry) *entry, struct fault *why) {
    if (!name_check(entry->owner, "its owner's name", why))
        return NULL;
    /* What was saved comes back even if the quota has since been lowered. Loading ends by applying it again.
     */
    struct tenant *owner = tenant_named(server, entry->owner);
    sk_account_set_limit(&owner->host_memory, 0);
    return owner;
}

static struct object *finish(struct object *object, const PB(FileEntry) *entry, struct fault *why) {
    bool listed = !failed(why) && object_list(object, entry->name, entry->id, why);
    if (listed)
        object_reveal(object);
    object_release(object);
    return listed ? object : NULL;
}

static bool fill_graph(struct graph *graph, const struct document *document, struct fault *why) {
    const section *sections = document->container.sections;
    size_t neurons = sections[SECTION_IDS].bytes / sizeof *graph->ids;
    size_t edges = sections[SECTION_TARGETS].bytes / sizeof *graph->wiring.targets;
    if (!graph_allocate(graph, neurons, edges, why))
        return false;
    const struct {
        void *values;
        size_t bytes;
    } arrays[] = {
        [SECTION_INDPTR] = {graph->wiring.indptr, (neurons + 1) * sizeof *graph->wiring.indptr},
        [SECTION_TARGETS] = {graph->wiring.targets, edges * sizeof *graph->wiring.targets},
        [SECTION_WEIGHTS] = {graph->wiring.weights, edges * sizeof *graph->wiring.weights},
        [SECTION_IDS] = {graph->ids, neurons * sizeof *graph->ids},
    };
    for (size_t i = SECTION_INDPTR; i <= SECTION_IDS; i++) {
        if (sections[i].bytes != arrays[i].bytes)
            return fail(why, FAULT(STORAGE), "its arrays differ in length");
        memcpy(arrays[i].values, sections[i].data, arrays[i].bytes);
    }
    return graph_add_labels(graph, document->body, why) && graph_complete(graph, why) &&
           (strcmp(graph->digest, document->entry->graph_digest) == 0 ||
            fail(why, FAULT(STORAGE), "its wiring does not have the digest that it states"));
}

struct object *revive_graph(struct server *server, const struct document *document, struct fault *why) {
    struct tenant *owner = owner_of(server, document->entry, why);
    if (!owner)
        return NULL;
    struct graph *graph = graph_new(server, owner);
    fill_graph(graph, document, why);
    return finish(&graph->object, document->entry, why);
}

static struct graph *graph_of(struct server *server, const PB(FileEntry) *entry, struct fault *why) {
    if (!entry->graph) {
        fail(why, FAULT(STORAGE), "it names no graph");
        return NULL;
    }
    struct object *graph = object_by_id(server, KIND_GRAPH, entry->graph->id);
    if (!graph)
        fail(why, FAULT(NOT_FOUND), "its graph '%.255s' (id %" PRIu64 ") is gone", entry->graph->name,
             entry->graph->id);
    return (struct graph *)graph;
}

struct object *revive_network(struct server *server, const struct document *document, struct fault *why) {
    struct tenant *owner = owner_of(server, document->entry, why);
    struct graph *graph = owner ? graph_of(server, document->entry, why) : NULL;
    if (!graph)
        return NULL;
    struct network *network = network_new(server, owner, graph);
    struct simulation *simulation = simulation_build(graph, owner, document->body, why);
    if (simulation) {
        network_install(network, simulation);
        network->epoch = fresh_id(server);
        network->saved_step = network->restored_step = simulation->step;
    }
    return finish(&network->object, document->entry, why);
}

struct object *revive_job(struct server *server, const struct document *document, struct fault *why) {
    PB(StoredJob) *stored = document->body;
    struct tenant *owner = owner_of(server, document->entry, why);
    if (!owner)
        return NULL;
    struct graph *graph = NULL;
    if ((stored->state == JOB_STATE(RUNNING) || !document->entry->graph) &&
        !(graph = graph_of(server, document->entry, why)))
        return NULL;
    struct job *job = job_new(server, owner, graph);
    if (!graph)
        job->graph_ref = message_copy(job->arena, &document->entry->graph->base, why);
    if (job->graph_ref && job_restore(job, stored, why))
        job->epoch = fresh_id(server);
    return finish(&job->object, document->entry, why);
}

bool revive_grants(struct object *object, const PB(StoredGrants) *stored, struct fault *why) {
    for (size_t i = 0; i < stored->n_grants; i++)
        if (!object_grant(object, stored->grants[i]->user, (enum access)stored->grants[i]->access, why))
            return false;
    return true;
}

bool revive_token(struct server *server, const PB(StoredToken) *stored, struct fault *why) {
    const PB(Token) *given = stored->token;
    if (!given || strlen(given->id) != TOKEN_ID_SIZE - 1 || stored->hash.len != TOKEN_HASH_BYTES ||
        tokens_find(&server->tokens, given->id))
        return fail(why, FAULT(STORAGE), "its token is incomplete, or a copy of another");
    if (!name_check(given->user, "its user's name", why))
        return false;
    token *token = token_new(given->user, given->label, given->unix_time_ms);
    if (!token)
        return fail(why, FAULT(NO_MEMORY), "the host has no memory left for a token");
    memcpy(token->id, given->id, sizeof token->id);
    memcpy(token->hash, stored->hash.data, sizeof token->hash);
    tokens_add(&server->tokens, token);
    return true;
}
