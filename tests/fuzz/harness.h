/* A whole server on the CPU, in the fuzzer's process, with a state folder and no sockets.
 *
 * Each input gets a fresh one, so that a finding needs only its own input. Its clock of ids stands still, so
 * that ids count from 1 and inputs can name what they have made. */
#ifndef SPIKED_TESTS_FUZZ_HARNESS_H
#define SPIKED_TESTS_FUZZ_HARNESS_H

#include "daemon/codec/message.h"
#include "daemon/server/server.h"
#include "daemon/storage/container.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Takes the next piece of an input, which is its length in two bytes and then its bytes. */
bool next_piece(struct section *input, struct section *piece);

/* Each fuzzer's own: the message that a piece holds after its first `skipped` bytes, or NULL. */
const ProtobufCMessageDescriptor *piece_type(const struct section *pieces, size_t index, size_t *skipped);

int harness_empty_folder(void); /* the state folder's descriptor */
bool harness_start(void);

/* Runs the loop until the request has been answered, or for a few milliseconds of waiting or stepping. */
void harness_request(const char *user, struct section request);

/* Every request must have been answered by the end, and every account must be back at zero. */
void harness_stop(void);

struct server *harness_server(void);

#endif
