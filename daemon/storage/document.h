/* Documents: containers that hold an entry, a body and perhaps raw arrays. All of this blocks.
 *
 * A body may be larger than any protobuf message, so each message in its lists is a section of its own. A
 * damaged document is a STORAGE fault, and one from a later version is UNSUPPORTED. */
#ifndef SPIKED_DAEMON_STORAGE_DOCUMENT_H
#define SPIKED_DAEMON_STORAGE_DOCUMENT_H

#include "daemon/codec/message.h"
#include "daemon/storage/container.h"

/* These numbers are stored. */
enum document_kind {
    DOCUMENT_GRAPH = 1,   /* GraphLabels, with arrays of U32 indptr, U32 targets, I16 weights and U64 ids */
    DOCUMENT_NETWORK = 2, /* StoredNetwork */
    DOCUMENT_JOB = 3,     /* StoredJob */
    DOCUMENT_GRANTS = 4,  /* StoredGrants */
    DOCUMENT_TOKEN = 5,   /* StoredToken */
    DOCUMENT_CRASHES = 6, /* StoredCrashes */
};

/* All of it lives in an arena. */
struct document {
    enum document_kind kind;
    PB(FileEntry) *entry; /* may be NULL, for writing */
    void *body;
    struct section *arrays;
    size_t array_count;
    uint32_t format; /* these two are of the file that it was parsed from */
    size_t file_bytes;
};

const ProtobufCMessageDescriptor *document_body_type(enum document_kind kind);

/* The container points into the document, which stays as it is. */
bool document_lay_out(struct arena *arena, const struct document *document, struct container *container,
                      struct fault *why);

/* The document may point into the file. One of an earlier format is brought up to date. */
bool document_parse(struct arena *arena, enum document_kind kind, struct section file,
                    struct document *document, struct fault *why);
bool document_read(struct arena *arena, enum document_kind kind, int folder, const char *name,
                   struct document *document, struct fault *why);

/* migrate.c */
void document_migrate(struct document *document);

#endif
