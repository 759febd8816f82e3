/* The caller owns the folder's descriptor, and the lock goes with it. */
#include "daemon/storage/folder.h"

#include "daemon/base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define PARTIAL ".spiked-partial"
#define SET_ASIDE "set-aside"

static int outcome(bool succeeded) {
    return succeeded ? 0 : errno;
}

int folder_list(int folder, int (*wanted)(const struct dirent *), struct dirent ***entries, int *count) {
    return outcome((*count = scandirat(folder, ".", entries, wanted, versionsort)) >= 0);
}

static int is_partial(const struct dirent *entry) {
    const char *suffix = strrchr(entry->d_name, '.');
    return suffix && strcmp(suffix, PARTIAL) == 0;
}

static int drop_partial_files(int folder) {
    struct dirent **entries;
    int count, failure = folder_list(folder, is_partial, &entries, &count);
    if (failure)
        return failure;
    for (int i = 0; i < count; i++) {
        unlinkat(folder, entries[i]->d_name, 0);
        free(entries[i]);
    }
    free(entries);
    return 0;
}

/* A new folder's own entry must reach the disk too. */
static int sync_parent(int folder) {
    int parent = openat(folder, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int failure = outcome(parent >= 0 && fsync(parent) == 0);
    if (parent >= 0)
        close(parent);
    return failure;
}

int folder_open(const char *path, int *folder) {
    bool made = mkdir(path, 0700) == 0;
    if ((!made && errno != EEXIST) || (*folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return errno;
    int failure = outcome(flock(*folder, LOCK_EX | LOCK_NB) == 0);
    if (!failure)
        failure = made ? sync_parent(*folder) : drop_partial_files(*folder);
    if (failure)
        close(*folder);
    return failure;
}

static bool write_to_stream(void *stream, const void *data, size_t bytes) {
    return fwrite(data, 1, bytes, stream) == bytes;
}

static int write_and_sync(int folder, const char *name, const struct container *container) {
    int descriptor = openat(folder, name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    FILE *stream = descriptor < 0 ? NULL : fdopen(descriptor, "w");
    int failure = outcome(stream && container_emit(container, write_to_stream, stream) &&
                          fflush(stream) == 0 && fsync(descriptor) == 0);
    if (stream)
        fclose(stream); /* after fsync it has nothing more to report */
    else if (descriptor >= 0)
        close(descriptor);
    return failure;
}

int folder_rename(int folder, const char *name, const char *new_name) {
    return outcome(renameat(folder, name, folder, new_name) == 0 && fsync(folder) == 0);
}

int folder_write(int folder, const char *name, const struct container *container, const char *keep_as) {
    char partial[NAME_MAX + 1];
    snprintf(partial, sizeof partial, "%s" PARTIAL, name);
    int failure = write_and_sync(folder, partial, container);
    if (!failure && keep_as && faccessat(folder, name, F_OK, 0) == 0) {
        /* A link, so that the name is never missing. Where there are none, there is only no spare. */
        unlinkat(folder, keep_as, 0);
        linkat(folder, name, folder, keep_as, 0);
    }
    if (!failure)
        failure = folder_rename(folder, partial, name);
    if (failure)
        unlinkat(folder, partial, 0);
    return failure;
}

int folder_remove(int folder, const char *name) {
    if (unlinkat(folder, name, 0) != 0)
        return errno == ENOENT ? 0 : errno;
    return outcome(fsync(folder) == 0);
}

int descriptor_read(int descriptor, size_t most, uint8_t **file, size_t *bytes) {
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return errno;
    size_t size = (size_t)status.st_size < most ? (size_t)status.st_size : most;
    if (!(*file = malloc(size + 1)))
        return ENOMEM;
    ssize_t got;
    for (*bytes = 0; (got = pread(descriptor, *file + *bytes, size - *bytes, (off_t)*bytes)) > 0;)
        *bytes += got;
    int failure = outcome(got == 0);
    if (failure)
        free(*file);
    return failure;
}

int folder_read(int folder, const char *name, size_t most, uint8_t **file, size_t *bytes) {
    int descriptor = openat(folder, name, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return errno;
    int failure = descriptor_read(descriptor, most, file, bytes);
    close(descriptor);
    return failure;
}

int folder_sync(int folder, const char *name, bool is_new) {
    int descriptor = openat(folder, name, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return errno == ENOENT ? 0 : errno;
    int failure = outcome(fdatasync(descriptor) == 0 && (!is_new || fsync(folder) == 0));
    close(descriptor);
    return failure;
}

int folder_overwrite(int folder, const char *name, const void *data, size_t bytes) {
    int descriptor = openat(folder, name, O_WRONLY | O_CLOEXEC);
    if (descriptor < 0)
        return errno;
    errno = ENOSPC; /* for a short write */
    int failure = outcome(write(descriptor, data, bytes) == (ssize_t)bytes &&
                          ftruncate(descriptor, (off_t)bytes) == 0 && fsync(descriptor) == 0);
    close(descriptor);
    return failure;
}

int folder_set_aside(int folder, const char *name, const char *cause, bool keep) {
    char place[PATH_MAX];
    snprintf(place, sizeof place, SET_ASIDE "/%s", name);
    for (unsigned copy = 2; faccessat(folder, place, F_OK, 0) == 0; copy++)
        snprintf(place, sizeof place, SET_ASIDE "/%s.%u", name, copy);
    int failure =
        outcome((mkdirat(folder, SET_ASIDE, 0700) == 0 || errno == EEXIST) &&
                (keep ? linkat(folder, name, folder, place, 0) : renameat(folder, name, folder, place)) == 0);
    if (failure && failure != ENOENT)
        log_error("a file cannot be used or set aside", log_text("file", name), log_text("cause", cause),
                  log_text("moving", strerror(failure)));
    else if (!failure)
        log_error("a file was set aside", log_text("file", name), log_text("cause", cause),
                  log_text("now", place));
    return failure;
}

bool disk_ok(int failure, const char *doing, const char *name, struct fault *why) {
    return !failure || fail(why, failure == ENOMEM ? FAULT_NO_MEMORY : FAULT_STORAGE,
                            "cannot %s %s in the state folder: %s", doing, name, strerror(failure));
}
