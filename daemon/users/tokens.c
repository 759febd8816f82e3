/* A table owns its tokens. A secret has 256 random bits, so one fast hash is as strong as a slow one. */
#include "daemon/users/tokens.h"

#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PREFIX "spiked_"

static void hash_secret(const char *secret, uint8_t hash[TOKEN_HASH_BYTES]) {
    crypto_generichash(hash, TOKEN_HASH_BYTES, (const uint8_t *)secret, TOKEN_SECRET_SIZE - 1, NULL, 0);
}

const char *tokens_user(const token_table *table, const char *secret) {
    if (strnlen(secret, TOKEN_SECRET_SIZE) != TOKEN_SECRET_SIZE - 1)
        return NULL;
    char id[TOKEN_ID_SIZE] = {0}; /* not secret: lists show it */
    memcpy(id, secret + strlen(PREFIX), TOKEN_ID_SIZE - 1);
    uint8_t hash[TOKEN_HASH_BYTES];
    hash_secret(secret, hash);
    const token *token = tokens_find(table, id);
    return token && sodium_memcmp(hash, token->hash, sizeof hash) == 0 ? token->user : NULL;
}

token *token_new(const char *user, const char *label, uint64_t unix_time_ms) {
    token *made = malloc(sizeof *made);
    if (!made)
        return NULL;
    *made = (token){.user = strdup(user), .label = strdup(label), .unix_time_ms = unix_time_ms};
    if (made->user && made->label)
        return made;
    token_free(made);
    return NULL;
}

void token_draw_secret(token *token, char secret[TOKEN_SECRET_SIZE]) {
    uint8_t id[TOKEN_ID_SIZE / 2], key[32];
    char key_digits[2 * sizeof key + 1];
    randombytes_buf(id, sizeof id);
    randombytes_buf(key, sizeof key);
    sodium_bin2hex(token->id, sizeof token->id, id, sizeof id);
    sodium_bin2hex(key_digits, sizeof key_digits, key, sizeof key);
    snprintf(secret, TOKEN_SECRET_SIZE, PREFIX "%s_%s", token->id, key_digits);
    hash_secret(secret, token->hash);
}

void token_free(token *token) {
    free(token->user);
    free(token->label);
    free(token);
}

token *tokens_find(const token_table *table, const char *id) {
    token *token = table->first;
    while (token && strcmp(token->id, id) != 0)
        token = token->next;
    return token;
}

static token **link_to(token_table *table, const token *target) {
    token **link = &table->first;
    while (*link != target)
        link = &(*link)->next;
    return link;
}

void tokens_add(token_table *table, token *token) {
    token->next = NULL;
    *link_to(table, NULL) = token;
}

void tokens_remove(token_table *table, token *token) {
    *link_to(table, token) = token->next;
    token_free(token);
}

void tokens_clear(token_table *table) {
    while (table->first)
        tokens_remove(table, table->first);
}
