/* A job's conditions, from its request. */
#ifndef SPIKED_DAEMON_CODEC_CONDITIONS_H
#define SPIKED_DAEMON_CODEC_CONDITIONS_H

#include "daemon/codec/change.h"
#include "daemon/objects/trials.h"

/* Blocks. The trials have all else, and their arena holds the message. */
bool conditions_decode(const struct decoder *decoder, struct trials *trials, const PB(StartJob) *message);

#endif
