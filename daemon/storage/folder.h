/* The state folder, as a descriptor. Its files are written whole or not at all.
 *
 * All these functions block, and return 0 or an errno. Calls on different names may overlap. */
#ifndef SPIKED_DAEMON_STORAGE_FOLDER_H
#define SPIKED_DAEMON_STORAGE_FOLDER_H

#include "daemon/storage/container.h"

#include <dirent.h>

/* Makes it if need be, locks it until the descriptor is closed, and drops half-written files.
 * EWOULDBLOCK if another daemon has it. */
int folder_open(const char *path, int *folder);

/* The file is on the disk when this returns 0. Otherwise what was there before is still there.
 * Unless `keep_as` is NULL, the file that it replaces stays under that name. */
int folder_write(int folder, const char *name, const container *container, const char *keep_as);
int folder_rename(int folder, const char *name, const char *new_name);
int folder_remove(int folder, const char *name); /* 0 if there is no such file */

/* `*file` is from malloc. */
int folder_read(int folder, const char *name, uint8_t **file, size_t *bytes);

/* Moves a file to the subfolder "set-aside", where nothing is overwritten, and logs its name and the cause.
 */
int folder_set_aside(int folder, const char *name, const char *cause);

/* The names, with the numbers in them ascending, as scandir gives them. */
int folder_list(int folder, int (*wanted)(const struct dirent *), struct dirent ***entries, int *count);

#endif
