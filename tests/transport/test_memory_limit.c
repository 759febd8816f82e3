/* The cgroup limit, in a temporary folder that stands for both /proc/self and the cgroups' mounts. */
#include "daemon/config/memory_limit.h"

#include <ftw.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

static char folder[64];

static int enter_new_folder(void **unused) {
    (void)unused;
    snprintf(folder, sizeof folder, "/tmp/spiked-test-XXXXXX");
    return !mkdtemp(folder) || chdir(folder) != 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static int remove_folder(void **unused) {
    (void)unused;
    return chdir("/") != 0 || nftw(folder, remove_entry, 8, FTW_DEPTH) != 0;
}

static void put(const char *path, const char *text) {
    char parent[256];
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        snprintf(parent, sizeof parent, "%.*s", (int)(slash - path), path);
        mkdir(parent, 0700);
    }
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static void the_tightest_ancestor_counts_in_version_2(void **unused) {
    (void)unused;
    put("cgroup", "0::/slurm/job_7/step:0\n");
    put("mountinfo",
        "20 1 0:5 / /proc rw - proc proc rw\n30 20 0:26 / v2 rw shared:4 - cgroup2 cgroup2 rw\n");
    put("v2/slurm/job_7/step:0/memory.max", "max\n");
    assert_int_equal(cgroup_memory_limit("."), UINT64_MAX);
    put("v2/slurm/memory.max", "9000000000\n");
    put("v2/slurm/job_7/memory.max", "5000000000\n");
    put("v2/slurm/job_8/memory.max", "1\n");
    assert_int_equal(cgroup_memory_limit("."), 5000000000);
    put("v2/slurm/job_7/step:0/memory.max", "4000\n");
    assert_int_equal(cgroup_memory_limit("."), 4000);
    put("v2/memory.max", "3000\n"); /* a container's own limit */
    assert_int_equal(cgroup_memory_limit("."), 3000);
}

static void version_1_counts_beside_version_2(void **unused) {
    (void)unused;
    put("cgroup", "5:cpu,cpuacct:/other\n4:blkio,memory:/lab/ada\n0::/\n");
    put("mountinfo", "31 20 0:27 / v1 rw - cgroup cgroup rw,blkio,memory\n"
                     "32 20 0:28 / v2 rw - cgroup2 cgroup2 rw\n");
    put("v1/other/memory.limit_in_bytes", "1\n");
    put("v1/lab/memory.limit_in_bytes", "7000\n");
    put("v1/lab/ada/memory.limit_in_bytes", "9223372036854771712\n");
    assert_int_equal(cgroup_memory_limit("."), 7000);
}

static void a_container_mounts_only_its_own_cgroup(void **unused) {
    (void)unused;
    put("cgroup", "4:memory:/docker/abc/worker\n");
    put("mountinfo", "31 20 0:27 /docker/abc v1 ro - cgroup cgroup rw,memory\n"
                     "32 20 0:27 /docker/ab another ro - cgroup cgroup rw,memory\n");
    put("another/memory.limit_in_bytes", "1\n");
    put("v1/memory.limit_in_bytes", "6000\n");
    assert_int_equal(cgroup_memory_limit("."), 6000);
    put("v1/worker/memory.limit_in_bytes", "2000\n");
    assert_int_equal(cgroup_memory_limit("."), 2000);
}

static void without_cgroups_there_is_no_limit(void **unused) {
    (void)unused;
    assert_int_equal(cgroup_memory_limit("."), UINT64_MAX);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, enter_new_folder, remove_folder)

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(the_tightest_ancestor_counts_in_version_2),
        CASE(version_1_counts_beside_version_2),
        CASE(a_container_mounts_only_its_own_cgroup),
        CASE(without_cgroups_there_is_no_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
