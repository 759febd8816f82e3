/* A dossier owns its chores, and each chore owns an arena. */
#include "daemon/storage/dossier.h"

#include "daemon/log/log.h"

#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct dossier *dossier_new(struct storage *storage, struct object *object) {
    struct dossier *dossier = object->dossier = new_record(sizeof *dossier);
    dossier->storage = storage;
    dossier->owner = object->owner;
    dossier->id = object->id;
    dossier->kind = object->type->kind;
    list_init(&dossier->chores);
    return dossier;
}

void dossier_free(struct dossier *dossier) {
    uint64_t bytes = dossier->latest.bytes + dossier->previous_bytes + dossier->grants_bytes;
    for (size_t i = 0; i < dossier->labelled_count; i++)
        bytes += dossier->labelled[i].bytes;
    sk_account_refund(&dossier->owner->disk, bytes);
    free(dossier->labelled);
    free(dossier);
}

void dossier_force_charge(const struct dossier *dossier, uint64_t bytes) {
    sk_account_refund(&dossier->owner->disk, -bytes); /* unlike a charge, a refund is never refused */
}

file_name name_of(uint64_t id, const char *suffix) {
    file_name name;
    snprintf(name.text, sizeof name.text, "%" PRIu64 ".%s", id, suffix);
    return name;
}

file_name token_file_name(const char *id) {
    file_name name;
    snprintf(name.text, sizeof name.text, TOKEN_FILE_PREFIX "%s", id);
    return name;
}

file_name snapshot_name(const struct dossier *dossier, const char *label) {
    if (!*label)
        return name_of(dossier->id, kind_name(dossier->kind));
    /* A hash, so that no user's text is ever part of a path. */
    uint8_t hash[16];
    char digits[2 * sizeof hash + 1], suffix[sizeof digits + sizeof SUFFIX_SNAPSHOT];
    crypto_generichash(hash, sizeof hash, (const uint8_t *)label, strlen(label), NULL, 0);
    snprintf(suffix, sizeof suffix, "%s." SUFFIX_SNAPSHOT,
             sodium_bin2hex(digits, sizeof digits, hash, sizeof hash));
    return name_of(dossier->id, suffix);
}

struct snapshot *dossier_snapshot(struct dossier *dossier, const char *label, struct fault *why) {
    if (!*label)
        return &dossier->latest;
    for (size_t i = 0; i < dossier->labelled_count; i++)
        if (strcmp(dossier->labelled[i].label, label) == 0)
            return &dossier->labelled[i];
    if (why)
        fail(why, FAULT(NOT_FOUND), "the network has no snapshot labelled '%.255s'", label);
    return NULL;
}

struct snapshot *dossier_add_snapshot(struct dossier *dossier, const char *label) {
    dossier->labelled = grow_records(dossier->labelled, dossier->labelled_count, &dossier->labelled_capacity,
                                     sizeof *dossier->labelled);
    struct snapshot *snapshot = &dossier->labelled[dossier->labelled_count++];
    *snapshot = (struct snapshot){0};
    snprintf(snapshot->label, sizeof snapshot->label, "%s", label);
    return snapshot;
}

void chore_submit(const struct chore *given) {
    struct dossier *dossier = given->object->dossier;
    if (!dossier) {
        fail(given->why, FAULT(NOT_FOUND), "the %s has been deleted", kind_name(given->object->type->kind));
        given->done(given->context);
        return;
    }
    struct arena *arena = arena_new(NULL);
    struct chore *chore = arena_record(arena, sizeof *chore);
    *chore = *given;
    chore->arena = arena;
    chore->dossier = dossier;
    chore->label = given->label ? given->label : "";
    object_retain(chore->object);
    dossier->storage->chores++;
    bool first = list_empty(&dossier->chores);
    list_append(&dossier->chores, &chore->link);
    if (first)
        chore->begin(chore);
}

void chore_work(struct chore *chore, callback run, callback then) {
    work_start(chore->object->server, chore->object->owner, EFFORT_LONG, run, then, chore);
}

static void report_failure(const struct chore *chore) {
    chore->dossier->storage->failures++;
    log_error("storage failed", log_count("id", chore->object->id), log_text("name", chore->object->name),
              log_text("owner", chore->object->owner->name), log_text("cause", chore->why->message));
}

void chore_finish(void *context) {
    struct chore *chore = context;
    struct dossier *dossier = chore->dossier;
    struct storage *storage = dossier->storage;
    if (chore->why->code == FAULT(STORAGE) || (chore->exempt && failed(chore->why) && chore->object->listed))
        report_failure(chore);

    /* While it is still first in line, so that what `done` reads is this chore's doing. */
    chore->done(chore->context);
    link_remove(&chore->link);
    if (!list_empty(&dossier->chores)) {
        struct chore *next = CONTAINER_OF(dossier->chores.next, struct chore, link);
        next->begin(next);
    } else if (dossier->erased) {
        chore->object->dossier = NULL;
        dossier_free(dossier);
    }
    object_release(chore->object);
    arena_release(chore->arena);
    if (--storage->chores == 0)
        storage_chores_ended(storage);
}
