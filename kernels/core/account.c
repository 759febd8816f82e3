/* Accounts of device memory. One lock guards them all, so a charge is taken by a whole chain or not at all.
 */
#include <inttypes.h>
#include <pthread.h>

#include "kernels/core/error.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

uint64_t sk_account_used(const sk_account *account) {
    pthread_mutex_lock(&lock);
    uint64_t used = account->used;
    pthread_mutex_unlock(&lock);
    return used;
}

void sk_account_set_limit(sk_account *account, uint64_t limit) {
    pthread_mutex_lock(&lock);
    account->limit = limit;
    pthread_mutex_unlock(&lock);
}

sk_status sk_account_charge(sk_account *account, uint64_t bytes, sk_error *error) {
    sk_status status = SK_OK;
    pthread_mutex_lock(&lock);
    for (const sk_account *at = account; at && status == SK_OK; at = at->parent)
        if (at->limit && bytes && at->used + bytes > at->limit)
            status = sk_fail(error, SK_QUOTA,
                             "%s needs %" PRIu64 " more bytes, uses %" PRIu64 " and is limited to %" PRIu64,
                             at->name, bytes, at->used, at->limit);
    for (sk_account *at = account; at && status == SK_OK; at = at->parent)
        at->used += bytes;
    pthread_mutex_unlock(&lock);
    return status;
}

void sk_account_refund(sk_account *account, uint64_t bytes) {
    pthread_mutex_lock(&lock);
    for (; account; account = account->parent)
        account->used -= bytes;
    pthread_mutex_unlock(&lock);
}
