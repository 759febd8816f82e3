/* libuv's uv_get_constrained_memory reads only the process's own cgroup, and before 1.45 only version 1.
 * But Slurm, Kubernetes and systemd's slices set the limit on an ancestor. */
#include "daemon/config/memory_limit.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <uv.h>

enum { LINE_BYTES = 4 * PATH_MAX };

static FILE *open_in(const char *folder, const char *name) {
    char path[LINE_BYTES];
    return snprintf(path, sizeof path, "%s/%s", folder, name) < LINE_BYTES ? fopen(path, "re") : NULL;
}

/* UINT64_MAX if the file is missing or says "max". */
static uint64_t read_limit(const char *folder, const char *name) {
    FILE *file = open_in(folder, name);
    if (!file)
        return UINT64_MAX;
    char text[32], *end = text;
    uint64_t bytes = fgets(text, sizeof text, file) ? strtoull(text, &end, 10) : 0;
    fclose(file);
    return end == text ? UINT64_MAX : bytes;
}

static bool names_memory(char *controllers) {
    for (const char *name; (name = strsep(&controllers, ","));)
        if (strcmp(name, "memory") == 0)
            return true;
    return false;
}

/* The least limit from `cgroup` up to the top of one mount, which shows the cgroup `root` at `mount_point`.
 * In a container, that root is often the container's own cgroup. */
static uint64_t limit_in_mount(const char *cgroup, const char *root, const char *mount_point) {
    size_t hidden = strcmp(root, "/") == 0 ? 0 : strlen(root);
    if (strncmp(cgroup, root, hidden) != 0 || (cgroup[hidden] && cgroup[hidden] != '/'))
        return UINT64_MAX;
    char folder[LINE_BYTES];
    snprintf(folder, sizeof folder, "%s%s/", mount_point, cgroup + hidden);
    uint64_t least = UINT64_MAX;
    for (char *slash; (slash = strrchr(folder + strlen(mount_point), '/'));) {
        *slash = '\0';
        uint64_t v1 = read_limit(folder, "memory.limit_in_bytes"), v2 = read_limit(folder, "memory.max");
        least = MIN(least, MIN(v1, v2));
    }
    return least;
}

/* A line of mountinfo is "ID PARENT DEVICE ROOT MOUNT_POINT ... - TYPE ...". */
static uint64_t limit_in_mounts(const char *process, const char *cgroup, const char *type_between_spaces) {
    FILE *mounts = open_in(process, "mountinfo");
    if (!mounts)
        return UINT64_MAX;
    uint64_t least = UINT64_MAX;
    char line[LINE_BYTES], root[4096], mount_point[4096];
    while (fgets(line, sizeof line, mounts)) {
        if (!strstr(line, type_between_spaces) ||
            sscanf(line, "%*s %*s %*s %4095s %4095s", root, mount_point) != 2)
            continue;
        uint64_t limit = limit_in_mount(cgroup, root, mount_point);
        least = MIN(least, limit);
    }
    fclose(mounts);
    return least;
}

/* A line of the file "cgroup" is "ID:CONTROLLERS:PATH". Version 2 names no controllers. */
uint64_t cgroup_memory_limit(const char *process) {
    FILE *cgroups = open_in(process, "cgroup");
    if (!cgroups)
        return UINT64_MAX;
    uint64_t least = UINT64_MAX;
    char line[LINE_BYTES];
    while (fgets(line, sizeof line, cgroups)) {
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":"), *cgroup = strsep(&rest, "\n");
        if (!cgroup || (*controllers && !names_memory(controllers)))
            continue;
        uint64_t limit = limit_in_mounts(process, cgroup, *controllers ? " - cgroup " : " - cgroup2 ");
        least = MIN(least, limit);
    }
    fclose(cgroups);
    return least;
}

uint64_t memory_limit(void) {
    uint64_t machine = uv_get_total_memory(), cgroup = cgroup_memory_limit("/proc/self");
    return MIN(machine, cgroup);
}
