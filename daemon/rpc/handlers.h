/* The handlers that routes.c lists, by the file that has them. */
#ifndef SPIKED_DAEMON_RPC_HANDLERS_H
#define SPIKED_DAEMON_RPC_HANDLERS_H

#include "daemon/rpc/call.h"

typedef void handler(struct call *call);

/* server/calls.c */
handler handle_server_info, handle_echo, handle_usage, handle_share, handle_delete;

/* graph/upload.c, graph/calls.c */
handler handle_begin_upload, handle_upload_call;
handler handle_generate_graph, handle_derive_graph, handle_list_graphs, handle_describe_graph,
    handle_read_graph, handle_delete_graph;

/* network/calls.c, state_calls.c, learning_calls.c, step.c */
handler handle_create_network, handle_list_networks, handle_reset_network, handle_fork_network, handle_record;
handler handle_read_state, handle_write_state, handle_read_gains, handle_write_gains;
handler handle_set_learning, handle_set_readout;
handler handle_change_inputs, handle_step, handle_cancel_step;

/* network/clock.c, frames.c, stream.c, timeline.c */
handler handle_control_clock, handle_read_frames, handle_subscribe, handle_read_stream, handle_trace_timeline;

/* job/calls.c */
handler handle_start_job, handle_list_jobs, handle_describe_job, handle_read_job, handle_cancel_job;

#endif
