/* Models and learning rules. Their messages' fields are matched to the engine's parameters by name alone. */
#ifndef SPIKED_DAEMON_CODEC_MODEL_H
#define SPIKED_DAEMON_CODEC_MODEL_H

#include "daemon/codec/array.h"

static inline bool model_is_described(const PB(Model) *message) {
    return message && message->kind_case == PB_ENUM(MODEL__KIND_DESCRIPTION);
}

/* The model is in the arena, and so must a description be, which it compiles. With no graph its first values
 * are left out, and it has only its parameters. */
const struct model *model_decode(struct arena *arena, const struct graph *graph, PB(Model) *message,
                                 const PB(Array) *first_values, struct fault *why);

/* Unless it is `whole`, a description's arrays are empty. */
PB(Model) *model_encode(struct arena *arena, const struct model *given, bool whole);
PB(Array) *first_values_encode(struct arena *arena, const struct model *model); /* NULL if it has none */

/* A missing message gives the defaults. */
bool rule_decode(const PB(LearningRule) *message, sk_learning_rule *rule, struct fault *why);
PB(LearningRule) *rule_encode(struct arena *arena, const sk_learning_rule *rule);

#endif
