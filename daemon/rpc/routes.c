#include "daemon/rpc/routes.h"

#define CALL(name) [SPIKED__V1__REQUEST__CALL_##name]

enum {
    ONCE = ROUTE_ONCE,
    FREES = ROUTE_ONCE | ROUTE_RELIEF,
    READS_ENGINE = HOLD_PROMPT | HOLD_ENGINE,
    CHANGES_ENGINE = HOLD_IN_ORDER | HOLD_ENGINE,
};

/* access.c has the rules that depend on more than the call: those marked with a star. */
// clang-format off
static const struct route routes[MAX_CALL_NUMBER + 1] = {
    CALL(SERVER_INFO)      = {handle_server_info,      KIND_NONE,    NULL,      ACCESS_NONE,    ROUTE_RELIEF, 0},
    CALL(ECHO)             = {handle_echo,             KIND_NONE,    NULL,      ACCESS_NONE,    0,     0},
    CALL(USAGE)            = {handle_usage,            KIND_NONE,    NULL,      ACCESS_NONE,    ROUTE_RELIEF, 0},
    CALL(SHARE)            = {handle_share,            KIND_NONE,    NULL,      ACCESS_OWNER,   ONCE | ROUTE_NO_REPLAY, 0}, /* * */
    CALL(TRACE_TIMELINE)   = {handle_trace_timeline,   KIND_NETWORK, "network", ACCESS_CONTROL, 0,     0},
    CALL(ISSUE_TOKEN)      = {handle_issue_token,      KIND_NONE,    NULL,      ACCESS_NONE,    ONCE,  0}, /* * */
    CALL(LIST_TOKENS)      = {handle_list_tokens,      KIND_NONE,    NULL,      ACCESS_NONE,    0,     0},
    CALL(REVOKE_TOKEN)     = {handle_revoke_token,     KIND_NONE,    NULL,      ACCESS_NONE,    FREES, 0}, /* * */

    CALL(BEGIN_UPLOAD)     = {handle_begin_upload,     KIND_NONE,    NULL,      ACCESS_NONE,    ONCE,  0},
    CALL(UPLOAD_CHUNK)     = {handle_upload_chunk,     KIND_UPLOAD,  "upload",  ACCESS_OWNER,   ONCE,  0},
    CALL(FINISH_UPLOAD)    = {handle_finish_upload,    KIND_UPLOAD,  "upload",  ACCESS_OWNER,   ONCE,  0},
    CALL(GENERATE_GRAPH)   = {handle_generate_graph,   KIND_NONE,    NULL,      ACCESS_NONE,    ONCE,  0},
    CALL(DERIVE_GRAPH)     = {handle_derive_graph,     KIND_GRAPH,   "parent",  ACCESS_READ,    ONCE,  0},
    CALL(LIST_GRAPHS)      = {handle_list_graphs,      KIND_NONE,    NULL,      ACCESS_NONE,    0,     0},
    CALL(DESCRIBE_GRAPH)   = {handle_describe_graph,   KIND_GRAPH,   NULL,      ACCESS_READ,    0,     0},
    CALL(READ_GRAPH)       = {handle_read_graph,       KIND_GRAPH,   "graph",   ACCESS_READ,    0,     0},
    CALL(DELETE_GRAPH)     = {handle_delete_graph,     KIND_GRAPH,   NULL,      ACCESS_OWNER,   FREES | ROUTE_UNFINISHED, 0},
    CALL(TAKE_BACK_GRAPH)  = {handle_take_back_graph,  KIND_GRAPH,   "graph",   ACCESS_OWNER,   FREES, 0},

    CALL(CREATE_NETWORK)   = {handle_create_network,   KIND_GRAPH,   "graph",   ACCESS_READ,    ONCE,  0},
    CALL(LIST_NETWORKS)    = {handle_list_networks,    KIND_NONE,    NULL,      ACCESS_NONE,    0,     0},
    CALL(DESCRIBE_NETWORK) = {handle_describe_network, KIND_NETWORK, NULL,      ACCESS_READ,    ROUTE_MAY_LAG, 0},
    CALL(RESET_NETWORK)    = {handle_edit,             KIND_NETWORK, "network", ACCESS_CONTROL, ONCE,  CHANGES_ENGINE},
    CALL(FORK_NETWORK)     = {handle_fork_network,     KIND_NETWORK, "network", ACCESS_READ,    ONCE,  HOLD_PROMPT},
    CALL(DELETE_NETWORK)   = {handle_delete,           KIND_NETWORK, NULL,      ACCESS_OWNER,   FREES | ROUTE_NO_REPLAY, 0},
    CALL(CHANGE_INPUTS)    = {handle_change_inputs,    KIND_NETWORK, "network", ACCESS_CONTROL, ONCE,  READS_ENGINE | HOLD_QUICK},
    CALL(READ_STATE)       = {handle_read_state,       KIND_NETWORK, "network", ACCESS_READ,    0,     READS_ENGINE},
    CALL(WRITE_STATE)      = {handle_edit,             KIND_NETWORK, "network", ACCESS_CONTROL, ONCE,  CHANGES_ENGINE},
    CALL(READ_GAINS)       = {handle_read_gains,       KIND_NETWORK, NULL,      ACCESS_READ,    0,     READS_ENGINE},
    CALL(WRITE_GAINS)      = {handle_edit,             KIND_NETWORK, "network", ACCESS_CONTROL, ONCE,  CHANGES_ENGINE},
    CALL(SET_LEARNING)     = {handle_edit,             KIND_NETWORK, "network", ACCESS_CONTROL, ONCE,  CHANGES_ENGINE},
    CALL(SET_READOUT)      = {handle_edit,             KIND_NETWORK, "network", ACCESS_CONTROL, ONCE,  CHANGES_ENGINE},
    CALL(STEP)             = {handle_step,             KIND_NETWORK, "network", ACCESS_CONTROL, ONCE,  CHANGES_ENGINE},
    CALL(STEP_MANY)        = {handle_step_many,        KIND_NONE,    NULL,      ACCESS_CONTROL, ONCE,  0}, /* * */
    CALL(CANCEL_STEP)      = {handle_cancel_step,      KIND_NETWORK, NULL,      ACCESS_CONTROL, FREES, 0},
    CALL(CONTROL_CLOCK)    = {handle_control_clock,    KIND_NETWORK, "network", ACCESS_CONTROL, ONCE,  CHANGES_ENGINE},
    CALL(READ_FRAMES)      = {handle_read_frames,      KIND_NETWORK, "network", ACCESS_READ,    0,     0},

    CALL(SUBSCRIBE)        = {handle_subscribe,        KIND_NETWORK, "network", ACCESS_READ,    ONCE,  HOLD_PROMPT}, /* * */
    CALL(READ_STREAM)      = {handle_read_stream,      KIND_STREAM,  "stream",  ACCESS_READ,    0,     0},
    CALL(UNSUBSCRIBE)      = {handle_delete,           KIND_STREAM,  "stream",  ACCESS_OWNER,   FREES, 0},
    CALL(LIST_STREAMS)     = {handle_list_streams,     KIND_NONE,    NULL,      ACCESS_NONE,    0,     0},

    CALL(START_JOB)        = {handle_start_job,        KIND_GRAPH,   "graph",   ACCESS_READ,    ONCE,  0},
    CALL(LIST_JOBS)        = {handle_list_jobs,        KIND_NONE,    NULL,      ACCESS_NONE,    0,     0},
    CALL(DESCRIBE_JOB)     = {handle_describe_job,     KIND_JOB,     NULL,      ACCESS_READ,    0,     0},
    CALL(READ_JOB)         = {handle_read_job,         KIND_JOB,     "job",     ACCESS_READ,    0,     0},
    CALL(CANCEL_JOB)       = {handle_cancel_job,       KIND_JOB,     NULL,      ACCESS_CONTROL, FREES, 0},
    CALL(DELETE_JOB)       = {handle_delete,           KIND_JOB,     NULL,      ACCESS_OWNER,   FREES, 0},

    CALL(SAVE_SNAPSHOT)    = {handle_save_snapshot,    KIND_NETWORK, "network", ACCESS_CONTROL, ONCE,  0},
    CALL(LIST_SNAPSHOTS)   = {handle_list_snapshots,   KIND_NETWORK, NULL,      ACCESS_READ,    ROUTE_NO_REPLAY, 0},
    CALL(RESTORE_SNAPSHOT) = {handle_restore_snapshot, KIND_NETWORK, "network", ACCESS_CONTROL, ONCE,  HOLD_IN_ORDER},
    CALL(DELETE_SNAPSHOT)  = {handle_delete_snapshot,  KIND_NETWORK, "network", ACCESS_CONTROL, FREES | ROUTE_NO_REPLAY, 0},
    CALL(RECORD)           = {handle_record,           KIND_NETWORK, "network", ACCESS_CONTROL, ONCE,  HOLD_IN_ORDER},
    CALL(EXPORT_NETWORK)   = {handle_export_network,   KIND_NETWORK, "network", ACCESS_READ,    ONCE,  HOLD_PROMPT},
    CALL(READ_FILE)        = {handle_read_file,        KIND_FILE,    "file",    ACCESS_OWNER,   0,     0},
    CALL(WRITE_FILE)       = {handle_write_file,       KIND_FILE,    "file",    ACCESS_OWNER,   ONCE | ROUTE_OPTIONAL, 0},
    CALL(IMPORT_NETWORK)   = {handle_import_network,   KIND_FILE,    "file",    ACCESS_OWNER,   ONCE,  0}, /* * */
};
// clang-format on

const struct route *route_find(PB(Request__CallCase) number) {
    return number <= MAX_CALL_NUMBER && routes[number].handle ? &routes[number] : NULL;
}
