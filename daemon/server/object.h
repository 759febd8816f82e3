/* What clients make and name. Each kind of object begins with a `struct object`.
 *
 * The registry holds one reference to each object that it lists, and so does each call or worker that uses
 * one. When the last goes, the object is destroyed on a worker. Only the loop touches these fields, but id,
 * name and owner never change once an object is listed. */
#ifndef SPIKED_DAEMON_SERVER_OBJECT_H
#define SPIKED_DAEMON_SERVER_OBJECT_H

#include "daemon/base/limits.h"
#include "daemon/base/message.h"
#include "daemon/server/work.h"

/* Those that use others come first. */
enum kind { KIND_NONE, KIND_STREAM, KIND_FILE, KIND_UPLOAD, KIND_JOB, KIND_NETWORK, KIND_GRAPH, KIND_COUNT };

enum access { ACCESS_NONE, ACCESS_READ, ACCESS_CONTROL, ACCESS_OWNER };

struct object;

/* All but `kind` may be left out. */
struct object_type {
    enum kind kind;
    uint64_t idle_ms;                       /* it is removed after this long with no request */
    void (*halt)(struct object *object);    /* it has been removed or the server is stopping: end its work */
    void (*regrant)(struct object *object); /* its grants have changed */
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
    struct server *server;
    struct tenant *owner;
    uint64_t id;
    char name[MAX_NAME_BYTES + 1]; /* may be empty */
    struct grant *grants;
    size_t grant_count, grant_capacity;
    size_t references;
    bool listed, hidden; /* a hidden object is still being made, but has taken its name */
    struct timer *idle;
    callback gone; /* if set, called once it has been destroyed */
    void *gone_context;
    struct dossier *dossier; /* storage's */
};

struct registry {
    struct shelf {
        struct object **objects; /* by id */
        size_t count, capacity;
    } shelves[KIND_COUNT];
    uint64_t last_id;
};

const char *kind_name(enum kind kind);

/* Above every number given before, in this run or an earlier one. */
uint64_t fresh_id(struct server *server);

/* A zeroed record of `size` bytes, with one reference, which is the caller's. */
void *object_new(struct server *server, const struct object_type *type, size_t size, struct tenant *owner);

/* Whether the owner may have one more of this kind, under this name. */
bool object_may_list(struct server *server, enum kind kind, const struct tenant *owner, const char *name,
                     struct fault *why);

/* Lists it, hidden, under a fresh id if `id` is 0. An object that is being restored has its old id, and is
 * not held to the quota. */
bool object_list(struct object *object, const char *name, uint64_t id, struct fault *why);
void object_reveal(struct object *object);
void object_remove(struct object *object); /* does nothing if it is not listed */

struct object *object_retain(struct object *object);
void object_release(struct object *object); /* accepts NULL */
void object_touch(struct object *object);   /* restarts its idle time */

/* These find hidden objects too. */
struct object *object_by_id(const struct server *server, enum kind kind, uint64_t id);
struct object *object_by_name(const struct server *server, enum kind kind, const char *owner,
                              const char *name);
size_t objects_owned(const struct server *server, enum kind kind, const struct tenant *owner);

/* Graphs, networks and jobs are, if the server has a state folder. */
bool object_is_stored(const struct object *object);

enum access object_access(const struct object *object, const struct tenant *tenant);
bool object_grant(struct object *object, const char *user, enum access access, struct fault *why);
PB(Grant) **object_grants(struct arena *arena, const struct object *object, size_t *count);
PB(Ref) *object_ref(struct arena *arena, const struct object *object);

#endif
