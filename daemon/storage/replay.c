/* Brings a network from its checkpoint to where it was, by doing again what its journal says.
 *
 * It uses the same operations as requests do, so it shares the device like any other work. Timed changes
 * carry their steps, so a run of them is accepted at once, ahead of its time. */
#include "daemon/codec/network.h"
#include "daemon/objects/clock.h"
#include "daemon/storage/files.h"
#include "daemon/storage/folder.h"

#include <stdlib.h>
#include <sys/param.h>

enum { MAX_CHANGES_AT_ONCE = 65536, HEAD_BYTES = 64 };
#define MAX_BYTES_AT_ONCE (64 * MIB)

struct replay {
    struct network *network;
    struct files *files;
    struct task task;
    bool running, surveyed;
    struct link waiting;

    /* These say what to read next. They are the worker's while it reads. */
    size_t file;   /* among the journal's earlier files */
    uint64_t next; /* the number that the chain goes on with */
    struct journal_reader reader;
    uint64_t follows_bytes, reached;
    bool finished, damaged, replayed;

    /* What is to be done with what has been read. */
    struct arena *arena;
    struct changes changes;
    size_t capacity;
    bool is_edit, is_last_of_file;
    uint64_t target;
    struct step step;
};

static void drop_changes(struct replay *replay) {
    while (replay->changes.count)
        change_release(replay->changes.at[--replay->changes.count]);
    arena_release(replay->arena);
    replay->arena = NULL;
}

void replay_prepare(struct network *network) {
    struct files *files = network->object.files;
    struct replay *replay = files->replay = new_record(sizeof *replay);
    replay->network = network;
    replay->files = files;
    replay->next = files->main_journal;
    replay->reached = replay->target = network->step;
    replay->follows_bytes = NEVER;
    list_init(&replay->waiting);
    task_open(&replay->task, network->object.owner);
    network->replaying = network->journaled = true;
}

void replay_free(struct replay *replay) {
    if (!replay)
        return;
    drop_changes(replay);
    free(replay->changes.at);
    journal_close(&replay->reader);
    task_close(&replay->task);
    free(replay);
}

/* ---- Reading, on a worker ---- */

/* Learns which recording each file belongs to. One whose head is torn holds nothing, and goes with the last.
 */
static bool survey(struct replay *replay, struct fault *why) {
    struct journal *journal = &replay->files->journal;
    for (size_t i = 0; i < journal->earlier_count; i++) {
        struct journal_reader reader;
        if (!journal_open(journal, journal->earlier[i].number, HEAD_BYTES, &reader, why))
            return false;
        journal->earlier[i].recording = reader.has_head ? reader.recording
                                        : i             ? journal->earlier[i - 1].recording
                                                        : 0;
        journal_close(&reader);
        if (journal->earlier[i].number < replay->next)
            replay->file = i + 1;
    }
    return replay->surveyed = true;
}

static void give_up(struct replay *replay) {
    replay->finished = replay->damaged = true;
    replay->reached = replay->target;
}

/* False at the end of the chain, or with a fault. */
static bool open_next(struct replay *replay, struct fault *why) {
    const struct journal *journal = &replay->files->journal;
    struct journal_reader *reader = &replay->reader;
    if (replay->file == journal->earlier_count || journal->earlier[replay->file].number != replay->next) {
        replay->finished = true;
        return false;
    }
    if (!journal_open(journal, replay->next, SIZE_MAX, reader, why))
        return false;
    if (reader->has_head && replay->follows_bytes != NEVER &&
        reader->follows_bytes != replay->follows_bytes) {
        journal_close(reader); /* the file before has lost its end */
        replay->finished = true;
        return false;
    }
    replay->file++;
    replay->next++;
    return true;
}

static void end_file(struct replay *replay) {
    struct journal_reader *reader = &replay->reader;
    if (journal_is_damaged(reader))
        replay->finished = replay->damaged = true;
    else if (reader->at < reader->bytes)
        log_info("a journal's last record was not whole, and is left out", log_count("id", reader->id),
                 log_count("bytes", reader->bytes - reader->at));
    replay->follows_bytes = reader->at;
    journal_close(reader);
}

static bool is_transient(const struct fault *why) {
    return why->code == FAULT_NO_MEMORY || why->code == FAULT_QUOTA || why->code == FAULT_UNAVAILABLE ||
           why->code == FAULT_UNSUPPORTED;
}

/* Takes all of the record's changes, or none. */
static bool take(struct replay *replay, const PB(JournalRecord) *record, struct fault *why) {
    struct decoder decoder = network_decoder(replay->network, why);
    struct changes *changes = &replay->changes;
    size_t before = changes->count;
    decoder.stored = true;
    if (record->step < replay->target || record->step > SK_MAX_STEP || record->reached > SK_MAX_STEP)
        return fail(why, FAULT_INVALID, "its steps are out of order");
    for (size_t i = 0; i < record->n_changes && !failed(why); i++) {
        struct change *change = change_decode(&decoder, record->changes[i]);
        changes->at = grow_records(changes->at, changes->count, &replay->capacity, sizeof *changes->at);
        if (change)
            changes->at[changes->count++] = change;
        if (change && !change_is_timed(change) && record->n_changes > 1)
            fail(why, FAULT_INVALID, "a record has an edit among other changes");
    }
    while (failed(why) && changes->count > before)
        change_release(changes->at[--changes->count]);
    return !failed(why);
}

static void read_on(void *context) {
    struct replay *replay = context;
    struct journal_reader *reader = &replay->reader;
    struct fault *why = &replay->task.fault;
    drop_changes(replay);
    replay->arena = arena_new(NULL);
    replay->is_edit = false;
    replay->target = replay->network->step;
    if (!replay->surveyed && !survey(replay, why))
        return;
    while (!replay->finished && !replay->is_edit && replay->changes.count < MAX_CHANGES_AT_ONCE &&
           arena_bytes(replay->arena) < MAX_BYTES_AT_ONCE && (reader->data || open_next(replay, why))) {
        size_t at = reader->at;
        const PB(JournalRecord) *record = journal_next(replay->arena, reader, why);
        bool is_edit = record && record->n_changes &&
                       record->changes[0]->change_case != PB_ENUM(STORED_CHANGE__CHANGE_TIMED);
        if (!record && !failed(why)) {
            end_file(replay);
        } else if (record && !(is_edit && replay->changes.count) && take(replay, record, why)) {
            replay->is_edit = is_edit;
            replay->is_last_of_file = reader->at == reader->bytes;
            replay->target = record->step;
            replay->reached = record->reached;
            replay->replayed = true;
        } else {
            reader->at = at;
            break;
        }
    }
    if (failed(why) && why->code != FAULT_STORAGE && !is_transient(why)) {
        log_error("a journal's record cannot be replayed", log_count("id", reader->id),
                  log_text("cause", why->message));
        fault_clear(why);
        give_up(replay);
    }
}

/* ---- The end ---- */

static void wake_waiting(struct replay *replay, const struct fault *why) {
    struct network *network = replay->network;
    struct storage *storage = replay->files->storage;
    struct link woken;
    list_move(&replay->waiting, &woken);
    LIST_EACH (at, &woken) {
        if (why)
            CONTAINER_OF(at, struct task, link)->fault = *why;
    }
    replay->running = false;
    if (!why) {
        network->replaying = false;
        replay->files->replay = NULL;
        replay_free(replay);
    }
    while (!list_empty(&woken))
        task_end(CONTAINER_OF(list_shift(&woken), struct task, link));
    storage->tasks--;
    object_release(&network->object);
}

static void on_caught_up(void *context) {
    struct replay *replay = context;
    struct network *network = replay->network;
    network->restored_step = network->journaled_step = network->step;
    clock_bring_back(network);
    if (replay->files->journal.broken)
        uv_async_send(
            &replay->files->storage->journal_written); /* the checkpoint is tried again from there */
    wake_waiting(replay, NULL);
}

/* What could not be replayed is kept where a person can find it. */
static void set_rest_aside(void *context) {
    struct replay *replay = context;
    struct journal *journal = &replay->files->journal;
    struct storage *storage = replay->files->storage;
    if (replay->damaged && replay->file)
        storage_set_aside(
            storage,
            numbered_name(journal->id, journal->earlier[replay->file - 1].number, SUFFIX_JOURNAL).text,
            "it is damaged, so its network came back as it was before the damage", true);
    for (size_t i = replay->file; i < journal->earlier_count; i++)
        storage_set_aside(storage,
                          numbered_name(journal->id, journal->earlier[i].number, SUFFIX_JOURNAL).text,
                          "it does not follow on from what its network could be restored to", false);
}

static void go_on_from_here(void *context) {
    struct replay *replay = context;
    struct files *files = replay->files;
    struct journal *journal = &files->journal;
    bool sound = files->main_journal && !replay->damaged && replay->file == journal->earlier_count;
    uint64_t highest = journal->earlier_count ? journal->earlier[journal->earlier_count - 1].number : 0;
    while (journal->earlier_count > replay->file)
        sk_account_refund(journal->account, journal->earlier[--journal->earlier_count].bytes);
    const struct journal_file *last = replay->file ? &journal->earlier[replay->file - 1] : NULL;
    replay->network->recording = sound && last && files->recording && last->recording == files->recording &&
                                 last->number + 1 >= files->main_journal;
    journal->number = MAX(replay->next, highest + 1);
    journal->recording = replay->network->recording ? files->recording : 0;
    journal->follows_bytes = replay->follows_bytes != NEVER ? replay->follows_bytes : last ? last->bytes : 0;
    journal->broken = !sound;
    replay->network->object.version += replay->replayed;
    if (sound)
        on_caught_up(replay);
    else
        checkpoint_save(replay->network, true, task_await(&replay->task, on_caught_up, replay));
}

static void conclude(struct replay *replay) {
    bool leftovers = replay->damaged || replay->file < replay->files->journal.earlier_count;
    task_work(&replay->task, effort_if(leftovers), set_rest_aside, go_on_from_here, replay);
}

/* ---- Doing it again ---- */

static void advance(void *context);

static void on_applied(void *context) {
    struct replay *replay = context;
    struct fault *why = &replay->task.fault;
    network_release(&replay->task);
    if (failed(why) && !is_transient(why) && !replay->network->halted) {
        /* A crash may come between writing an edit that the engine then refuses, and taking it back. */
        if (!replay->is_edit || !replay->is_last_of_file) {
            log_error("a journal's record cannot be replayed", log_count("id", replay->network->object.id),
                      log_text("cause", why->message));
            replay->finished = replay->damaged = true;
        }
        replay->reached = replay->network->step;
        fault_clear(why);
        replay->target = replay->network->step;
    }
    if (!failed(why)) {
        while (replay->changes.count)
            change_release(replay->changes.at[--replay->changes.count]);
        if (replay->is_edit)
            replay->target = replay->network->step;
    }
    advance(replay);
}

static void on_stepped(void *context) {
    struct replay *replay = context;
    const struct run *run = &replay->step.run;
    if (!failed(&replay->task.fault) && run->end == RUN_FAILED)
        replay->task.fault = run->failure;
    network_release(&replay->task);
    advance(replay);
}

static void on_held(void *context) {
    struct replay *replay = context;
    struct network *network = replay->network;
    if (failed(&replay->task.fault)) {
        advance(replay);
    } else if (replay->changes.count && (!replay->is_edit || network->step == replay->target)) {
        network_apply(network, &replay->changes, (struct apply_options){.stored = true},
                      task_await(&replay->task, on_applied, replay));
    } else {
        replay->step = (struct step){
            .steps = replay->target - network->step, .arena = replay->task.arena, .received_ns = now_ns()};
        network_step(network, &replay->step, task_await(&replay->task, on_stepped, replay));
    }
}

static void on_read(void *context) {
    struct replay *replay = context;
    arena_release(replay->task.arena);
    replay->task.arena = arena_new(NULL);
    advance(replay);
}

static void advance(void *context) {
    struct replay *replay = context;
    struct network *network = replay->network;
    struct task *task = &replay->task;
    if (network->halted && !failed(&task->fault))
        fail(&task->fault, FAULT_UNAVAILABLE, "the network is being deleted, or the server is stopping");
    if (replay->finished && !replay->changes.count)
        replay->target = MAX(replay->target, replay->reached);
    if (failed(&task->fault)) {
        struct fault why = task->fault;
        fault_clear(&task->fault);
        fail_within(&why, "network '%s' cannot catch up with its journal yet", network->object.name);
        wake_waiting(replay, &why);
    } else if (replay->changes.count || network->step < replay->target) {
        network_hold(network, HOLD_IN_ORDER | HOLD_ENGINE, task_await(task, on_held, replay));
    } else if (replay->finished) {
        conclude(replay);
    } else {
        task_work(task_await(task, on_read, replay), EFFORT_LONG, read_on, NULL, replay);
    }
}

void network_replay(struct network *network, struct task *task) {
    struct replay *replay = network->replaying ? network->object.files->replay : NULL;
    if (!replay) {
        task_end(task);
        return;
    }
    list_append(&replay->waiting, &task->link);
    if (replay->running)
        return;
    replay->running = true;
    replay->files->storage->tasks++;
    object_retain(&network->object);
    advance(replay);
}

/* Unless a request asks for it sooner, each network has its turn, so that they need not all be loaded at
 * once. */
void replays_continue(struct storage *storage, bool failed) {
    (void)failed; /* it is tried again at its next request */
    const struct shelf *shelf = &storage->registry->shelves[KIND_NETWORK];
    for (size_t i = 0; i < shelf->count && !storage->registry->stopping; i++) {
        struct network *network = (struct network *)shelf->objects[i];
        if (network->replaying && network->object.id > storage->replayed_id) {
            storage->replayed_id = network->object.id;
            network_replay(network, storage_task(&network->object, replays_continue));
            return;
        }
    }
}
