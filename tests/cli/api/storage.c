#include "fixture.h"

static spiked_imported copy_by_file(spiked_ref network, spiked_export_kind kind, const char *label,
                                    const char *name) {
    spiked_array file;
    spiked_imported imported;
    ok(spiked_export_network(client, network, kind, label, &file));
    ok(spiked_import_network(client, file, name, NULL, &imported));
    return imported;
}

TEST(snapshots_and_files_go_on_bit_for_bit) {
    spiked_ref network = busy_network("n");
    fingerprint(network, 10);
    spiked_snapshot saved;
    ok(spiked_save_snapshot(client, network, "early", &saved));
    assert_true(saved.step == 10 && saved.bytes > 0);
    spiked_ref present = copy_by_file(network, SPIKED_EXPORT_PRESENT, NULL, "present").network;
    uint64_t future = fingerprint(network, 20);
    assert_true(fingerprint(present, 20) == future);
    assert_true(fingerprint(copy_by_file(network, SPIKED_EXPORT_SNAPSHOT, "early", "saved").network, 20) ==
                future);

    spiked_network_info info;
    ok(spiked_restore_snapshot(client, network, "early", &info));
    assert_true(info.restored && info.restored_step == 10 && info.ref.epoch != network.epoch);
    assert_true(fingerprint(info.ref, 20) == future);

    const spiked_snapshot *snapshots;
    size_t before, after;
    ok(spiked_list_snapshots(client, info.ref, &snapshots, &before));
    ok(spiked_delete_snapshot(client, info.ref, "early"));
    ok(spiked_list_snapshots(client, info.ref, &snapshots, &after));
    assert_int_equal(after, before - 1);
}

TEST(a_recording_replays) {
    spiked_ref network = busy_network("n");
    ok(spiked_record(client, network, true));
    uint64_t first = fingerprint(network, 10);
    define(network,
           (spiked_input){.name = "light", .kind = SPIKED_DRIVE, .neurons = spiked_all(), .value = 0.1});
    uint64_t second = fingerprint(network, 10);
    ok(spiked_record(client, network, false));
    spiked_imported replay = copy_by_file(network, SPIKED_EXPORT_RECORDING, NULL, "replay");
    assert_true(replay.step == 0 && replay.end_step == 20);
    assert_true(fingerprint(replay.network, 10) == first);
    assert_true(fingerprint(replay.network, 10) == second);
}

int storage_tests(void) {
    const struct CMUnitTest tests[] = {CASE(snapshots_and_files_go_on_bit_for_bit),
                                       CASE(a_recording_replays)};
    return cmocka_run_group_tests_name("storage", tests, NULL, NULL);
}
