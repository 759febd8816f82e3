/* The calls on tokens. Each token is a file of its own, so revoking one needs no room on the disk. The table
 * changes only once the disk has. */
#include "daemon/log/log.h"
#include "daemon/storage/calls.h"
#include "daemon/storage/dossier.h"
#include "daemon/storage/folder.h"

#include <string.h>

#define MAX_TOKENS 256 /* of one user */

struct token_work {
    int folder; /* -1 if nothing is stored */
    file_name name;
    token *issued; /* until the table takes it */
};

static struct token_work *begin_work(struct call *call, const token *token) {
    struct token_work *work = call->state = arena_record(call->scratch, sizeof *work);
    work->folder = call->server->storage ? call->server->storage->folder : -1;
    work->name = token_file_name(token->id);
    return work;
}

static void describe(struct arena *arena, const token *token, PB(Token) *message) {
    message->id = arena_text(arena, token->id);
    message->user = arena_text(arena, token->user);
    message->label = arena_text(arena, token->label);
    message->unix_time_ms = token->unix_time_ms;
}

static void write_token(struct call *call) {
    struct token_work *work = call->state;
    PB(StoredToken) *stored = PB_NEW(call->scratch, stored_token);
    describe(call->scratch, work->issued, stored->token = PB_NEW(call->scratch, token));
    stored->hash = (ProtobufCBinaryData){sizeof work->issued->hash, work->issued->hash};
    struct document document = {.body = stored};
    if (work->folder >= 0 && document_pack(call->scratch, DOCUMENT_TOKEN, &document, &call->fault))
        disk_ok(folder_write(work->folder, work->name.text, &document.container, NULL), "write",
                work->name.text, &call->fault);
    if (failed(&call->fault))
        token_free(work->issued);
}

static void add_token(struct call *call) {
    token *issued = ((struct token_work *)call->state)->issued;
    tokens_add(&call->server->tokens, issued);
    log_info("token issued", log_text("id", issued->id), log_text("user", issued->user),
             log_text("by", call->caller->name));
    call_finish(call);
}

static bool check_issue(struct call *call, const char *user, const char *label) {
    struct fault *why = &call->fault;
    if (!tenant_speaks_for(call->caller, user))
        return fail(why, FAULT(DENIED), "only an administrator may issue a token for another user");
    if (strcmp(user, "*") == 0)
        return fail(why, FAULT(INVALID), "'*' stands for every user, so no user can have that name");
    size_t held = 0;
    for (const token *token = call->server->tokens.first; token; token = token->next)
        held += strcmp(token->user, user) == 0;
    return name_check(user, "a user's name", why) && (!*label || name_check(label, "a token's label", why)) &&
           (held < MAX_TOKENS ||
            fail(why, FAULT(LIMIT), "a user may have %d tokens: revoke one", MAX_TOKENS));
}

void handle_issue_token(struct call *call) {
    const PB(IssueToken) *request = call->request->issue_token;
    const char *user = *request->user ? request->user : call->caller->name;
    token *issued = NULL;
    if (check_issue(call, user, request->label) &&
        !(issued = token_new(user, request->label, unix_time_ms())))
        fail(&call->fault, FAULT(NO_MEMORY), "the host has no memory left for a token");
    if (!issued) {
        call_finish(call);
        return;
    }
    PB(Token) *reply = CALL_RESULT(call, TOKEN);
    token_draw_secret(issued, reply->secret = arena_record(call->reply->arena, TOKEN_SECRET_SIZE));
    describe(call->reply->arena, issued, reply);
    begin_work(call, issued)->issued = issued;
    call_work(call, EFFORT_LONG, write_token, add_token);
}

void handle_list_tokens(struct call *call) {
    struct arena *arena = call->reply->arena;
    size_t count = 0;
    for (const token *token = call->server->tokens.first; token; token = token->next)
        count++;
    PB(TokenList) *list = CALL_RESULT(call, TOKENS);
    list->tokens = arena_record(arena, count * sizeof *list->tokens);
    for (const token *token = call->server->tokens.first; token; token = token->next)
        if (tenant_speaks_for(call->caller, token->user))
            describe(arena, token, list->tokens[list->n_tokens++] = PB_NEW(arena, token));
    call_finish(call);
}

static void remove_file(struct call *call) {
    const struct token_work *work = call->state;
    if (work->folder >= 0)
        disk_ok(folder_remove(work->folder, work->name.text), "remove", work->name.text, &call->fault);
}

static void remove_token(struct call *call) {
    token *token = tokens_find(&call->server->tokens, call->request->revoke_token->id);
    if (token) {
        log_info("token revoked", log_text("id", token->id), log_text("user", token->user),
                 log_text("by", call->caller->name));
        tokens_remove(&call->server->tokens, token);
    }
    call_finish(call);
}

void handle_revoke_token(struct call *call) {
    const token *token = tokens_find(&call->server->tokens, call->request->revoke_token->id);
    if (!token || !tenant_speaks_for(call->caller, token->user)) {
        /* Not quoted, in case the secret was given by mistake. */
        call_refuse(call, FAULT(NOT_FOUND), "there is no token with that id");
        return;
    }
    begin_work(call, token);
    call_work(call, EFFORT_BRIEF, remove_file, remove_token);
}
