/* `trace`: a network's timeline in the Trace Event format, which Perfetto opens.
 *
 * Spans on one track may not overlap, so each block on each SM gets a track, and each kind of the daemon's
 * spans gets as many as it needs.
 *
 * jansson writes each event, but the list around them is written here: as one jansson value, a full timeline
 * of 2^19 spans takes 709 MiB. */
#include "verb.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { DAEMON_PROCESS = 1, DEVICE_PROCESS = 2 };

typedef struct {
    FILE *file;
    uint64_t origin_ns;
    size_t tracks;
} trace_writer;

static bool is_daemon(const spiked_span *span) {
    return span->block == SPIKED_DAEMON_BLOCK;
}

static int compare_tracks(const spiked_span *a, const spiked_span *b) {
    if (is_daemon(a) || is_daemon(b))
        return is_daemon(a) && is_daemon(b) ? strcmp(a->name, b->name) : is_daemon(a) ? -1 : 1;
    return a->sm != b->sm ? (a->sm > b->sm) - (a->sm < b->sm) : (a->block > b->block) - (a->block < b->block);
}

static int by_track_and_time(const void *left, const void *right) {
    const spiked_span *a = left, *b = right;
    int order = compare_tracks(a, b);
    return order ? order : (a->begin_ns > b->begin_ns) - (a->begin_ns < b->begin_ns);
}

static void write_event(trace_writer *self, json_t *event, const char *ending) {
    json_dumpf(event, self->file, JSON_COMPACT | JSON_REAL_PRECISION(13));
    fputs(ending, self->file);
    json_decref(event);
}

static json_t *naming(const char *what, int process, size_t track, json_t *name) {
    return json_pack("{s:s,s:s,s:i,s:I,s:{s:o}}", "ph", "M", "name", what, "pid", process, "tid",
                     (json_int_t)track, "args", "name", name);
}

/* Writes spans that belong together, in order of time. `ends` has room for a track each. */
static void write_tracks(trace_writer *self, const spiked_span *spans, size_t count, uint64_t *ends) {
    int process = is_daemon(spans) ? DAEMON_PROCESS : DEVICE_PROCESS;
    size_t used = 0, first_track = DEVICE_PROCESS + 1 + self->tracks;
    for (const spiked_span *span = spans; span < spans + count; span++) {
        size_t track = 0;
        while (track < used && ends[track] > span->begin_ns)
            track++;
        if (track == used) {
            json_t *name = is_daemon(span) ? json_string(span->name)
                                           : json_sprintf("SM %u, block %u", span->sm, span->block);
            write_event(self, naming("thread_name", process, first_track + used++, name), ",\n");
        }
        ends[track] = span->end_ns > span->begin_ns ? span->end_ns : span->begin_ns;
        write_event(self,
                    json_pack("{s:s,s:s,s:i,s:I,s:f,s:f,s:{s:o}}", "ph", "X", "name", span->name, "pid",
                              process, "tid", (json_int_t)first_track + (json_int_t)track, "ts",
                              (span->begin_ns - self->origin_ns) / 1e3, "dur",
                              (ends[track] - span->begin_ns) / 1e3, "args", "step", json_count(span->step)),
                    ",\n");
    }
    self->tracks += used;
}

static void write_trace(const char *path, const spiked_span *spans, size_t count) {
    trace_writer writer = {.file = create_file(path), .origin_ns = UINT64_MAX};
    for (size_t i = 0; i < count; i++)
        writer.origin_ns = spans[i].begin_ns < writer.origin_ns ? spans[i].begin_ns : writer.origin_ns;
    uint64_t *ends = scratch(count, sizeof *ends);
    fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n", writer.file);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && compare_tracks(&spans[first], &spans[end]) == 0)
            end++;
        write_tracks(&writer, spans + first, end - first, ends);
    }
    write_event(&writer, naming("process_name", DAEMON_PROCESS, 0, json_string("daemon")), ",\n");
    write_event(&writer, naming("process_name", DEVICE_PROCESS, 0, json_string("engine")), "\n]}\n");
    close_file(writer.file, path);
}

static json_t *phases(const spiked_span *spans, size_t count) {
    struct {
        const spiked_span *first;
        double count, total_us, longest_us;
    } found[2 * (UINT8_MAX + 1) + 2] = {0}, *phase;
    for (const spiked_span *span = spans; span < spans + count; span++) {
        for (phase = found; phase->first &&
                            (phase->first->name != span->name || is_daemon(phase->first) != is_daemon(span));)
            phase++;
        double us = span->end_ns > span->begin_ns ? (span->end_ns - span->begin_ns) / 1e3 : 0;
        phase->first = span;
        phase->count++;
        phase->total_us += us;
        phase->longest_us = fmax(phase->longest_us, us);
    }
    json_t *rows = json_array();
    for (phase = found; phase->first; phase++)
        json_array_append_new(rows, json_pack("{s:s,s:s,s:o,s:f,s:f}", "where",
                                              is_daemon(phase->first) ? "daemon" : "engine", "phase",
                                              phase->first->name, "spans", json_count(phase->count),
                                              "mean_us", round(phase->total_us / phase->count * 100) / 100,
                                              "longest_us", phase->longest_us));
    return rows;
}

static void trace(const command *self) {
    const char *path = given(self, "FILE");
    uint32_t ms = given(self, "--ms") ? parse_whole(given(self, "--ms"), UINT32_MAX, "--ms") : 100;
    const spiked_span *recorded;
    size_t count;
    check(spiked_trace_timeline(server(), parse_ref(given(self, "NETWORK")), ms, &recorded, &count));
    if (!count)
        fail(SPIKED_CONFLICT, "the network did nothing for %u ms; trace it while it steps or its clock runs",
             ms);
    spiked_span *spans = copy_of(recorded, count, sizeof *spans);
    qsort(spans, count, sizeof *spans, by_track_and_time);
    write_trace(path, spans, count);
    if (strcmp(path, "-") != 0)
        show(json_pack("{s:o,s:o}", "spans", json_count(count), "phases", phases(spans, count)), NULL);
}

const verb trace_verbs[] = {
    {"trace", "Record where a running network's time goes, for Perfetto", .run = trace,
     .parameters = {{"NETWORK", NULL, "its name"},
                    {"FILE", NULL, "the JSON file to write; open it at ui.perfetto.dev"},
                    {"--ms N", NULL, "how long to record, unless the server's buffer fills first; 100"}},
     .example = "fly timeline.json"},
    {0},
};
