#include "daemon/objects/registry.h"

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
uint64_t fresh_id(struct registry *registry) {
    struct timeval now;
    gettimeofday(&now, NULL);
    uint64_t microseconds = (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_usec;
    return registry->last_id = MAX(registry->last_id + 1, microseconds);
}

void *object_new(struct registry *registry, const struct object_type *type, size_t size, struct user *owner) {
    struct object *object = new_record(size);
    *object = (struct object){.type = type, .registry = registry, .owner = owner, .references = 1};
    registry->object_count++;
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

struct object *object_by_id(const struct registry *registry, enum kind kind, uint64_t id) {
    const struct shelf *shelf = &registry->shelves[kind];
    size_t place = shelf_place(shelf, id);
    return place < shelf->count && shelf->objects[place]->id == id ? shelf->objects[place] : NULL;
}

struct object *object_by_name(const struct registry *registry, enum kind kind, const char *owner,
                              const char *name) {
    const struct shelf *shelf = &registry->shelves[kind];
    for (size_t i = 0; *name && i < shelf->count; i++)
        if (strcmp(shelf->objects[i]->name, name) == 0 && strcmp(shelf->objects[i]->owner->name, owner) == 0)
            return shelf->objects[i];
    return NULL;
}

size_t objects_owned(const struct registry *registry, enum kind kind, const struct user *owner) {
    const struct shelf *shelf = &registry->shelves[kind];
    size_t count = 0;
    for (size_t i = 0; i < shelf->count; i++)
        count += shelf->objects[i]->owner == owner;
    return count;
}

static bool name_is_free(struct registry *registry, enum kind kind, const struct user *owner,
                         const char *name, struct fault *why) {
    char what[32];
    snprintf(what, sizeof what, "the %s's name", kind_name(kind));
    if ((*name || kind == KIND_GRAPH || kind == KIND_NETWORK) && !name_check(name, what, why))
        return false;
    return !object_by_name(registry, kind, owner->name, name) ||
           fail(why, FAULT_EXISTS, "there is already a %s named '%s'", kind_name(kind), name);
}

bool object_may_list(struct registry *registry, enum kind kind, const struct user *owner, const char *name,
                     struct fault *why) {
    if (!name_is_free(registry, kind, owner, name, why))
        return false;
    size_t owned = objects_owned(registry, kind, owner);
    uint64_t most =
        kind == KIND_NETWORK && owner->limits.networks ? owner->limits.networks : kinds[kind].most;
    return owned < most ||
           fail(why, FAULT_QUOTA,
                "the %ss quota of user '%s' needs 1 more, uses %zu and is limited to %" PRIu64,
                kind_name(kind), owner->name, owned, most);
}

bool object_list(struct object *object, const char *name, uint64_t id, struct fault *why) {
    struct registry *registry = object->registry;
    enum kind kind = object->type->kind;
    if (!(id ? name_is_free : object_may_list)(registry, kind, object->owner, name, why))
        return false;
    if (id && object_by_id(registry, kind, id))
        return fail(why, FAULT_EXISTS, "there is already a %s with id %" PRIu64, kind_name(kind), id);
    object->id = id ? id : fresh_id(registry);
    registry->last_id = MAX(registry->last_id, object->id);
    snprintf(object->name, sizeof object->name, "%s", name);
    object->listed = object->hidden = true;

    struct shelf *shelf = &registry->shelves[kind];
    size_t place = shelf_place(shelf, object->id);
    shelf->objects = grow_records(shelf->objects, shelf->count, &shelf->capacity, sizeof *shelf->objects);
    memmove(shelf->objects + place + 1, shelf->objects + place,
            (shelf->count++ - place) * sizeof *shelf->objects);
    shelf->objects[place] = object_retain(object);
    return true;
}

void object_halt(struct object *object) {
    if (object->type->halt)
        object->type->halt(object);
}

void object_remove(struct object *object) {
    if (!object->listed)
        return;
    struct shelf *shelf = &object->registry->shelves[object->type->kind];
    size_t place = shelf_place(shelf, object->id);
    memmove(shelf->objects + place, shelf->objects + place + 1,
            (--shelf->count - place) * sizeof *shelf->objects);
    object->listed = false;
    timer_free(object->idle);
    object->idle = NULL;
    object_halt(object);
    object_release(object);
}

void registry_visit(struct registry *registry, void (*visit)(struct object *object)) {
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        struct shelf *shelf = &registry->shelves[kind];
        for (size_t i = shelf->count; i-- > 0;)
            if (i < shelf->count)
                visit(shelf->objects[i]);
    }
}

void registry_free(struct registry *registry) {
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        free(registry->shelves[kind].objects);
}

/* ---- Expiry ---- */

static void on_idle(void *context) {
    struct object *object = context;
    if (object->type->expire)
        object->type->expire(object);
    else if (object->references > 1)
        object_touch(object);
    else
        object_remove(object);
}

void object_expire_after(struct object *object, uint64_t idle_ms) {
    if (!object->idle && object->listed)
        object->idle = timer_new(on_idle, object);
    object->idle_ms = idle_ms;
    object_touch(object);
}

void object_touch(struct object *object) {
    if (object->idle)
        timer_start(object->idle, object->idle_ms);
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
    if (object->files)
        object->registry->store->forget(object);
    if (object->type->basis)
        object_release(object->type->basis(object));
    if (object->awaits_end)
        task_end(object->awaits_end);
    object->registry->object_count--;
    free(object->grants);
    free(object);
}

void object_release(struct object *object) {
    if (!object || --object->references)
        return;
    if (object->type->retire)
        object->type->retire(object);
    work_start(NULL, EFFORT_BRIEF, destroy, destroyed, object);
}

/* ---- Grants ---- */

static size_t grant_place(const struct object *object, const char *user) {
    size_t place = 0;
    while (place < object->grant_count && strcmp(object->grants[place].user, user) != 0)
        place++;
    return place;
}

bool object_set_grant(struct object *object, const char *user, enum access access, struct fault *why) {
    if (!name_check(user, "the user's name", why))
        return false;
    size_t place = grant_place(object, user);
    if (access == ACCESS_NONE) {
        if (place < object->grant_count)
            memmove(object->grants + place, object->grants + place + 1,
                    (--object->grant_count - place) * sizeof *object->grants);
    } else if (place == MAX_GRANTS) {
        return fail(why, FAULT_LIMIT, "a %s is shared with at most %d users", kind_name(object->type->kind),
                    MAX_GRANTS);
    } else {
        object->grants = grow_records(object->grants, place, &object->grant_capacity, sizeof *object->grants);
        object->grant_count += place == object->grant_count;
        snprintf(object->grants[place].user, sizeof object->grants[place].user, "%s", user);
        object->grants[place].access = access;
    }
    return true;
}

/* ---- Operations ---- */

struct operation {
    struct task *task;
    struct object *object;
    const char *user;
    enum access before;
};

static struct operation *await_store(struct object *object, struct task *task, callback then) {
    struct operation *operation = TASK_NEW(task, struct operation);
    *operation = (struct operation){.task = task, .object = object};
    task_await(task, then, operation);
    return operation;
}

static bool check_listed(const struct object *object, struct fault *why) {
    return object->listed || fail(why, FAULT_CONFLICT, "%s '%s' was deleted while it was being made",
                                  kind_name(object->type->kind), object->name);
}

static void on_created(void *context) {
    struct operation *operation = context;
    struct object *object = operation->object;
    if (!failed(&operation->task->fault) && check_listed(object, &operation->task->fault)) {
        object->hidden = false;
        LOG_WITH_FIELDS(object->type->kind == KIND_JOB ? LOG_LEVEL_DEBUG : LOG_LEVEL_INFO, "created",
                        log_text("kind", kind_name(object->type->kind)), log_text("name", object->name),
                        log_text("user", object->owner->name), log_count("id", object->id), {0});
    }
    task_end(operation->task);
}

void object_publish(struct object *object, struct task *task) {
    if (!check_listed(object, &task->fault)) {
        task_end(task);
        return;
    }
    await_store(object, task, on_created);
    object->registry->store->create(object, task);
}

static void undo_if_unsaved(void *context) {
    struct operation *operation = context;
    struct fault ignored;
    if (failed(&operation->task->fault))
        object_set_grant(operation->object, operation->user, operation->before, &ignored);
    task_end(operation->task);
}

void object_share(struct object *object, const char *user, enum access access, struct task *task) {
    size_t place = grant_place(object, user);
    enum access before = place < object->grant_count ? object->grants[place].access : ACCESS_NONE;
    if (!object_set_grant(object, user, access, &task->fault) || !object->files) {
        task_end(task);
        return;
    }
    /* What is taken away stays away, whatever the disk says. */
    if (access > before) {
        struct operation *operation = await_store(object, task, undo_if_unsaved);
        operation->user = user;
        operation->before = before;
    }
    object->registry->store->save_grants(object, access <= before, task);
}

void object_delete(struct object *object, bool set_aside, struct task *task) {
    if (object->type->kind == KIND_GRAPH || object->type->kind == KIND_NETWORK)
        log_info("deleted", log_text("kind", kind_name(object->type->kind)), log_text("name", object->name),
                 log_text("user", object->owner->name), log_text("by", task->user->name));
    object_remove(object);
    if (object->files)
        object->registry->store->erase(object, set_aside, task);
    else
        task_end(task);
}

void object_discard(struct object *object, struct task *task) {
    object_remove(object);
    bool first = !object->awaits_end;
    if (first)
        object->awaits_end = task;
    object_release(object);
    if (!first)
        task_end(task);
}
