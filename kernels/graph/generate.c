/* Seeded graphs with a fly's degrees and weights. Only integers are used, so every machine makes the same
 * graph; stored seeds depend on that, so nothing here may change what a seed gives. */
#include <stdlib.h>

#include "kernels/graph/wiring.h"
#include "kernels/math/philox.h"

__extension__ typedef unsigned __int128 wide;

enum { NEURON_DRAWS, EDGE_DRAWS }; /* in place of Philox's step */

/* Entry k is the value that one draw in 2^k exceeds. They follow FlyWire's connections of 5 or more synapses.
 */
static const uint16_t degree_tail[] = {0,   10,  20,  31,  46,   66,   93,   130,  185,
                                       260, 365, 520, 730, 1040, 1450, 1900, 2400, 2800};
static const uint16_t weight_tail[] = {5,   8,   13,  19,  28,  40,  57,  80,  108,  140,
                                       176, 220, 280, 360, 450, 560, 700, 900, 1200, 1500};

#define STRONG_EDGES_PER_NEURON 17 /* edges beyond these have 1 to 4 synapses */
#define HUB_DEGREE 46
#define LARGEST_DEGREE 11000 /* as in connectomes with no threshold */
#define CLASS_BITS 12
#define ONE 256 /* in the fixed point of draw_tail */

static uint64_t draw_tail(const uint16_t *tail, size_t size, uint32_t word) {
    size_t level = (size_t)__builtin_clz(word | 1);
    if (level + 1 >= size)
        return (uint64_t)tail[size - 1] * ONE;
    uint32_t within = ~(word << level << 1) >> 24;
    return (uint64_t)tail[level] * ONE + (uint64_t)(tail[level + 1] - tail[level]) * within;
}

typedef struct {
    uint64_t outputs, inputs; /* its shares of the edges; never 0 */
    bool inhibits;
} neuron_traits;

static neuron_traits draw_neuron(const sk_wiring *wiring, uint64_t seed, uint32_t neuron) {
    uint64_t largest =
        (uint64_t)LARGEST_DEGREE * ONE * STRONG_EDGES_PER_NEURON * wiring->neurons / sk_max(wiring->edges, 1);
    sk_philox_block draws = sk_philox(seed, SK_STREAM_GRAPH, NEURON_DRAWS, neuron);
    uint64_t outputs = 1 + sk_min(draw_tail(degree_tail, SK_COUNT_OF(degree_tail), draws.word[0]), largest);
    uint64_t inputs = 1 + sk_min(draw_tail(degree_tail, SK_COUNT_OF(degree_tail), draws.word[1]), largest);
    /* Half the neurons have as many inputs as outputs. The large ones among those mostly inhibit, which is
     * what keeps activity from running away. */
    bool balanced = draws.word[2] & 1, hub = balanced && outputs > (uint64_t)HUB_DEGREE * ONE;
    return (neuron_traits){outputs, balanced ? outputs : inputs,
                           sk_below(draws.word[3], 100) < (hub ? 80 : 29)};
}

/* Divides the 2^32 words among the neurons, by their shares of the inputs. */
typedef struct {
    uint32_t *last_word;   /* of each neuron */
    uint32_t *first_owner; /* of each of `neurons` equal spans of words */
    uint32_t neurons;
} target_sampler;

static uint32_t pick_target(const target_sampler *draw, uint32_t word) {
    uint32_t neuron = draw->first_owner[sk_below(word, draw->neurons)];
    while (draw->last_word[neuron] < word)
        neuron++;
    return neuron;
}

static sk_status share_out(uint64_t seed, const sk_cancel *cancel, sk_wiring *wiring, target_sampler *draw,
                           sk_error *error) {
    uint64_t all_outputs = 0, all_inputs = 0, outputs = 0, inputs = 0;
    for (uint32_t neuron = 0; neuron < wiring->neurons; neuron++) {
        SK_TRY(sk_check_cancel(cancel, error));
        neuron_traits drawn = draw_neuron(wiring, seed, neuron);
        all_outputs += drawn.outputs;
        all_inputs += drawn.inputs;
    }
    wiring->indptr[0] = 0;
    for (uint32_t neuron = 0, span = 0; neuron < wiring->neurons; neuron++) {
        SK_TRY(sk_check_cancel(cancel, error));
        neuron_traits drawn = draw_neuron(wiring, seed, neuron);
        outputs += drawn.outputs;
        inputs += drawn.inputs;
        wiring->indptr[neuron + 1] = (uint32_t)((wide)outputs * wiring->edges / all_outputs);
        draw->last_word[neuron] = (uint32_t)((wide)inputs * UINT32_MAX / all_inputs);
        while (span <= sk_below(draw->last_word[neuron], wiring->neurons))
            draw->first_owner[span++] = neuron;
    }
    return SK_OK;
}

static int draw_synapses(uint32_t word, uint64_t strong_share) {
    static const uint8_t weak[16] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 4};
    if (word % (1 << CLASS_BITS) >= strong_share)
        return weak[word >> 28];
    return (int)(draw_tail(weight_tail, SK_COUNT_OF(weight_tail), word) / ONE);
}

static sk_status draw_edges(uint64_t seed, const sk_cancel *cancel, const target_sampler *draw,
                            sk_wiring *wiring, sk_error *error) {
    uint64_t strong_share =
        ((uint64_t)wiring->neurons * STRONG_EDGES_PER_NEURON << CLASS_BITS) / sk_max(wiring->edges, 1);
    sk_philox_block draws = {{0}};
    for (uint32_t source = 0; source < wiring->neurons; source++) {
        uint32_t first = wiring->indptr[source], degree = wiring->indptr[source + 1] - first;
        int sign = draw_neuron(wiring, seed, source).inhibits ? -1 : 1;
        for (uint32_t edge = first; edge < first + degree; edge++) {
            SK_TRY(sk_check_cancel(cancel, error));
            if (edge % 2 == 0)
                draws = sk_philox(seed, SK_STREAM_GRAPH, EDGE_DRAWS, edge / 2);
            const uint32_t *words = &draws.word[edge % 2 * 2];
            /* Each edge of a row draws from its own span of the words, so rows ascend and rarely repeat. */
            wiring->targets[edge] =
                pick_target(draw, (uint32_t)(((uint64_t)(edge - first) << 32 | words[0]) / degree));
            wiring->weights[edge] = (int16_t)(sign * draw_synapses(words[1], strong_share));
        }
    }
    return SK_OK;
}

sk_status sk_wiring_generate(uint64_t neurons, uint64_t edges, uint64_t seed, const sk_cancel *cancel,
                             sk_wiring *wiring, sk_error *error) {
    SK_TRY(sk_wiring_check_size(neurons, edges, error));
    uint32_t *room = calloc(2 * neurons, sizeof *room);
    if (!room)
        return sk_fail_host_memory(error, "a graph");
    sk_status status = sk_wiring_allocate((uint32_t)neurons, (uint32_t)edges, wiring, error);
    target_sampler draw = {room, room + neurons, (uint32_t)neurons};
    if (status == SK_OK)
        status = share_out(seed, cancel, wiring, &draw, error);
    if (status == SK_OK)
        status = draw_edges(seed, cancel, &draw, wiring, error);
    if (status != SK_OK)
        sk_wiring_free(wiring);
    free(room);
    return status;
}
