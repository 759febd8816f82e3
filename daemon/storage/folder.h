/* The state folder, as a descriptor. Its files are written whole or not at all.
 *
 * All these functions block, and return 0 or an errno. Calls on different names may overlap. */
#ifndef SPIKED_DAEMON_STORAGE_FOLDER_H
#define SPIKED_DAEMON_STORAGE_FOLDER_H

#include "daemon/base/fault.h"
#include "daemon/storage/container.h"

#include <dirent.h>

/* Makes it if need be, locks it until the descriptor is closed, and drops half-written files.
 * EWOULDBLOCK if another daemon has it. */
int folder_open(const char *path, int *folder);

/* The file is on the disk when this returns 0. Otherwise what was there before is still there.
 * Unless `keep_as` is NULL, the file that it replaces stays under that name. */
int folder_write(int folder, const char *name, const struct container *container, const char *keep_as);
int folder_rename(int folder, const char *name, const char *new_name);
int folder_remove(int folder, const char *name); /* 0 if there is no such file */

/* For a file that is changed in place. Overwriting one with less needs no room, but may leave it damaged. */
int folder_sync(int folder, const char *name, bool is_new); /* 0 if there is no such file */
int folder_overwrite(int folder, const char *name, const void *data, size_t bytes);

/* At most so many bytes, into `*file`, which is from malloc. */
int folder_read(int folder, const char *name, size_t most, uint8_t **file, size_t *bytes);
int descriptor_read(int descriptor, size_t most, uint8_t **file, size_t *bytes);

/* Moves a file to the subfolder "set-aside", where nothing is overwritten, and logs its name and the cause.
 * With `keep`, it also stays where it is. */
int folder_set_aside(int folder, const char *name, const char *cause, bool keep);

/* Whether `failure`, the errno of doing something to a file of the folder, is 0. */
bool disk_ok(int failure, const char *doing, const char *name, struct fault *why);

/* The names, with the numbers in them ascending, as scandir gives them. */
int folder_list(int folder, int (*wanted)(const struct dirent *), struct dirent ***entries, int *count);

#endif
