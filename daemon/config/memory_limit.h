/* How much memory this process may use before the kernel kills it. */
#ifndef SPIKED_DAEMON_CONFIG_MEMORY_LIMIT_H
#define SPIKED_DAEMON_CONFIG_MEMORY_LIMIT_H

#include <stdint.h>

/* Blocks. The machine's memory in bytes, or the cgroup limit if that is less. */
uint64_t memory_limit(void);

/* Blocks. The least memory limit of a process's cgroups and their ancestors, in version 1 or 2, or
 * UINT64_MAX. `process` is its folder, such as /proc/self. */
uint64_t cgroup_memory_limit(const char *process);

#endif
