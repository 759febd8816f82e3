/* One lock guards all accounts, so a charge is taken by a whole chain or not at all. */
#include "kernels/base/account.h"

#include <inttypes.h>
#include <pthread.h>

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

// NOLINTBEGIN(misc-no-recursion): accounts are a few levels deep
static sk_status check_room(const sk_account *at, uint64_t bytes, sk_error *error) {
    for (; at; at = at->parent) {
        if (at->limit && bytes && at->used + bytes > at->limit)
            return sk_fail(error, SK_QUOTA,
                           "%s needs %" PRIu64 " more bytes, uses %" PRIu64 " and is limited to %" PRIu64,
                           at->name, bytes, at->used, at->limit);
        SK_TRY(check_room(at->also, bytes, error));
    }
    return SK_OK;
}

static void add(sk_account *at, uint64_t bytes) {
    for (; at; at = at->parent) {
        at->used += bytes;
        add(at->also, bytes);
    }
}
// NOLINTEND(misc-no-recursion)

sk_status sk_account_charge(sk_account *account, uint64_t bytes, sk_error *error) {
    pthread_mutex_lock(&lock);
    sk_status status = check_room(account, bytes, error);
    if (status == SK_OK)
        add(account, bytes);
    pthread_mutex_unlock(&lock);
    return status;
}

void sk_account_refund(sk_account *account, uint64_t bytes) {
    pthread_mutex_lock(&lock);
    add(account, -bytes);
    pthread_mutex_unlock(&lock);
}
