#include "daemon/server/server.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/time.h>

static const struct {
    const char *name;
    uint64_t most; /* for each user */
} kinds[KIND_COUNT] = {
    [KIND_STREAM] = {"stream", 4096}, [KIND_FILE] = {"file", 256},         [KIND_UPLOAD] = {"upload", 256},
    [KIND_JOB] = {"job", 16384},      [KIND_NETWORK] = {"network", 65536}, [KIND_GRAPH] = {"graph", 16384},
};

const char *kind_name(enum kind kind) {
    return kinds[kind].name;
}

/* Counting from the time of day needs nothing to be stored. */
uint64_t fresh_id(struct server *server) {
    struct timeval now;
    gettimeofday(&now, NULL);
    uint64_t microseconds = (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_usec;
    return server->registry.last_id = MAX(server->registry.last_id + 1, microseconds);
}

void *object_new(struct server *server, const struct object_type *type, size_t size, struct tenant *owner) {
    struct object *object = new_record(size);
    *object = (struct object){.type = type, .server = server, .owner = owner, .references = 1};
    server->objects++;
    return object;
}

/* ---- The registry ---- */

/* Where the id is, or would go. */
static size_t shelf_place(const struct shelf *shelf, uint64_t id) {
    size_t low = 0, high = shelf->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (shelf->objects[middle]->id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct object *object_by_id(const struct server *server, enum kind kind, uint64_t id) {
    const struct shelf *shelf = &server->registry.shelves[kind];
    size_t place = shelf_place(shelf, id);
    return place < shelf->count && shelf->objects[place]->id == id ? shelf->objects[place] : NULL;
}

struct object *object_by_name(const struct server *server, enum kind kind, const char *owner,
                              const char *name) {
    const struct shelf *shelf = &server->registry.shelves[kind];
    for (size_t i = 0; *name && i < shelf->count; i++)
        if (strcmp(shelf->objects[i]->name, name) == 0 && strcmp(shelf->objects[i]->owner->name, owner) == 0)
            return shelf->objects[i];
    return NULL;
}

size_t objects_owned(const struct server *server, enum kind kind, const struct tenant *owner) {
    const struct shelf *shelf = &server->registry.shelves[kind];
    size_t count = 0;
    for (size_t i = 0; i < shelf->count; i++)
        count += shelf->objects[i]->owner == owner;
    return count;
}

static bool name_is_free(struct server *server, enum kind kind, const struct tenant *owner, const char *name,
                         struct fault *why) {
    char what[32];
    snprintf(what, sizeof what, "the %s's name", kind_name(kind));
    if ((*name || kind == KIND_GRAPH || kind == KIND_NETWORK) && !name_check(name, what, why))
        return false;
    return !object_by_name(server, kind, owner->name, name) ||
           fail(why, FAULT(EXISTS), "there is already a %s named '%s'", kind_name(kind), name);
}

bool object_may_list(struct server *server, enum kind kind, const struct tenant *owner, const char *name,
                     struct fault *why) {
    if (!name_is_free(server, kind, owner, name, why))
        return false;
    size_t owned = objects_owned(server, kind, owner);
    uint64_t most =
        kind == KIND_NETWORK && owner->limits.networks ? owner->limits.networks : kinds[kind].most;
    return owned < most ||
           fail(why, FAULT(QUOTA),
                "the %ss quota of user '%s' needs 1 more, uses %zu and is limited to %" PRIu64,
                kind_name(kind), owner->name, owned, most);
}

static void on_idle(void *context) {
    struct object *object = context;
    if (object->references > 1)
        object_touch(object);
    else
        object_remove(object);
}

bool object_list(struct object *object, const char *name, uint64_t id, struct fault *why) {
    struct server *server = object->server;
    enum kind kind = object->type->kind;
    if (!(id ? name_is_free : object_may_list)(server, kind, object->owner, name, why))
        return false;
    if (id && object_by_id(server, kind, id))
        return fail(why, FAULT(EXISTS), "there is already a %s with id %" PRIu64, kind_name(kind), id);
    object->id = id ? id : fresh_id(server);
    server->registry.last_id = MAX(server->registry.last_id, object->id);
    snprintf(object->name, sizeof object->name, "%s", name);
    object->listed = object->hidden = true;

    struct shelf *shelf = &server->registry.shelves[kind];
    size_t place = shelf_place(shelf, object->id);
    shelf->objects = grow_records(shelf->objects, shelf->count, &shelf->capacity, sizeof *shelf->objects);
    memmove(shelf->objects + place + 1, shelf->objects + place,
            (shelf->count++ - place) * sizeof *shelf->objects);
    shelf->objects[place] = object_retain(object);

    if (object->type->idle_ms)
        object->idle = timer_new(server->loop, on_idle, object);
    object_touch(object);
    return true;
}

void object_reveal(struct object *object) {
    object->hidden = false;
}

void object_touch(struct object *object) {
    if (object->idle)
        timer_start(object->idle, object->type->idle_ms);
}

void object_remove(struct object *object) {
    if (!object->listed)
        return;
    struct shelf *shelf = &object->server->registry.shelves[object->type->kind];
    size_t place = shelf_place(shelf, object->id);
    memmove(shelf->objects + place, shelf->objects + place + 1,
            (--shelf->count - place) * sizeof *shelf->objects);
    object->listed = false;
    timer_free(object->idle);
    object->idle = NULL;
    if (object->type->halt)
        object->type->halt(object);
    object_release(object);
}

bool object_is_stored(const struct object *object) {
    enum kind kind = object->type->kind;
    return object->server->persistence && (kind == KIND_GRAPH || kind == KIND_NETWORK || kind == KIND_JOB);
}

/* ---- References ---- */

struct object *object_retain(struct object *object) {
    object->references++;
    return object;
}

static void destroy(void *context) {
    struct object *object = context;
    if (object->type->destroy)
        object->type->destroy(object);
}

static void destroyed(void *context) {
    struct object *object = context;
    if (object->type->basis)
        object_release(object->type->basis(object));
    if (object->gone)
        object->gone(object->gone_context);
    object->server->objects--;
    free(object->grants);
    free(object);
}

void object_release(struct object *object) {
    if (!object || --object->references)
        return;
    if (object->type->retire)
        object->type->retire(object);
    work_start(object->server, NULL, EFFORT_BRIEF, destroy, destroyed, object);
}

/* ---- Grants ---- */

enum access object_access(const struct object *object, const struct tenant *tenant) {
    if (tenant == object->owner || tenant->administrator)
        return ACCESS_OWNER;
    enum access access = ACCESS_NONE;
    for (size_t i = 0; i < object->grant_count; i++)
        if (strcmp(object->grants[i].user, tenant->name) == 0 || strcmp(object->grants[i].user, "*") == 0)
            access = MAX(access, object->grants[i].access);
    return access;
}

bool object_grant(struct object *object, const char *user, enum access access, struct fault *why) {
    if (!name_check(user, "the user's name", why))
        return false;
    size_t place = 0;
    while (place < object->grant_count && strcmp(object->grants[place].user, user) != 0)
        place++;
    if (access == ACCESS_NONE) {
        if (place < object->grant_count)
            memmove(object->grants + place, object->grants + place + 1,
                    (--object->grant_count - place) * sizeof *object->grants);
    } else if (place == MAX_GRANTS) {
        return fail(why, FAULT(LIMIT), "a %s is shared with at most %d users", kind_name(object->type->kind),
                    MAX_GRANTS);
    } else {
        object->grants = grow_records(object->grants, place, &object->grant_capacity, sizeof *object->grants);
        object->grant_count += place == object->grant_count;
        snprintf(object->grants[place].user, sizeof object->grants[place].user, "%s", user);
        object->grants[place].access = access;
    }
    if (object->type->regrant)
        object->type->regrant(object);
    return true;
}

PB(Grant) **object_grants(struct arena *arena, const struct object *object, size_t *count) {
    PB(Grant) **grants = arena_record(arena, object->grant_count * sizeof *grants);
    for (size_t i = 0; i < object->grant_count; i++) {
        grants[i] = PB_NEW(arena, grant);
        grants[i]->user = arena_text(arena, object->grants[i].user);
        grants[i]->access = (PB(Access))object->grants[i].access;
    }
    *count = object->grant_count;
    return grants;
}

PB(Ref) *object_ref(struct arena *arena, const struct object *object) {
    PB(Ref) *ref = PB_NEW(arena, ref);
    ref->id = object->id;
    ref->name = arena_text(arena, object->name);
    ref->owner = arena_text(arena, object->owner->name);
    return ref;
}
