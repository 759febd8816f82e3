/* Tokens. A secret is shown once, when it is issued; only its hash is kept.
 *
 * A table belongs to the event loop. It starts zeroed. */
#ifndef SPIKED_DAEMON_USERS_TOKENS_H
#define SPIKED_DAEMON_USERS_TOKENS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TOKEN_ID_SIZE 17     /* with the terminator */
#define TOKEN_SECRET_SIZE 89 /* "spiked_", the id, "_", 64 hexadecimal digits and the terminator */
#define TOKEN_HASH_BYTES 32

typedef struct token {
    struct token *next;
    char id[TOKEN_ID_SIZE];
    char *user, *label;
    uint64_t unix_time_ms;
    uint8_t hash[TOKEN_HASH_BYTES];
} token;

typedef struct {
    token *first; /* the oldest */
} token_table;

/* The user whose token this is, or NULL. It lasts until the token is removed. */
const char *tokens_user(const token_table *table, const char *secret);

/* A token with no id or hash yet, in no table; NULL if memory ran out. */
token *token_new(const char *user, const char *label, uint64_t unix_time_ms);
void token_draw_secret(token *token, char secret[TOKEN_SECRET_SIZE]);
void token_free(token *token);

token *tokens_find(const token_table *table, const char *id);
void tokens_add(token_table *table, token *token);
void tokens_remove(token_table *table, token *token); /* and frees it */
void tokens_clear(token_table *table);

#endif
