/* The handlers of the calls on snapshots, exported files and tokens. */
#ifndef SPIKED_DAEMON_STORAGE_CALLS_H
#define SPIKED_DAEMON_STORAGE_CALLS_H

#include "daemon/rpc/call.h"

void handle_save_snapshot(struct call *call);
void handle_list_snapshots(struct call *call);
void handle_restore_snapshot(struct call *call);
void handle_delete_snapshot(struct call *call);

void handle_export_network(struct call *call);
void handle_import_network(struct call *call);
void handle_read_file(struct call *call);
void handle_write_file(struct call *call);

void handle_issue_token(struct call *call);
void handle_list_tokens(struct call *call);
void handle_revoke_token(struct call *call);

#endif
