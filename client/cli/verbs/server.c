/* Verbs about the server and its users, and `call`, which reaches any RPC. */
#include "verb.h"

#include <string.h>

static json_t *amount(const char *resource, uint64_t value) {
    return settings.json            ? json_count(value)
           : counts_bytes(resource) ? json_bytes_for_people(value)
                                    : json_id(value);
}

static void usage(const command *self) {
    const Spiked__V1__Usage *reply = send_request(self->request);
    json_t *rows = json_array();
    for (size_t i = 0; i < reply->n_users; i++) {
        for (size_t j = 0; j < reply->users[i]->n_quotas; j++) {
            const Spiked__V1__Quota *quota = reply->users[i]->quotas[j];
            json_array_append_new(
                rows, json_pack("{s:s,s:s,s:o,s:o}", "user", reply->users[i]->user, "resource",
                                quota->resource, "used", amount(quota->resource, quota->used), "limit",
                                quota->limit ? amount(quota->resource, quota->limit) : json_null()));
        }
    }
    show(rows, "user resource used limit");
}

static void share(const command *self) {
    const char *kind = given(self, "KIND");
    if (strcmp(kind, "graph") != 0 && strcmp(kind, "network") != 0 && strcmp(kind, "job") != 0 &&
        strcmp(kind, "stream") != 0)
        fail_usage("'%s' is not graph, network, job or stream", kind);
    set_field(self->message, kind, given(self, "NAME"), "NAME");
    send_and_show(self);
}

static void call(const command *self) {
    void *message = message_at(self->request, given(self, "CALL"));
    size_t position = 0;
    for (const char *text; (text = next_given(self, "FIELD=VALUE", &position));) {
        char *path = text_of("%s", text), *value = split(path, '=');
        set_field(message, path, value ? value : "true", path);
    }
    send_and_show(self);
}

const verb server_verbs[] = {
    {"info", "Describe the server, its back end and its limits", .call = "server_info"},
    {"usage", "Show what you use, against your quotas", .call = "usage", .run = usage},
    {"share", "Let another user read or control something, or take that back", .call = "share", .run = share,
     .parameters = {{"KIND", NULL, "graph, network, job or stream"},
                    {"NAME", NULL, "its name or id"},
                    {"USER", "grant.user", "a user, or '*' for all"},
                    {"ACCESS", "grant.access", "read, control or none"}},
     .example = "network fly ada read"},
    {"token issue", "Make a token, whose secret is shown only now", .call = "issue_token",
     .parameters = {{"[USER]", "user", "you, unless an administrator names another"},
                    {"--label TEXT", "label", "what it is for"}}},
    {"token list", "List tokens", .call = "list_tokens", .shown = "id user label unix_time_ms"},
    {"token revoke", "End a token", .call = "revoke_token", .parameters = {{"ID", "id", "from token list"}}},
    {"call", "Send any request of the protocol", .run = call,
     .parameters = {{"CALL", NULL, "a member of Request.call"},
                    {"[FIELD=VALUE...]", NULL,
                     "a path such as changes.0.reward, or values:f32 for an array"}},
     .example = "step network=fly steps=10 outputs.counts.active=true"},
    {0},
};
