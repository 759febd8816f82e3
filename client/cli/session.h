/* One run of spikectl: its settings, its connection, its memory and how it ends.
 *
 * A verb does one thing and exits, so a failure ends the program, and memory from `scratch` lasts until then.
 */
#ifndef SPIKECTL_SESSION_H
#define SPIKECTL_SESSION_H

#include <spiked.h>
#include <stdio.h>

#define PRINTF_LIKE(position) __attribute__((format(printf, position, (position) + 1)))
#define COUNT(array) (sizeof(array) / sizeof *(array))

typedef struct {
    spiked_options connection;
    bool json;
} session_settings;

extern session_settings settings;

void session_end(void);

/* The main connection, made on first use, and a second for use while that one waits. */
spiked_client *server(void);
spiked_client *second_connection(void);

/* From now on the first Ctrl-C is only noted, so that the verb can end tidily. A second still kills.
 * A call that is waiting for its reply then either gives up or goes on waiting. */
typedef enum { ABANDON_CALLS, FINISH_CALLS } on_interruption;
void catch_interruption(on_interruption choice);
bool interrupted(void);
/* Runs `task` now and then while a call waits. NULL undoes that. */
void while_waiting(void (*task)(void *context), void *context);
/* False if Ctrl-C cut it short. */
bool pause_until(double time);
double seconds_now(void);

/* Has `fail` delete this job after a file error, so that no job runs on for a reader that has gone. */
void own_job(spiked_ref job);
/* Prints the message and exits with the code for `status`. */
PRINTF_LIKE(2) _Noreturn void fail(spiked_status status, const char *format, ...);
#define fail_usage(...) fail(SPIKED_INVALID, __VA_ARGS__)
#define FILE_ERROR SPIKED_STORAGE
void check(spiked_status status);
/* Exits as a shell expects after Ctrl-C, if that was pressed. */
void exit_if_interrupted(void);

void *scratch(size_t count, size_t size); /* zeroed */
void *copy_of(const void *data, size_t count, size_t size);
PRINTF_LIKE(1) char *text_of(const char *format, ...);
/* Cuts `text` at the first `separator` and returns what followed it, or NULL if there is none. */
char *split(char *text, char separator);

/* These draw on stderr, if it is a terminal and the work has gone on for a moment. */
void progress(const char *unit, uint64_t done, uint64_t total);
void progress_end(void);

#endif
