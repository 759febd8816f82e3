/* Calls on tokens. */
#include "daemon/rpc/access.h"

static PB(Token) *token_encode(struct arena *arena, const token *token) {
    PB(Token) *message = PB_NEW(arena, token);
    message->id = arena_text(arena, token->id);
    message->user = arena_text(arena, token->user);
    message->label = arena_text(arena, token->label);
    message->unix_time_ms = token->unix_time_ms;
    return message;
}

struct issued {
    token token;
    char secret[TOKEN_SECRET_SIZE];
};

static void reply_issued(struct call *call) {
    const struct issued *issued = call->state;
    PB(Token) *reply = CALL_RESULT(call, TOKEN, token_encode(call->reply->arena, &issued->token));
    reply->secret = arena_text(call->reply->arena, issued->secret);
    call_finish(call);
}

void handle_issue_token(struct call *call) {
    const PB(IssueToken) *request = call->request->issue_token;
    struct issued *issued = call->state = TASK_NEW(&call->task, struct issued);
    token_issue(call->rpc->storage, *request->user ? request->user : call->task.user->name, request->label,
                issued->secret, &issued->token, call_then(call, reply_issued));
}

void handle_list_tokens(struct call *call) {
    const token *first = call->rpc->registry->users->tokens.first;
    size_t count = 0;
    for (const token *token = first; token; token = token->next)
        count++;
    PB(TokenList) *list = CALL_RESULT(call, TOKENS, NULL);
    list->tokens = arena_record(call->reply->arena, count * sizeof *list->tokens);
    for (const token *token = first; token; token = token->next)
        if (access_speaks_for(call, token->user))
            list->tokens[list->n_tokens++] = token_encode(call->reply->arena, token);
    call_finish(call);
}

void handle_revoke_token(struct call *call) {
    token_revoke(call->rpc->storage,
                 tokens_find(&call->rpc->registry->users->tokens, call->request->revoke_token->id),
                 call_then(call, call_finish));
}
