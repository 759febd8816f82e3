/* Objects, which clients make and name, and the registry that lists them. Each kind of object begins with a
 * `struct object`.
 *
 * The registry holds one reference to each object that it lists, and so does whatever is using one. When the
 * last goes, the object is destroyed on a worker, so its memory stays until the loop's next turn. Only the
 * loop touches these fields, but id, name and owner never change once an object is listed. */
#ifndef SPIKED_DAEMON_OBJECTS_REGISTRY_H
#define SPIKED_DAEMON_OBJECTS_REGISTRY_H

#include "daemon/base/limits.h"
#include "daemon/base/text.h"
#include "daemon/objects/task.h"
#include "daemon/scheduler/scheduler.h"

/* Those that use others come first. */
enum kind { KIND_NONE, KIND_STREAM, KIND_FILE, KIND_UPLOAD, KIND_JOB, KIND_NETWORK, KIND_GRAPH, KIND_COUNT };

enum access { ACCESS_NONE, ACCESS_READ, ACCESS_CONTROL, ACCESS_OWNER };

struct object;
struct changes;

/* All but `kind` may be left out. */
struct object_type {
    enum kind kind;
    void (*expire)(struct object *object);  /* it has been idle; without this, it is removed */
    void (*halt)(struct object *object);    /* it has been removed or the server is stopping: end its work */
    void (*retire)(struct object *object);  /* the last reference has gone: let go of the loop's things */
    void (*destroy)(struct object *object); /* on a worker: free all but the object itself */
    struct object *(*basis)(struct object *object); /* what it holds a reference to until it is destroyed */
};

struct grant {
    char user[MAX_NAME_BYTES + 1];
    enum access access;
};

struct object {
    const struct object_type *type;
    struct registry *registry;
    struct user *owner;
    uint64_t id;
    char name[MAX_NAME_BYTES + 1]; /* may be empty */
    struct grant *grants;
    size_t grant_count, grant_capacity;
    size_t references;
    bool listed, hidden; /* a hidden object is still being made, but has taken its name */
    uint64_t version;    /* grows whenever what is stored of it would differ */
    uint64_t idle_ms;
    struct timer *idle;
    struct task *awaits_end; /* ends once the object has been destroyed */
    struct files *files;     /* the store's, or NULL */
};

/* How objects outlive the process. The storage layer fills it in. */
struct store {
    /* These are operations. The object is a graph, network or job. */
    void (*create)(struct object *object, struct task *task); /* it is still hidden */
    void (*save)(struct object *job, struct task *task);
    void (*save_grants)(struct object *object, bool narrower, struct task *task);
    void (*erase)(struct object *object, bool set_aside, struct task *task); /* it is no longer listed */

    /* Nobody waits for this, but the job is stored before its graph can be erased. */
    void (*job_ended)(struct object *job, struct object *graph);
    void (*forget)(struct object *object); /* frees object->files */

    /* For whoever has a network to themselves, on any thread. The first adds the changes, which may be none,
     * and the step that the network is to come back at. The second takes back what was added last. */
    bool (*journal)(struct network *network, const struct changes *changes, uint64_t reached,
                    struct fault *why);
    void (*retract)(struct network *network);
};

struct registry {
    struct scheduler *scheduler;
    struct users *users;
    const struct store *store;
    struct shelf {
        struct object **objects; /* by id */
        size_t count, capacity;
    } shelves[KIND_COUNT];
    uint64_t last_id;
    size_t object_count; /* listed or not */
    uint64_t steps, spikes, trials, missed_deadlines;
    bool stopping;
};

const char *kind_name(enum kind kind);

/* Above every number given before, in this run or an earlier one. */
uint64_t fresh_id(struct registry *registry);

/* Newest first. A visit may remove any objects. */
void registry_visit(struct registry *registry, void (*visit)(struct object *object));
void registry_free(struct registry *registry);

/* A zeroed record of `size` bytes, with one reference, which is the caller's. */
void *object_new(struct registry *registry, const struct object_type *type, size_t size, struct user *owner);

/* Whether the owner may have one more of this kind, under this name. */
bool object_may_list(struct registry *registry, enum kind kind, const struct user *owner, const char *name,
                     struct fault *why);

/* Lists it, hidden, under a fresh id if `id` is 0. An object that is being loaded has its old id, and is not
 * held to the quota. */
bool object_list(struct object *object, const char *name, uint64_t id, struct fault *why);
void object_remove(struct object *object); /* does nothing if it is not listed */
void object_halt(struct object *object);

struct object *object_retain(struct object *object);
void object_release(struct object *object); /* accepts NULL */

/* Has it expire after this long with no object_touch. */
void object_expire_after(struct object *object, uint64_t idle_ms);
void object_touch(struct object *object);

/* These find hidden objects too. */
struct object *object_by_id(const struct registry *registry, enum kind kind, uint64_t id);
struct object *object_by_name(const struct registry *registry, enum kind kind, const char *owner,
                              const char *name);
size_t objects_owned(const struct registry *registry, enum kind kind, const struct user *owner);

bool object_set_grant(struct object *object, const char *user, enum access access, struct fault *why);

/* ---- Operations ---- */

void object_publish(struct object *object, struct task *task); /* stores a hidden object and reveals it */
void object_share(struct object *object, const char *user, enum access access, struct task *task);

/* Its files are moved to the state folder's set-aside/ instead of being erased, if `set_aside`. */
void object_delete(struct object *object, bool set_aside, struct task *task);

/* Removes it and gives up the caller's reference. It ends once the memory is free for the user to use. */
void object_discard(struct object *object, struct task *task);

#endif
