/* The daemon's own limits. The engine's are in engine.h, and docs/protocol.md lists both. */
#ifndef SPIKED_DAEMON_BASE_LIMITS_H
#define SPIKED_DAEMON_BASE_LIMITS_H

#include <stdint.h>

#define NEVER UINT64_MAX

#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)

#define MAX_REQUEST_BYTES (1024 * MIB) /* in pieces, if it is larger than a message */
#define MAX_MESSAGE_BYTES (64 * MIB)
/* nng buffers a whole message before its token can be seen, so this bounds what an anonymous peer can cost.
 */
#define MAX_NETWORK_MESSAGE_BYTES (2 * MIB)
#define MAX_REPLY_BYTES (256 * MIB) /* a larger one is handed over as a file */
#define MAX_PROTOBUF_BYTES INT32_MAX
#define FULL_REPLY_BYTES (64 * MIB) /* a Step ends after the slice that passes this */
#define CHUNK_BYTES (8 * MIB)       /* of a reply that the client can ask the rest of */
#define MAX_NAME_BYTES 255
#define MAX_GROUPS 32768
#define MAX_ANNOTATIONS 1024
#define MAX_METADATA_BYTES MIB
#define MAX_EDITS 4096
#define MAX_EDIT_VISITS (UINT64_C(1) << 31)
#define MAX_FIELDS 4096 /* that one request names */
#define MAX_GRANTS 256
#define MAX_PENDING_CHANGES (1U << 20)
#define MAX_STEPS (UINT64_C(1) << 48)
#define MAX_TRIALS (UINT64_C(1) << 40)
#define MAX_JOB_MODELS (1U << 20)
#define MAX_JOB_CHANGES (1U << 22) /* over all conditions */
#define MAX_JOB_VISITS \
    (UINT64_C(1) << 31)             /* to the common inputs, by conditions that must check them again */
#define MAX_TRIAL_VALUES (1U << 24) /* of its traces, and of its binned counts */
#define MAX_NETWORKS_A_STEP 4096
#define MAX_MANY_VALUES (1U << 24) /* of all their outputs */
#define MAX_FILE_BYTES (UINT64_C(1) << 40)
#define MAX_STREAM_BYTES (1024 * MIB)
#define MAX_WAIT_MS 60000
#define MAX_LEASE_MS 300000
#define UPLOAD_IDLE_MS 60000
#define STREAM_IDLE_MS 3600000
#define ABANDONED_RESULTS_MS 3600000

/* Work on more than this leaves the event loop. */
#define LOOP_BYTES (128 * KIB)
#define LOOP_PACK_BYTES (3 * MIB / 2) /* packing is little more than a copy */
#define LOOP_ENTRIES 8192

#endif
