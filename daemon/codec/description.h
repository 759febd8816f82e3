/* Descriptions of networks, which decoding compiles. */
#ifndef SPIKED_DAEMON_CODEC_DESCRIPTION_H
#define SPIKED_DAEMON_CODEC_DESCRIPTION_H

#include "daemon/codec/array.h"

/* Blocks. Fills in the model, whose arena must hold the message. Populations that the message gives as groups
 * become lists, since another graph with the same digest may have other groups. */
bool description_decode(struct model *model, const struct graph *graph, PB(Description) *message,
                        struct fault *why);

#endif
