/* A recording is a snapshot and the journal files that follow it, which are kept for as long as it is. Each
 * of those files says that it is part of the recording. */
#include "daemon/codec/network.h"
#include "daemon/storage/files.h"

#include <stdlib.h>

struct recording {
    struct task *task;
    struct network *network;
    struct files *files;
    uint64_t number, bytes;
    uint8_t *start; /* with no folder */

    struct journal_file *parts;
    size_t part_count;
    uint64_t end_step; /* NEVER if the journal is to say */
    PB(StoredNetwork) **stored;
};

/* ---- Starting and stopping ---- */

static void keep_in_memory(struct recording *recording, struct arena *arena,
                           const struct document *document) {
    struct fault *why = &recording->task->fault;
    struct container container;
    if (!document_lay_out(arena, document, &container, why) ||
        !(recording->start = new_array(container_bytes(&container), 1, why)))
        return;
    if (charge(recording->files->journal.account, recording->bytes = container_bytes(&container), why))
        container_pack(&container, recording->start);
    else
        free(recording->start);
}

static void write_start(void *context) {
    struct recording *recording = context;
    struct files *files = recording->files;
    struct fault *why = &recording->task->fault;
    struct arena *arena = arena_new(NULL);
    const struct snapshot *snapshot = network_capture(arena, recording->network, why);
    struct document document = {
        .kind = DOCUMENT_NETWORK,
        .body = snapshot ? snapshot_encode(arena, recording->network->graph, snapshot, why) : NULL};
    struct file_name name = numbered_name(files->object->id, recording->number, SUFFIX_RECORDING);
    if (document.body && files->storage->folder < 0)
        keep_in_memory(recording, arena, &document);
    else if (document.body)
        recording->bytes = files_write(files, &document, (struct writing){.name = name}, why);
    arena_release(arena);
}

/* Its first journal file is what makes it the recording, after a crash too. */
static void on_start_written(void *context) {
    struct recording *recording = context;
    struct network *network = recording->network;
    struct files *files = recording->files;
    uint64_t was_on = files->journal.recording, stale = recording->number;
    bool in_memory = files->storage->folder < 0;
    if (in_memory)
        journal_clear(&files->journal);
    journal_turn(network, recording->number, recording->number);
    if (network_journal(network, NULL, network->step, &recording->task->fault)) {
        stale = files->recording;
        sk_account_refund(files->journal.account, files->recording_bytes);
        free(files->recording_start);
        files->recording = recording->number;
        files->recording_bytes = recording->bytes;
        files->recording_start = recording->start;
        network->journaled = network->recording = true;
    } else {
        journal_turn(network, journal_next_number(&files->journal), was_on);
        sk_account_refund(files->journal.account, recording->bytes);
        free(recording->start);
    }
    files_prune(files, stale, recording->task);
}

static void begin(void *context) {
    struct recording *recording = context;
    recording->number = journal_next_number(&recording->files->journal);
    task_work(recording->task, EFFORT_LONG, write_start, on_start_written, recording);
}

void recording_start(struct network *network, struct task *task) {
    struct recording *recording = TASK_NEW(task, struct recording);
    *recording = (struct recording){.task = task, .network = network};
    recording->files = network->object.files ? network->object.files : files_new(&network->object);
    files_enter(recording->files, task, false, begin, recording);
}

bool recording_stop(struct network *network, struct fault *why) {
    if (!network->recording)
        return true;
    struct files *files = network->object.files;
    struct journal *journal = &files->journal;
    if (files->storage->folder < 0) {
        network->journaled = network->recording = false;
        return true;
    }
    journal_turn(network, journal_next_number(journal), 0);
    if (!(network->recording = !network_journal(network, NULL, network->step, why)))
        return true;
    journal->recording = files->recording; /* the file is still empty */
    return false;
}

/* ---- Reading ---- */

static bool add_part(struct recording *recording, struct journal_file part, uint64_t *follows_bytes,
                     size_t *capacity) {
    PB(StoredNetwork) *stored = *recording->stored;
    struct arena *arena = recording->task->arena;
    struct fault *why = &recording->task->fault;
    struct journal_reader reader;
    if (!journal_open(&recording->files->journal, part.number, part.bytes, &reader, why))
        return false;
    for (const PB(JournalRecord) *record; (record = journal_next(arena, &reader, why));) {
        stored->end_step = record->reached;
        for (size_t i = 0; i < record->n_changes; i++) {
            if (record->changes[i]->change_case != PB_ENUM(STORED_CHANGE__CHANGE_TIMED))
                continue;
            stored->pending =
                grow_records(stored->pending, stored->n_pending, capacity, sizeof *stored->pending);
            stored->pending[stored->n_pending++] = record->changes[i]->timed;
        }
    }
    if (!failed(why) && (journal_is_damaged(&reader) || (reader.has_head && *follows_bytes != NEVER &&
                                                         reader.follows_bytes != *follows_bytes)))
        fail(why, FAULT_STORAGE, "the recording is damaged, in or just before %s",
             numbered_name(reader.id, part.number, SUFFIX_JOURNAL).text);
    *follows_bytes = reader.at;
    journal_close(&reader);
    return !failed(why);
}

static void read_all(void *context) {
    struct recording *recording = context;
    struct files *files = recording->files;
    struct arena *arena = recording->task->arena;
    struct fault *why = &recording->task->fault;
    struct document document;
    uint8_t *start = files->recording_start
                         ? arena_copy(arena, files->recording_start, files->recording_bytes, 1, why)
                         : NULL;
    if (failed(why) ||
        !(start ? document_parse(arena, DOCUMENT_NETWORK, (struct section){start, files->recording_bytes},
                                 &document, why)
                : snapshot_read(arena, files->storage->folder,
                                numbered_name(files->object->id, recording->number, SUFFIX_RECORDING).text,
                                &document, why)))
        return;
    PB(StoredNetwork) *stored = *recording->stored = document.body;
    PB(InputChange) **first = stored->pending;
    size_t capacity = stored->n_pending;
    if (!(stored->pending = new_array(capacity, sizeof *first, why)))
        return;
    for (size_t i = 0; i < capacity; i++)
        stored->pending[i] = first[i];
    uint64_t follows_bytes = NEVER;
    for (size_t i = 0;
         i < recording->part_count && add_part(recording, recording->parts[i], &follows_bytes, &capacity);
         i++)
        continue;
    arena_defer(arena, free, stored->pending);
    if (recording->end_step != NEVER)
        stored->end_step = recording->end_step;
}

static void begin_reading(void *context) {
    struct recording *recording = context;
    task_work(recording->task, EFFORT_LONG, read_all, NULL, recording);
}

void recording_read(struct network *network, PB(StoredNetwork) **stored, struct task *task) {
    struct files *files = network->object.files;
    if (!files || !files->recording) {
        task_fail(task, FAULT_CONFLICT, "network '%s' has no recording", network->object.name);
        return;
    }
    const struct journal *journal = &files->journal;
    struct recording *recording = TASK_NEW(task, struct recording);
    *recording = (struct recording){
        .task = task,
        .network = network,
        .files = files,
        .number = files->recording,
        .stored = stored,
        .end_step = network->recording ? network->step : NEVER,
        .parts = arena_record(task->arena, (journal->earlier_count + 1) * sizeof *recording->parts)};
    for (size_t i = 0; i < journal->earlier_count; i++)
        if (journal->earlier[i].recording == files->recording)
            recording->parts[recording->part_count++] = journal->earlier[i];
    if (journal->exists && journal->recording == files->recording)
        recording->parts[recording->part_count++] =
            (struct journal_file){journal->number, journal->bytes, journal->recording};
    files_enter(files, task, true, begin_reading, recording);
}
