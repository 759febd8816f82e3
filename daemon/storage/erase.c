/* The chores that remove. None needs room on the disk, so they are the cure for a full one. */
#include "daemon/storage/dossier.h"
#include "daemon/storage/folder.h"

#include <errno.h>
#include <string.h>

static void remove_files(void *context) {
    struct chore *chore = context;
    struct dossier *dossier = chore->dossier;
    int folder = dossier->storage->folder;
    file_name main = snapshot_name(dossier, ""), deleted = name_of(dossier->id, SUFFIX_DELETED);

    /* The rename is the deletion. If the rest is cut short, the next start finishes it. */
    int failure = folder_rename(folder, main.text, deleted.text);
    if (failure != ENOENT && !disk_ok(failure, "remove", main.text, chore->why))
        return;
    failure = folder_remove(folder, name_of(dossier->id, SUFFIX_PREVIOUS).text) |
              folder_remove(folder, name_of(dossier->id, SUFFIX_GRANTS).text) |
              folder_remove(folder, name_of(dossier->id, SUFFIX_CRASHES).text);
    for (size_t i = 0; i < dossier->labelled_count; i++)
        failure |= folder_remove(folder, snapshot_name(dossier, dossier->labelled[i].label).text);
    if (!failure)
        folder_remove(folder, deleted.text);
}

void erase_object(struct chore *chore) {
    chore->dossier->erased = true;
    chore_work(chore, remove_files, chore_finish);
}

static void remove_snapshot(void *context) {
    struct chore *chore = context;
    file_name name = snapshot_name(chore->dossier, chore->label);
    disk_ok(folder_remove(chore->dossier->storage->folder, name.text), "remove", name.text, chore->why);
}

static void forget_snapshot(void *context) {
    struct chore *chore = context;
    struct dossier *dossier = chore->dossier;
    if (!failed(chore->why)) {
        struct snapshot *gone = dossier_snapshot(dossier, chore->label, NULL);
        const struct snapshot *last = &dossier->labelled[--dossier->labelled_count];
        sk_account_refund(&dossier->owner->disk, gone->bytes);
        memmove(gone, gone + 1, (last - gone) * sizeof *gone);
    }
    chore_finish(chore);
}

void erase_snapshot(struct chore *chore) {
    if (dossier_snapshot(chore->dossier, chore->label, chore->why))
        chore_work(chore, remove_snapshot, forget_snapshot);
    else
        chore_finish(chore);
}
