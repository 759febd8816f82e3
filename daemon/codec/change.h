/* Changes to a network, from and to their messages. Decoding checks their form; network_apply checks the
 * rest. */
#ifndef SPIKED_DAEMON_CODEC_CHANGE_H
#define SPIKED_DAEMON_CODEC_CHANGE_H

#include "daemon/codec/array.h"

struct decoder {
    const struct graph *graph;
    const sk_params *params;
    struct change *const *readouts; /* the network's, by slot */
    sk_account *payer;
    bool stored;          /* see struct input_rules */
    uint64_t step;        /* the network's */
    struct arena *source; /* holds the messages, if changes may share it rather than copy from it */
    bool borrows;         /* the messages outlast what is decoded, which so needs neither */
    struct fault *why;
};

static inline struct input_rules decoder_rules(const struct decoder *decoder) {
    return (struct input_rules){decoder->graph, decoder->params, decoder->stored};
}

/* ---- Timed changes (input.c) ---- */

bool definition_decode(const struct decoder *decoder, struct arena *arena, bool due, const PB(Input) *message,
                       struct definition *definition);

/* An update's image stays in the message until it has been accepted. */
struct change *timed_decode(const struct decoder *decoder, const PB(InputChange) *message);
struct changes *timed_list_decode(const struct decoder *decoder, struct arena *arena,
                                  PB(InputChange) *const *messages, size_t count);
enum effort timed_list_effort(const struct graph *graph, PB(InputChange) *const *messages, size_t count);

/* What is encoded points into the change. */
PB(InputChange) *timed_encode(struct arena *arena, const struct graph *graph, const struct change *change);

/* Makes `data` last as long as the arena. A change that is `due` is soon replaced, so may keep its request.
 */
bool decoder_keep(const struct decoder *decoder, struct arena *arena, bool due, const void **data,
                  size_t bytes);
bool decoder_keep_values(const struct decoder *decoder, struct arena *arena, bool due, struct values *values);
bool decoder_keep_neurons(const struct decoder *decoder, struct arena *arena, bool due,
                          const PB(Neurons) *message, struct indices *neurons);

/* ---- Edits (edit.c); all of these may block ---- */

struct change *state_decode(const struct decoder *decoder, PB(StateArray) *const *arrays, size_t count,
                            const PB(Neurons) *neurons);
struct change *gains_decode(const struct decoder *decoder,
                            const PB(Gains) *message); /* which may be missing */
struct change *learning_decode(const struct decoder *decoder, const PB(SetLearning) *message);
struct change *readout_decode(const struct decoder *decoder, const PB(Readout) *message, uint32_t slot);
struct change *set_readout_decode(const struct decoder *decoder, const PB(SetReadout) *message);
struct change *reset_decode(const struct decoder *decoder, const PB(ResetNetwork) *message);
struct change *clock_decode(const struct decoder *decoder, const PB(StartClock) *message,
                            double load); /* NULL: off */

PB(StateArray) **state_encode(struct arena *arena, const struct state *state);
PB(Gains) *gains_encode(struct arena *arena, const struct gains *gains);
PB(Readout) *readout_encode(struct arena *arena, const struct graph *graph, const struct change *change);
PB(StoredClock) *clock_encode(struct arena *arena, const struct change *change);

/* ---- Either ---- */

struct change *change_decode(const struct decoder *decoder, const PB(StoredChange) *message);
PB(StoredChange) *change_encode(struct arena *arena, const struct graph *graph, const struct change *change);

#endif
