/* The table of calls: for each, what it names, who may make it, and how it is run. */
#ifndef SPIKED_DAEMON_RPC_ROUTES_H
#define SPIKED_DAEMON_RPC_ROUTES_H

#include "daemon/rpc/call.h"

enum route_flags {
    ROUTE_ONCE = 1,       /* it changes something, so a repeated request gets the first reply */
    ROUTE_RELIEF = 2,     /* it frees something, so the quota of queued requests does not apply */
    ROUTE_OPTIONAL = 4,   /* an id of 0 names nothing */
    ROUTE_UNFINISHED = 8, /* its owner may name an object that is still being made */
    ROUTE_NO_REPLAY = 16, /* it does not wait for its network to catch up with its journal */
    ROUTE_MAY_LAG = 32,   /* it waits for that, but goes on if it fails */
};

struct route {
    call_step handle;
    enum kind kind;    /* of the object it names */
    const char *field; /* the Ref or id that names it; NULL if the argument is itself a Ref */
    enum access access;
    unsigned flags;
    unsigned hold; /* hold_flags: the handler runs once it has the network to itself */
};

const struct route *route_find(PB(Request__CallCase) number); /* NULL if there is none */

typedef void handler(struct call *call);

/* server_calls.c, token_calls.c */
handler handle_server_info, handle_echo, handle_usage, handle_share, handle_delete;
handler handle_issue_token, handle_list_tokens, handle_revoke_token;

/* graph_calls.c */
handler handle_begin_upload, handle_upload_chunk, handle_finish_upload, handle_generate_graph,
    handle_derive_graph, handle_list_graphs, handle_describe_graph, handle_read_graph, handle_delete_graph,
    handle_take_back_graph;

/* network_calls.c */
handler handle_create_network, handle_fork_network, handle_import_network, handle_list_networks,
    handle_describe_network, handle_read_state, handle_read_gains, handle_edit, handle_trace_timeline;

/* step_calls.c, step_many.c */
handler handle_step, handle_step_many, handle_cancel_step, handle_change_inputs, handle_control_clock,
    handle_read_frames;

/* stream_calls.c, job_calls.c, storage_calls.c */
handler handle_subscribe, handle_read_stream, handle_list_streams;
handler handle_start_job, handle_list_jobs, handle_describe_job, handle_read_job, handle_cancel_job;
handler handle_save_snapshot, handle_list_snapshots, handle_restore_snapshot, handle_delete_snapshot,
    handle_record, handle_export_network, handle_read_file, handle_write_file;

/* For call_then: finishes once the memory of the deleted object that the call named is free. */
handler reply_deleted;

#endif
