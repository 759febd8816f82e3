/* Verbs about snapshots, recordings and exported files. */
#include "verb.h"

#define SNAPSHOT_SUMMARY "label step bytes unix_time_ms"

static void export_network(const command *self) {
    const char *label = given(self, "--snapshot"), *path = given(self, "FILE");
    if (label && given(self, "--recording"))
        fail_usage("give only one of --snapshot and --recording");
    spiked_export_kind kind = label                        ? SPIKED_EXPORT_SNAPSHOT
                              : given(self, "--recording") ? SPIKED_EXPORT_RECORDING
                                                           : SPIKED_EXPORT_PRESENT;
    spiked_array contents;
    check(spiked_export_network(server(), parse_ref(given(self, "NETWORK")), kind, label, &contents));
    FILE *file = create_file(path);
    bool piped = file == stdout;
    fwrite(contents.data, 1, contents.count, file);
    close_file(file, path);
    if (!piped)
        show(json_pack("{s:o}", "bytes", json_count(contents.count)), NULL);
}

static void import_network(const command *self) {
    spiked_ref graph = parse_ref(given(self, "--graph") ? given(self, "--graph") : "");
    spiked_array file = read_file(given(self, "FILE"));
    spiked_imported made;
    check(spiked_import_network(server(), file, given(self, "NAME"), given(self, "--graph") ? &graph : NULL,
                                &made));
    show(json_pack("{s:o,s:s,s:o,s:o}", "id", json_count(made.network.id), "name", given(self, "NAME"),
                   "step", json_count(made.step), "recorded_steps", json_count(made.end_step - made.step)),
         "name step recorded_steps");
}

const verb storage_verbs[] = {
    {"snapshot save", "Save a network to the server's disk", .call = "save_snapshot",
     .shown = SNAPSHOT_SUMMARY,
     .parameters = {THE_NETWORK,
                    {"[LABEL]", "label", "keep it under this, beside the one that a restart restores"}}},
    {"snapshot list", "List a network's snapshots", .call = "list_snapshots", .shown = SNAPSHOT_SUMMARY,
     .parameters = {{"NETWORK", "", "its name"}}},
    {"snapshot restore", "Take a network back to a snapshot", .call = "restore_snapshot",
     .shown = "name step",
     .parameters = {THE_NETWORK, {"[LABEL]", "label", "the unlabelled one by default"}}},
    {"snapshot delete", "Delete a snapshot", .call = "delete_snapshot",
     .parameters = {THE_NETWORK, {"LABEL", "label", "the snapshot"}}},
    {"record start", "Record a network's inputs, to replay them bit for bit", .call = "record",
     .presets = "on", .shown = "name step recording", .parameters = {THE_NETWORK}},
    {"record stop", "Stop recording", .call = "record", .shown = "name step", .parameters = {THE_NETWORK}},
    {"export", "Write a network, a snapshot or a recording to a file", .run = export_network,
     .parameters = {{"NETWORK", NULL, "its name"},
                    {"FILE", NULL, "or - for stdout"},
                    {"--snapshot LABEL", NULL, "a saved snapshot, instead of the present state"},
                    {"--recording", NULL, "its recording"}}},
    {"import", "Make a network from such a file; stepping it replays a recording", .run = import_network,
     .parameters = {{"FILE", NULL, "or - for stdin"},
                    {"NAME", NULL, "for the network"},
                    {"--graph NAME", NULL, "by default, any with the same wiring"}}},
    {0},
};
