/* Short names for the generated protocol types. */
#ifndef SPIKED_DAEMON_CODEC_PROTO_H
#define SPIKED_DAEMON_CODEC_PROTO_H

#include "spiked/v1/rpc.pb-c.h"
#include "spiked/v1/saved.pb-c.h"
#include "spiked/v1/stored.pb-c.h"

#define PB(type) Spiked__V1__##type
#define PB_ENUM(value) SPIKED__V1__##value
#define PB_TYPE(type) SPIKED__V1__DATA_TYPE__DATA_TYPE_##type
#define PB_DESCRIPTOR(type) (&spiked__v1__##type##__descriptor)

#endif
