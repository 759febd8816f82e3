/* An input is a series of requests. The first byte of each says who sends it. */
#include "tests/fuzz/harness.h"

enum { MAX_REQUESTS = 24 };

const ProtobufCMessageDescriptor *piece_type(const struct section *pieces, size_t index, size_t *skipped) {
    (void)pieces, (void)index;
    *skipped = 1;
    return PB_DESCRIPTOR(request);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const users[] = {"ada", "bob", "root", "" /* anonymous */};
    struct section input = {data, size}, piece;
    harness_empty_folder();
    harness_start();
    for (int sent = 0; sent < MAX_REQUESTS && next_piece(&input, &piece) && piece.bytes; sent++) {
        const uint8_t *bytes = piece.data;
        harness_request(users[bytes[0] % 4], (struct section){bytes + 1, piece.bytes - 1});
    }
    harness_stop();
    return 0;
}
