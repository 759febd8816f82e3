/* Accounts of memory, with limits. */
#ifndef SPIKED_KERNELS_BASE_ACCOUNT_H
#define SPIKED_KERNELS_BASE_ACCOUNT_H

#include "kernels/base/error.h"

SK_BEGIN_C

/* Device memory is charged to an account and all its parents before it is allocated. The account must
 * outlive what is charged to it. NULL stands for no account. */
typedef struct sk_account {
    const char *name; /* for the refusal: "<name> needs ..., uses ... and is limited to ..." */
    uint64_t limit;   /* 0 for none */
    uint64_t used;    /* read it with sk_account_used */
    struct sk_account *parent, *also; /* both may be NULL; an account that both lead to is charged twice */
} sk_account;

uint64_t sk_account_used(const sk_account *account);
void sk_account_set_limit(sk_account *account, uint64_t limit);
sk_status sk_account_charge(sk_account *account, uint64_t bytes, sk_error *error);
void sk_account_refund(sk_account *account, uint64_t bytes);

SK_END_C

#endif
