/* Documents: containers whose first two sections are messages, an entry and a body. All of this blocks.
 *
 * A damaged document is a STORAGE fault, and one from a later version is UNSUPPORTED. */
#ifndef SPIKED_DAEMON_STORAGE_DOCUMENT_H
#define SPIKED_DAEMON_STORAGE_DOCUMENT_H

#include "daemon/base/message.h"
#include "daemon/storage/container.h"
#include "spiked/v1/saved.pb-c.h"

#define MAX_BODY_BYTES INT32_MAX /* protobuf's own limit */

/* These numbers are stored. */
enum document_kind {
    DOCUMENT_GRAPH = 1,   /* GraphLabels, then sections of U32 indptr, U32 targets, I16 weights and U64 ids */
    DOCUMENT_NETWORK = 2, /* StoredNetwork */
    DOCUMENT_JOB = 3,     /* StoredJob */
    DOCUMENT_GRANTS = 4,  /* StoredGrants */
    DOCUMENT_TOKEN = 5,   /* StoredToken */
    DOCUMENT_CRASHES = 6, /* StoredCrashes */
};

enum { SECTION_ENTRY, SECTION_BODY, SECTION_INDPTR, SECTION_TARGETS, SECTION_WEIGHTS, SECTION_IDS };

/* All of it lives in an arena. */
struct document {
    PB(FileEntry) *entry;
    void *body;
    container container;
    section file; /* once it has been parsed */
};

const ProtobufCMessageDescriptor *document_body_type(enum document_kind kind);

/* Fills in the container from the entry, which may be NULL, and the body. */
bool document_pack(struct arena *arena, enum document_kind kind, struct document *document,
                   struct fault *why);
bool document_parse(struct arena *arena, enum document_kind kind, section file, struct document *document,
                    struct fault *why);
bool document_read(struct arena *arena, enum document_kind kind, int folder, const char *name,
                   struct document *document, struct fault *why);

/* Whether `failure`, the errno of doing something to a file of the state folder, is 0. */
bool disk_ok(int failure, const char *doing, const char *name, struct fault *why);

uint64_t unix_time_ms(void);

#endif
