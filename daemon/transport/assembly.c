#include "daemon/transport/assembly.h"

#include "daemon/base/limits.h"

#include <inttypes.h>
#include <string.h>

static nng_msg *release(struct assembly *assembly) {
    nng_msg *request = assembly->request;
    if (request)
        sk_account_refund(assembly->payer, nng_msg_len(request));
    *assembly = (struct assembly){0};
    return request;
}

void assembly_drop(struct assembly *assembly) {
    nng_msg_free(release(assembly));
}

nng_msg *assembly_take(struct assembly *assembly) {
    return assembly->request && assembly->filled == nng_msg_len(assembly->request) ? release(assembly) : NULL;
}

static bool begin(struct assembly *assembly, size_t total, sk_account *payer, struct fault *why) {
    assembly_drop(assembly);
    if (!charge(payer, total, why))
        return false;
    assembly->payer = payer;
    if (nng_msg_alloc(&assembly->request, total) == 0)
        return true;
    sk_account_refund(payer, total);
    return fail(why, FAULT(NO_MEMORY), "no host memory left for a request of %zu bytes", total);
}

bool assembly_add(struct assembly *assembly, const PB(Piece) *piece, sk_account *payer, struct fault *why) {
    if (piece->total > MAX_REQUEST_BYTES)
        return fail(why, FAULT(LIMIT), "the request has %" PRIu64 " bytes, and the limit is %" PRIu64,
                    piece->total, MAX_REQUEST_BYTES);
    if (!piece->data.len || piece->offset > piece->total || piece->data.len > piece->total - piece->offset)
        return fail(why, FAULT(INVALID),
                    "a piece of %zu bytes at %" PRIu64 " is not part of a request of %" PRIu64,
                    piece->data.len, piece->offset, piece->total);
    if (piece->offset == 0 && !begin(assembly, piece->total, payer, why))
        return false;
    if (piece->offset != assembly->filled || piece->total != nng_msg_len(assembly->request) ||
        payer != assembly->payer)
        return fail(why, FAULT(CONFLICT),
                    "the piece at %" PRIu64 " does not follow the last one on this connection",
                    piece->offset);
    memcpy((char *)nng_msg_body(assembly->request) + piece->offset, piece->data.data, piece->data.len);
    assembly->filled += piece->data.len;
    return true;
}
