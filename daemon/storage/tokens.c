/* Each token is a file of its own, so revoking one needs no room on the disk. The table changes only once the
 * disk has. */
#include "daemon/storage/files.h"
#include "daemon/storage/folder.h"

#include <stdio.h>
#include <string.h>

#define MAX_TOKENS 256 /* of one user */

struct token_work {
    struct task *task;
    struct storage *storage;
    char id[TOKEN_ID_SIZE];
    token *issued; /* until the table takes it */
};

static struct token_work *begin(struct storage *storage, const token *token, struct task *task) {
    struct token_work *work = TASK_NEW(task, struct token_work);
    *work = (struct token_work){.task = task, .storage = storage};
    memcpy(work->id, token->id, sizeof work->id);
    return work;
}

static token_table *table_of(const struct storage *storage) {
    return &storage->registry->users->tokens;
}

static void write_token(void *context) {
    struct token_work *work = context;
    struct fault *why = &work->task->fault;
    PB(Token) message = SPIKED__V1__TOKEN__INIT;
    PB(StoredToken) stored = SPIKED__V1__STORED_TOKEN__INIT;
    message.id = work->id;
    message.user = work->issued->user;
    message.label = work->issued->label;
    message.unix_time_ms = work->issued->unix_time_ms;
    stored.token = &message;
    stored.hash = (ProtobufCBinaryData){sizeof work->issued->hash, work->issued->hash};
    struct container container;
    if (work->storage->folder >= 0 &&
        document_lay_out(work->task->arena, &(struct document){.kind = DOCUMENT_TOKEN, .body = &stored},
                         &container, why))
        disk_ok(folder_write(work->storage->folder, token_name(work->id).text, &container, NULL), "write",
                token_name(work->id).text, why);
    if (failed(why))
        token_free(work->issued);
}

static void add_token(void *context) {
    struct token_work *work = context;
    tokens_add(table_of(work->storage), work->issued);
    log_info("token issued", log_text("id", work->id), log_text("user", work->issued->user),
             log_text("by", work->task->user->name));
    task_end(work->task);
}

static bool check_issue(const struct storage *storage, const char *user, const char *label,
                        struct fault *why) {
    if (strcmp(user, "*") == 0)
        return fail(why, FAULT_INVALID, "'*' stands for every user, so no user can have that name");
    size_t held = 0;
    for (const token *token = table_of(storage)->first; token; token = token->next)
        held += strcmp(token->user, user) == 0;
    return name_check(user, "a user's name", why) && (!*label || name_check(label, "a token's label", why)) &&
           (held < MAX_TOKENS || fail(why, FAULT_LIMIT, "a user may have %d tokens: revoke one", MAX_TOKENS));
}

static token *make(const char *user, const char *label, uint64_t unix_time_ms, struct fault *why) {
    token *made = token_new(user, label, unix_time_ms);
    if (!made)
        fail(why, FAULT_NO_MEMORY, "the host has no memory left for a token");
    return made;
}

void token_issue(struct storage *storage, const char *user, const char *label, char *secret, token *issued,
                 struct task *task) {
    token *made = check_issue(storage, user, label, &task->fault)
                      ? make(user, label, unix_time_ms(), &task->fault)
                      : NULL;
    if (!made) {
        task_end(task);
        return;
    }
    token_draw_secret(made, secret);
    *issued = *made;
    issued->user = arena_text(task->arena, user);
    issued->label = arena_text(task->arena, label);
    struct token_work *work = begin(storage, made, task);
    work->issued = made;
    task_work(task, EFFORT_LONG, write_token, add_token, work);
}

static void remove_file(void *context) {
    struct token_work *work = context;
    if (work->storage->folder >= 0)
        disk_ok(folder_remove(work->storage->folder, token_name(work->id).text), "remove",
                token_name(work->id).text, &work->task->fault);
}

static void remove_token(void *context) {
    struct token_work *work = context;
    token *token = tokens_find(table_of(work->storage), work->id);
    if (token) {
        log_info("token revoked", log_text("id", token->id), log_text("user", token->user),
                 log_text("by", work->task->user->name));
        tokens_remove(table_of(work->storage), token);
    }
    task_end(work->task);
}

void token_revoke(struct storage *storage, const token *token, struct task *task) {
    task_work(task, EFFORT_BRIEF, remove_file, remove_token, begin(storage, token, task));
}

bool token_load(struct storage *storage, const PB(StoredToken) *stored, struct fault *why) {
    const PB(Token) *given = stored->token;
    if (!given || strlen(given->id) != TOKEN_ID_SIZE - 1 || stored->hash.len != TOKEN_HASH_BYTES ||
        tokens_find(table_of(storage), given->id))
        return fail(why, FAULT_STORAGE, "its token is incomplete, or a copy of another");
    token *token = name_check(given->user, "its user's name", why)
                       ? make(given->user, given->label, given->unix_time_ms, why)
                       : NULL;
    if (!token)
        return false;
    memcpy(token->id, given->id, sizeof token->id);
    memcpy(token->hash, stored->hash.data, sizeof token->hash);
    tokens_add(table_of(storage), token);
    return true;
}
