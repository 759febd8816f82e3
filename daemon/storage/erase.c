/* Removing files. None of it needs room on the disk, so it is the cure for a full one. */
#include "daemon/storage/files.h"
#include "daemon/storage/folder.h"

#include <errno.h>

struct erasing {
    struct task *task;
    struct files *files;
    bool set_aside;
    struct file_name *names;
    size_t count;
};

static struct erasing *begin(struct files *files, struct task *task) {
    struct erasing *erasing = TASK_NEW(task, struct erasing);
    *erasing = (struct erasing){.task = task, .files = files};
    return erasing;
}

static void make_room_for_names(struct erasing *erasing, size_t count) {
    erasing->names = arena_record(erasing->task->arena, count * sizeof *erasing->names);
}

static void add_numbered(struct erasing *erasing, uint64_t number, const char *suffix) {
    erasing->names[erasing->count++] = numbered_name(erasing->files->object->id, number, suffix);
}

/* Gives 0, or the errno of one that stays. */
static int remove_named(const struct erasing *erasing) {
    int failure = 0;
    for (size_t i = 0; i < erasing->count; i++)
        failure |= folder_remove(erasing->files->storage->folder, erasing->names[i].text);
    return failure;
}

/* ---- An object's ---- */

static void remove_all(void *context) {
    struct erasing *erasing = context;
    struct storage *storage = erasing->files->storage;
    struct file_name main = main_name(erasing->files),
                     deleted = name_of(erasing->files->object->id, SUFFIX_DELETED);
    static const char cause[] = "the owner of its graph has taken that back";

    /* Moving the main file is the deletion. If the rest is cut short, the next start finishes it. */
    int failure = erasing->set_aside ? storage_set_aside(storage, main.text, cause, false)
                                     : folder_rename(storage->folder, main.text, deleted.text);
    if (failure != ENOENT && !disk_ok(failure, "remove", main.text, &erasing->task->fault))
        return;
    for (size_t i = 0; erasing->set_aside && i < erasing->count; i++)
        storage_set_aside(storage, erasing->names[i].text, cause, false);
    if (!erasing->set_aside && !remove_named(erasing))
        folder_remove(storage->folder, deleted.text);
}

static void on_removed(void *context) {
    struct erasing *erasing = context;
    files_refund(erasing->files);
    task_end(erasing->task);
}

static void list_all(void *context) {
    static const char *const suffixes[] = {SUFFIX_PREVIOUS, SUFFIX_GRANTS, SUFFIX_CRASHES};
    enum { SUFFIXES = sizeof suffixes / sizeof *suffixes };
    struct erasing *erasing = context;
    struct files *files = erasing->files;
    const struct journal *journal = &files->journal;
    files->erased = true;
    make_room_for_names(erasing, SUFFIXES + files->snapshot_count + journal->earlier_count + 2);
    for (size_t i = 0; i < SUFFIXES; i++)
        erasing->names[erasing->count++] = name_of(files->object->id, suffixes[i]);
    for (size_t i = 0; i < files->snapshot_count; i++)
        erasing->names[erasing->count++] = snapshot_name(files, files->snapshots[i].label);
    for (size_t i = 0; i < journal->earlier_count; i++)
        add_numbered(erasing, journal->earlier[i].number, SUFFIX_JOURNAL);
    add_numbered(erasing, journal->number, SUFFIX_JOURNAL);
    add_numbered(erasing, files->recording, SUFFIX_RECORDING);
    task_work(erasing->task, EFFORT_LONG, remove_all, on_removed, erasing);
}

static void enter(void *context) {
    struct erasing *erasing = context;
    fault_clear(&erasing->task->fault);
    files_enter(erasing->files, erasing->task, false, list_all, erasing);
}

void object_erase(struct object *object, bool set_aside, struct task *task) {
    struct erasing *erasing = begin(object->files, task);
    erasing->set_aside = set_aside;
    if (storage_of(object)->folder < 0)
        task_end(task);
    else if (object->type->kind ==
             KIND_NETWORK) /* the hold fails, once nobody can be writing to the journal */
        network_hold((struct network *)object, HOLD_IN_ORDER, task_await(task, enter, erasing));
    else
        enter(erasing);
}

/* ---- Old journals ---- */

static void remove_stale(void *context) {
    remove_named(context);
}

/* The checkpoint before the latest keeps its journal, so that it too leads to the present. */
void files_prune(struct files *files, uint64_t stale_recording, struct task *task) {
    struct erasing *erasing = begin(files, task);
    struct journal *journal = &files->journal;
    size_t kept = 0;
    make_room_for_names(erasing, journal->earlier_count + 1);
    if (stale_recording)
        add_numbered(erasing, stale_recording, SUFFIX_RECORDING);
    for (size_t i = 0; i < journal->earlier_count; i++) {
        struct journal_file file = journal->earlier[i];
        if (file.number >= files->previous_journal ||
            (files->recording && file.recording == files->recording)) {
            journal->earlier[kept++] = file;
        } else {
            add_numbered(erasing, file.number, SUFFIX_JOURNAL);
            sk_account_refund(journal->account, file.bytes);
        }
    }
    journal->earlier_count = kept;
    if (erasing->count && files->storage->folder >= 0)
        task_work(task, EFFORT_LONG, remove_stale, NULL, erasing);
    else
        task_end(task);
}
