/* `top`: who and what is using the server. Rates are differences between two samples. */
#include "verb.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    json_t *server, *usage, *networks, *jobs;
    double time;
} sample;

static sample take_sample(void) {
    sample taken = {.server = json_message(ask("server_info", NULL))};
    taken.usage = json_message(ask("usage", NULL));
    taken.networks = json_message(ask("list_networks", NULL));
    taken.jobs = json_message(ask("list_jobs", NULL));
    taken.time = seconds_now();
    return taken;
}

static void free_sample(sample *old) {
    json_decref(old->server);
    json_decref(old->usage);
    json_decref(old->networks);
    json_decref(old->jobs);
}

static double number(json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}

/* One thing in two samples. A thing that is new starts from zero. */
typedef struct {
    json_t *now, *before;
    double seconds;
} change;

static double per_second(change of, const char *key) {
    return fmax(0, number(of.now, key) - number(of.before, key)) / of.seconds;
}

static void set_rounded(json_t *row, const char *key, double value) {
    json_object_set_new(row, key, json_number(round(value * 10) / 10));
}

static void copy_members(json_t *row, json_t *from, const char *const *keys) {
    for (; *keys; keys++)
        json_object_set(row, *keys, json_object_get(from, *keys));
}

static void describe_user(json_t *row, change of) {
    copy_members(row, of.now, (const char *[]){"user", NULL});
    set_rounded(row, "requests/s", per_second(of, "requests"));
    json_t *quotas = json_object_get(of.now, "quotas");
    for (size_t i = 0; i < json_array_size(quotas); i++) {
        json_t *quota = json_array_get(quotas, i);
        json_object_set(row, json_string_value(json_object_get(quota, "resource")),
                        json_object_get(quota, "used"));
    }
    if (settings.json)
        json_object_set(row, "quotas", quotas);
}

static void describe_network(json_t *row, change of) {
    const char *clock = json_string_value(json_object_get(json_object_get(of.now, "clock"), "state"));
    bool clocked = clock && strcmp(clock, "off") != 0, moved = of.before && per_second(of, "step") > 0;
    copy_members(row, of.now, (const char *[]){"name", "owner", NULL});
    json_object_set_new(row, "state",
                        json_string(clocked ? (strcmp(clock, "running") == 0 ? "clocked" : clock)
                                    : moved || number(of.now, "target_step") > number(of.now, "step")
                                        ? "stepping"
                                    : json_is_true(json_object_get(of.now, "parked")) ? "parked"
                                                                                      : "idle"));
    copy_members(row, of.now, (const char *[]){"step", "device_bytes", NULL});
    set_rounded(row, "speed", moved ? per_second(of, "step") * number(of.now, "dt_ms") / 1e3 : 0);
    json_object_set_new(row, "spikes/s", json_count(moved ? per_second(of, "spikes") : 0));
    json_object_set_new(row, "missed",
                        json_count(number(json_object_get(of.now, "clock"), "missed_deadlines")));
}

static void describe_job(json_t *row, change of) {
    copy_members(row, of.now, (const char *[]){"id", "name", "owner", "state", "finished", "trials", NULL});
    set_rounded(row, "trials/s", per_second(of, "finished"));
}

/* The busiest first, and at most `most` of them. */
static json_t *table(json_t *now, json_t *before, const char *list, const char *key, double seconds,
                     size_t most, void (*describe)(json_t *row, change of)) {
    json_t *rows = json_array(), *items = json_object_get(now, list),
           *earlier = json_object_get(before, list);
    for (size_t i = 0; i < json_array_size(items); i++) {
        change of = {.now = json_array_get(items, i), .seconds = seconds};
        for (size_t j = 0; j < json_array_size(earlier) && !of.before; j++)
            if (json_equal(json_object_get(json_array_get(earlier, j), key), json_object_get(of.now, key)))
                of.before = json_array_get(earlier, j);
        json_t *row = json_object();
        describe(row, of);
        set_rounded(row, "busy%", per_second(of, "device_time_ns") / 1e7);
        size_t place = json_array_size(rows);
        while (place && number(json_array_get(rows, place - 1), "busy%") < number(row, "busy%"))
            place--;
        json_array_insert_new(rows, place, row);
        if (json_array_size(rows) > most)
            json_array_remove(rows, most);
    }
    return rows;
}

static void present(const sample *now, const sample *before) {
    screen size = screen_clear();
    size_t most = size.live ? (size_t)fmax(1, (size.rows - 12) / 3.0) : SIZE_MAX;
    double seconds = now->time - before->time;
    json_t *view = json_object();
    copy_members(view, now->server, (const char *[]){"backend", "devices", NULL});
    json_object_set_new(view, "users",
                        table(now->usage, before->usage, "users", "user", seconds, most, describe_user));
    json_object_set_new(
        view, "networks",
        table(now->networks, before->networks, "networks", "id", seconds, most, describe_network));
    json_object_set_new(view, "jobs",
                        table(now->jobs, before->jobs, "jobs", "id", seconds, most, describe_job));
    show(view, NULL);
}

static void top(const command *self) {
    double interval = given_real(self, "--interval", 1), first = fmin(interval, 0.25);
    if (interval < 0.01 || interval > 3600)
        fail_usage("--interval is from 0.01 to 3600 seconds");
    uint64_t count = given_whole(self, "--count", UINT64_MAX);
    catch_interruption(FINISH_CALLS);
    sample before = take_sample();
    for (uint64_t shown = 0; shown < count && pause_until(before.time + (shown ? interval : first));
         shown++) {
        sample now = take_sample();
        present(&now, &before);
        free_sample(&before);
        before = now;
    }
    free_sample(&before);
    screen_leave();
}

const verb top_verbs[] = {
    {"top", "Show users, networks and jobs live, until Ctrl-C", .run = top,
     .parameters = {{"--interval SECONDS", NULL, "between pictures; 1"},
                    {"--count N", NULL, "stop after this many"}}},

    {0},
};
