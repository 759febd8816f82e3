/* Choosing edges, to edit them or to pick the strongest. Results belong to the caller; a choice is a bit for
 * each edge, so naming a neuron or an edge twice is the same as naming it once. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/graph/wiring.h"

static uint64_t *empty_set(uint32_t bound) {
    return calloc(bound / 64 + 1, sizeof(uint64_t));
}

static void add(uint64_t *set, uint32_t member) {
    set[member / 64] |= UINT64_C(1) << member % 64;
}

static bool has(const uint64_t *set, uint32_t member) {
    return set[member / 64] >> member % 64 & 1;
}

/* The first member from `from` on, or `bound`. */
static uint32_t next_member(const uint64_t *set, uint32_t from, uint32_t bound) {
    for (; from < bound; from = (from | 63) + 1)
        if (set[from / 64] >> from % 64)
            return from + (uint32_t)__builtin_ctzll(set[from / 64] >> from % 64);
    return bound;
}

#define FOR_MEMBERS(member, set, bound)                                  \
    for (uint32_t member = next_member(set, 0, bound); member < (bound); \
         member = next_member(set, member + 1, bound))

static sk_status add_all(const char *what, const uint32_t *members, size_t count, uint32_t bound,
                         uint64_t *set, sk_error *error) {
    if (!set)
        return sk_fail_host_memory(error, "a choice of edges");
    SK_TRY(sk_check_indices(what, members, count, bound, error));
    for (size_t k = 0; k < count; k++)
        add(set, members[k]);
    return SK_OK;
}

static sk_status choose_pathway(const sk_wiring *wiring, const sk_pathway *pathway, const sk_cancel *cancel,
                                uint64_t *chosen, sk_error *error) {
    uint32_t neurons = wiring->neurons;
    uint64_t *sources = empty_set(neurons), *targets = empty_set(neurons);
    sk_status status = add_all("neuron", pathway->sources, pathway->source_count, neurons, sources, error);
    if (status == SK_OK)
        status = add_all("neuron", pathway->targets, pathway->target_count, neurons, targets, error);
    if (status == SK_OK)
        FOR_MEMBERS(source, sources, neurons) {
            if ((status = sk_check_cancel(cancel, error)) != SK_OK)
                break;
            for (uint32_t edge = wiring->indptr[source]; edge < wiring->indptr[source + 1]; edge++)
                if (has(targets, wiring->targets[edge]))
                    add(chosen, edge);
        }
    free(sources);
    free(targets);
    return status;
}

/* What rounding has cost an edit, in weight. Index 0 is for excitatory edges, and 1 for inhibitory. */
typedef struct {
    double (*owed)[2]; /* to each target; never more than a half */
    double asked[2];   /* the size of the change */
} rounding;

/* Each edge is rounded up or down, whichever keeps its target's total nearer to what was asked. */
static sk_status scale_edges(const sk_wiring *parent, double scale, const uint64_t *chosen,
                             const sk_cancel *cancel, int16_t *weights, rounding *lost, sk_error *error) {
    FOR_MEMBERS(edge, chosen, parent->edges) {
        SK_TRY(sk_check_cancel(cancel, error));
        double exact = weights[edge] * scale, *owed = &lost->owed[parent->targets[edge]][weights[edge] < 0];
        double scaled = fmin(fmax(nearbyint(exact + *owed), floor(exact)), ceil(exact));
        if (scaled < INT16_MIN || scaled > INT16_MAX)
            return sk_fail(error, SK_INVALID,
                           "edge %u's weight of %d times %g does not fit the range %d to %d", edge,
                           weights[edge], scale, INT16_MIN, INT16_MAX);
        if (scaled != exact)
            *owed += exact - scaled;
        lost->asked[weights[edge] < 0] += fabs(exact - weights[edge]);
        weights[edge] = (int16_t)scaled;
    }
    return SK_OK;
}

/* Misses in either direction may reach a third of the change, and their net sum a tenth or one whole weight.
 */
static sk_status check_rounding(const rounding *lost, uint32_t neurons, double scale, sk_error *error) {
    double missed = 0, net[2] = {0}, asked = lost->asked[0] + lost->asked[1];
    for (uint32_t neuron = 0; neuron < neurons; neuron++) {
        for (int sign = 0; sign < 2; sign++) {
            missed += fabs(lost->owed[neuron][sign]);
            net[sign] += lost->owed[neuron][sign];
        }
    }
    if (3 * missed <= asked && fabs(net[0]) + fabs(net[1]) <= fmax(asked / 10, 1))
        return SK_OK;
    return sk_fail(
        error, SK_INVALID,
        "weights are whole numbers, and rounding them would miss %.0f%% of the change that a scale of "
        "%g asks for. Multiply all weights by 10 first, and divide the model's strength of a synapse by 10",
        100 * missed / asked, scale);
}

/* Leaves `chosen` empty again. */
static sk_status apply(const sk_wiring *parent, const sk_edge_edit *edit, const sk_cancel *cancel,
                       uint64_t *chosen, uint64_t *edited, int16_t *weights, sk_error *error) {
    static const sk_param_info scale = {"an edit's scale", 1, -SK_MAX_MAGNITUDE, SK_MAX_MAGNITUDE};
    SK_TRY(sk_check_cancel(cancel, error));
    SK_TRY(sk_check_params(&scale, &edit->scale, 1, error));
    SK_TRY(edit->edges ? add_all("edge", edit->edges, edit->edge_count, parent->edges, chosen, error)
                       : choose_pathway(parent, &edit->pathway, cancel, chosen, error));
    rounding lost = {.owed = calloc(parent->neurons, sizeof *lost.owed)};
    if (!lost.owed)
        return sk_fail_host_memory(error, "an edit");
    sk_status status = scale_edges(parent, edit->scale, chosen, cancel, weights, &lost, error);
    if (status == SK_OK && edit->scale != floor(edit->scale))
        status = check_rounding(&lost, parent->neurons, edit->scale, error);
    free((void *)lost.owed);
    for (uint32_t word = 0; word <= parent->edges / 64; word++) {
        edited[word] |= chosen[word];
        chosen[word] = 0;
    }
    return status;
}

/* `wiring` holds the new weights, in the parent's places. */
static sk_status drop_cut_edges(const sk_wiring *parent, const uint64_t *edited, const sk_cancel *cancel,
                                sk_wiring *wiring, sk_error *error) {
    uint32_t kept = 0;
    for (uint32_t source = 0; source < parent->neurons; source++) {
        SK_TRY(sk_check_cancel(cancel, error));
        wiring->indptr[source] = kept;
        for (uint32_t edge = parent->indptr[source]; edge < parent->indptr[source + 1]; edge++) {
            if (wiring->weights[edge] == 0 && has(edited, edge))
                continue;
            wiring->targets[kept] = parent->targets[edge];
            wiring->weights[kept++] = wiring->weights[edge];
        }
    }
    wiring->edges = wiring->indptr[parent->neurons] = kept;
    return SK_OK;
}

sk_status sk_wiring_derive(const sk_wiring *parent, const sk_edge_edit *edits, size_t edit_count,
                           const sk_cancel *cancel, sk_wiring *wiring, sk_error *error) {
    SK_TRY(sk_wiring_allocate(parent->neurons, parent->edges, wiring, error));
    if (parent->edges)
        memcpy(wiring->weights, parent->weights, parent->edges * sizeof *parent->weights);
    uint64_t *chosen = empty_set(parent->edges), *edited = empty_set(parent->edges);
    sk_status status = chosen && edited ? SK_OK : sk_fail_host_memory(error, "a choice of edges");
    for (size_t i = 0; status == SK_OK && i < edit_count; i++)
        status = apply(parent, &edits[i], cancel, chosen, edited, wiring->weights, error);
    if (status == SK_OK)
        status = drop_cut_edges(parent, edited, cancel, wiring, error);
    if (status != SK_OK)
        sk_wiring_free(wiring);
    free(chosen);
    free(edited);
    return status;
}

/* `quota` begins as zeros, one for each weight. */
static sk_status take_strongest(const sk_wiring *wiring, const uint64_t *chosen, uint32_t *quota,
                                uint64_t limit, uint32_t **edges, size_t *count, sk_error *error) {
    FOR_MEMBERS(edge, chosen, wiring->edges) {
        if (wiring->weights[edge] > 0)
            quota[wiring->weights[edge]]++;
    }
    size_t total = 0;
    for (int weight = INT16_MAX; weight > 0; weight--)
        total += quota[weight] = (uint32_t)sk_min(quota[weight], limit - total);
    if (!(*edges = malloc((total + 1) * sizeof **edges)))
        return sk_fail_host_memory(error, "a choice of edges");
    *count = 0;
    FOR_MEMBERS(edge, chosen, wiring->edges) {
        if (wiring->weights[edge] > 0 && quota[wiring->weights[edge]]) {
            quota[wiring->weights[edge]]--;
            (*edges)[(*count)++] = edge;
        }
    }
    return SK_OK;
}

sk_status sk_wiring_strongest(const sk_wiring *wiring, const sk_pathway *pathway, uint64_t limit,
                              uint32_t **edges, size_t *count, sk_error *error) {
    uint64_t *chosen = empty_set(wiring->edges);
    uint32_t *quota = calloc(INT16_MAX + 1, sizeof *quota);
    sk_status status = chosen && quota ? choose_pathway(wiring, pathway, NULL, chosen, error)
                                       : sk_fail_host_memory(error, "a choice of edges");
    if (status == SK_OK)
        status = take_strongest(wiring, chosen, quota, limit, edges, count, error);
    free(chosen);
    free(quota);
    return status;
}
