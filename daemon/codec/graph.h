/* Graphs' labels, edits and descriptions, and what describes any object. */
#ifndef SPIKED_DAEMON_CODEC_GRAPH_H
#define SPIKED_DAEMON_CODEC_GRAPH_H

#include "daemon/codec/array.h"
#include "daemon/objects/upload.h"

PB(Ref) *ref_encode(struct arena *arena, const struct object *object);
PB(Grant) **grants_encode(struct arena *arena, const struct object *object, size_t *count);

/* These point into the messages, or into the graph. */
bool labels_decode(struct arena *arena, const struct graph *graph, const PB(GraphLabels) *message,
                   struct labels *labels, struct fault *why);
PB(GraphLabels) *labels_encode(struct arena *arena, const struct graph *graph);
PB(Annotation) *annotation_encode(struct arena *arena, const struct annotation *annotation);
bool chunk_decode(struct arena *arena, const struct graph *graph, const PB(UploadChunk) *message,
                  struct chunk *chunk, struct fault *why);
sk_edge_edit *edits_decode(struct arena *arena, const struct graph *parent, const PB(DeriveGraph) *message,
                           struct fault *why);

PB(DataType) graph_part_type(enum graph_part part);
PB(GraphInfo) *graph_encode(struct arena *arena, const struct graph *graph, bool with_holders);

#endif
