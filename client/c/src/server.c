/* Calls about the server itself: its description, usage, sharing, tokens and the timeline. */
#include "convert.h"

spiked_status spiked_echo(spiked_client *client, const void *data, size_t bytes) {
    ENTER(client);
    require(client, data, bytes, "data");
    Spiked__V1__Echo *call = NEW(client, echo);
    call->data = (ProtobufCBinaryData){bytes, (uint8_t *)data};
    const Spiked__V1__Echo *reply = RPC(client, ECHO, call, ECHO);
    return reply->data.len == bytes ? SPIKED_OK : failure(SPIKED_PROTOCOL, "the echo came back changed");
}

static spiked_device decode_device(spiked_client *client, const Spiked__V1__DeviceInfo *device) {
    (void)client;
    return (spiked_device){
        .name = device->name, .memory_bytes = device->memory_bytes, .used_bytes = device->used_bytes};
}

spiked_status spiked_describe_server(spiked_client *client, spiked_server_info *info) {
    ENTER(client);
    const Spiked__V1__ServerInfo *reply = RPC(client, SERVER_INFO, NEW(client, empty), SERVER);
    if (!info)
        return SPIKED_OK;
    *info = (spiked_server_info){
        .version = reply->version,
        .backend = reply->backend,
        .backend_reason = reply->backend_reason,
        .device_count = reply->n_devices,
        .models = (const char *const *)reply->models,
        .model_count = reply->n_models,
        .user = reply->user,
        .administrator = reply->administrator,
        .persistent = reply->persistent,
        .instance = reply->instance,
        .set_aside = (const char *const *)reply->set_aside,
        .set_aside_count = reply->n_set_aside,
        .gpu_unusable = reply->gpu_unusable,
    };
    DECODE_EACH(client, spiked_device, info->devices, reply->devices, reply->n_devices, decode_device);
    info->limits = decode_parameters(client, reply->limits, &info->limit_count);
    return SPIKED_OK;
}

static spiked_quota decode_quota(spiked_client *client, const Spiked__V1__Quota *quota) {
    (void)client;
    return (spiked_quota){quota->resource, quota->used, quota->limit};
}

spiked_status spiked_list_usage(spiked_client *client, const spiked_usage **users, size_t *count) {
    ENTER(client);
    const Spiked__V1__Usage *reply = RPC(client, USAGE, NEW(client, empty), USAGE);
    spiked_usage *list = allocate(client, reply->n_users, sizeof *list);
    for (size_t i = 0; i < reply->n_users; i++) {
        const Spiked__V1__UserUsage *user = reply->users[i];
        list[i] = (spiked_usage){.user = user->user,
                                 .quota_count = user->n_quotas,
                                 .device_time_ns = user->device_time_ns,
                                 .requests = user->requests,
                                 .now_ns = reply->now_ns};
        DECODE_EACH(client, spiked_quota, list[i].quotas, user->quotas, user->n_quotas, decode_quota);
    }
    if (users)
        *users = list;
    if (count)
        *count = reply->n_users;
    return SPIKED_OK;
}

spiked_status spiked_share(spiked_client *client, spiked_kind kind, spiked_ref what, const char *user,
                           spiked_access access) {
    ENTER(client);
    if (kind < SPIKED_GRAPH || kind > SPIKED_STREAM)
        return failure(SPIKED_INVALID, "only a graph, a network, a job or a stream can be shared");
    Spiked__V1__Share *call = NEW(client, share);
    call->what_case =
        kind == SPIKED_STREAM ? SPIKED__V1__SHARE__WHAT_STREAM : (Spiked__V1__Share__WhatCase)kind;
    call->graph = encode_ref(client, what);
    call->grant = NEW(client, grant);
    call->grant->user = (char *)user;
    call->grant->access = (Spiked__V1__Access)access;
    RPC(client, SHARE, call, DONE);
    return SPIKED_OK;
}

static spiked_token decode_token(spiked_client *client, const Spiked__V1__Token *token) {
    (void)client;
    return (spiked_token){.id = token->id,
                          .user = token->user,
                          .label = token->label,
                          .secret = token->secret,
                          .unix_time_ms = token->unix_time_ms};
}

spiked_status spiked_issue_token(spiked_client *client, const char *user, const char *label,
                                 spiked_token *token) {
    ENTER(client);
    Spiked__V1__IssueToken *call = NEW(client, issue_token);
    call->user = (char *)user;
    call->label = (char *)label;
    const Spiked__V1__Token *reply = RPC(client, ISSUE_TOKEN, call, TOKEN);
    if (token)
        *token = decode_token(client, reply);
    return SPIKED_OK;
}

spiked_status spiked_list_tokens(spiked_client *client, const spiked_token **tokens, size_t *count) {
    ENTER(client);
    const Spiked__V1__TokenList *reply = RPC(client, LIST_TOKENS, NEW(client, empty), TOKENS);
    RETURN_LIST(client, spiked_token, tokens, count, reply->tokens, reply->n_tokens, decode_token);
}

spiked_status spiked_revoke_token(spiked_client *client, const char *id) {
    ENTER(client);
    Spiked__V1__RevokeToken *call = NEW(client, revoke_token);
    call->id = (char *)id;
    RPC(client, REVOKE_TOKEN, call, DONE);
    return SPIKED_OK;
}

spiked_status spiked_trace_timeline(spiked_client *client, spiked_ref network, uint32_t duration_ms,
                                    const spiked_span **spans, size_t *count) {
    ENTER(client);
    Spiked__V1__TraceTimeline *call = NEW(client, trace_timeline);
    call->network = encode_ref(client, network);
    call->duration_ms = duration_ms;
    const Spiked__V1__Timeline *reply = RPC(client, TRACE_TIMELINE, call, TIMELINE);
    size_t length;
    const uint8_t *names = decode_typed(client, reply->name, SPIKED_U8, &length);
    const uint32_t *blocks = decode_exactly(client, reply->block, SPIKED_U32, length);
    const uint32_t *sms = decode_exactly(client, reply->sm, SPIKED_U32, length);
    const uint64_t *steps = decode_exactly(client, reply->step, SPIKED_U64, length);
    const uint64_t *begins = decode_exactly(client, reply->begin_ns, SPIKED_U64, length);
    const uint64_t *ends = decode_exactly(client, reply->end_ns, SPIKED_U64, length);
    spiked_span *list = allocate(client, length, sizeof *list);
    for (size_t i = 0; i < length; i++)
        list[i] = (spiked_span){.name = names[i] < reply->n_names ? reply->names[names[i]] : "unknown",
                                .block = blocks[i],
                                .sm = sms[i],
                                .step = steps[i],
                                .begin_ns = begins[i],
                                .end_ns = ends[i]};
    if (spans)
        *spans = list;
    if (count)
        *count = length;
    return SPIKED_OK;
}
