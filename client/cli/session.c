/* Owns the connections and all scratch memory, until session_end. */
#include "session.h"
#include "show.h"

#include <inttypes.h>
#include <signal.h>
#include <stdalign.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { EXIT_INTERRUPTED = 128 + SIGINT, BAR_WIDTH = 24 };

session_settings settings;

static spiked_client *clients[2];
static volatile sig_atomic_t was_interrupted;
static on_interruption interruption_choice;
static void (*waiting_task)(void *), *waiting_context;
static spiked_ref owned_job;
static double work_began, progress_drawn;
static struct allocation {
    struct allocation *earlier;
    alignas(max_align_t) char data[];
} * allocations;

static void note_interruption(int signal) {
    (void)signal;
    was_interrupted = true;
}

void catch_interruption(on_interruption choice) {
    struct sigaction action = {.sa_handler = note_interruption, .sa_flags = SA_RESTART | SA_RESETHAND};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    if (choice == FINISH_CALLS) { /* a reader that leaves, as `head` does, must not leave work running */
        action.sa_flags = SA_RESTART;
        sigaction(SIGPIPE, &action, NULL);
    }
    interruption_choice = choice;
    work_began = seconds_now();
}

void session_end(void) {
    for (size_t i = 0; i < COUNT(clients); i++)
        spiked_close(clients[i]);
    for (struct allocation *earlier; allocations; allocations = earlier) {
        earlier = allocations->earlier;
        free(allocations);
    }
}

bool interrupted(void) {
    return was_interrupted;
}

void while_waiting(void (*task)(void *context), void *context) {
    waiting_task = task;
    waiting_context = context;
}

static bool keep_waiting(void *is_main) {
    if (is_main && waiting_task)
        waiting_task(waiting_context);
    return !was_interrupted || interruption_choice == FINISH_CALLS;
}

static spiked_client *client_number(size_t number) {
    spiked_options options = settings.connection;
    options.waiting = keep_waiting;
    options.context = number == 0 ? clients : NULL;
    spiked_status status = clients[number] ? SPIKED_OK : spiked_connect(&options, &clients[number]);
    if (status == SPIKED_UNREACHABLE)
        fail(status, "%s. Is spiked running there? --address or SPIKED_ADDRESS names another.",
             spiked_error());
    check(status);
    return clients[number];
}

spiked_client *server(void) {
    return client_number(0);
}

spiked_client *second_connection(void) {
    return client_number(1);
}

double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

bool pause_until(double time) {
    struct timespec until = {.tv_sec = time, .tv_nsec = (time - (time_t)time) * 1e9};
    if (!was_interrupted)
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
    return !was_interrupted;
}

static int exit_code(spiked_status status) {
    switch (status) {
    case SPIKED_INVALID:
    case SPIKED_UNSUPPORTED:
        return 2;
    case SPIKED_GAVE_UP:
        return was_interrupted ? EXIT_INTERRUPTED : 3;
    case SPIKED_UNREACHABLE:
    case SPIKED_DISCONNECTED:
    case SPIKED_UNAVAILABLE:
    case SPIKED_PROTOCOL:
        return 3;
    case SPIKED_NOT_FOUND:
        return 4;
    case SPIKED_EXISTS:
    case SPIKED_CONFLICT:
    case SPIKED_STALE_EPOCH:
    case SPIKED_LATE:
    case SPIKED_INCOMPLETE:
        return 5;
    case SPIKED_LIMIT:
    case SPIKED_NO_MEMORY:
    case SPIKED_QUOTA:
        return 6;
    case SPIKED_UNAUTHENTICATED:
    case SPIKED_DENIED:
        return 7;
    default:
        return 1;
    }
}

static _Noreturn void leave(int code) {
    fflush(NULL);
    _exit(code);
}

void own_job(spiked_ref job) {
    owned_job = job;
}

void fail(spiked_status status, const char *format, ...) {
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    progress_end();
    screen_leave();
    if (status == FILE_ERROR && owned_job.id)
        spiked_delete_job(server(), owned_job);
    show_error(spiked_status_name(status), message);
    leave(exit_code(status));
}

void check(spiked_status status) {
    if (status)
        fail(status, "%s", spiked_error());
}

void exit_if_interrupted(void) {
    if (was_interrupted)
        leave(EXIT_INTERRUPTED);
}

void *scratch(size_t count, size_t size) {
    struct allocation *made = count < SIZE_MAX / 2 / size ? calloc(1, sizeof *made + count * size) : NULL;
    if (!made)
        fail(SPIKED_NO_MEMORY, "out of memory");
    made->earlier = allocations;
    allocations = made;
    return made->data;
}

void *copy_of(const void *data, size_t count, size_t size) {
    void *copy = scratch(count, size);
    return count ? memcpy(copy, data, count * size) : copy;
}

char *text_of(const char *format, ...) {
    char *made;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&made, format, arguments);
    va_end(arguments);
    if (length < 0)
        fail(SPIKED_NO_MEMORY, "out of memory");
    char *text = copy_of(made, length + 1, 1);
    free(made);
    return text;
}

char *split(char *text, char separator) {
    char *found = strchr(text, separator);
    if (found)
        *found++ = '\0';
    return found;
}

void progress(const char *unit, uint64_t done, uint64_t total) {
    double now = seconds_now(), elapsed = now - work_began;
    if (elapsed < 0.3 || now - progress_drawn < 0.08 || !total || !isatty(STDERR_FILENO))
        return;
    progress_drawn = now;
    double fraction = done < total ? (double)done / total : 1;
    char bar[BAR_WIDTH + 1] = "";
    memset(bar, '#', fraction * BAR_WIDTH);
    fprintf(stderr, "\r[%-*s] %3.0f%%  %" PRIu64 " of %" PRIu64 " %s", BAR_WIDTH, bar, 100 * fraction, done,
            total, unit);
    if (done)
        fprintf(stderr, ", %.0f s left", elapsed / fraction - elapsed);
    fputs("\033[K", stderr);
}

void progress_end(void) {
    if (progress_drawn)
        fputs("\r\033[K", stderr);
    progress_drawn = 0;
}
