/* A journal: numbered files of checksummed records, ID.NUMBER.journal. docs/storage.md defines them.
 *
 * Whoever has the network to themselves appends to the current file, from any thread. The list of earlier
 * files is the loop's. With no folder there is only the current file, in memory. */
#ifndef SPIKED_DAEMON_STORAGE_JOURNAL_H
#define SPIKED_DAEMON_STORAGE_JOURNAL_H

#include "daemon/codec/message.h"
#include "daemon/storage/container.h"

#include <stdatomic.h>

#define SUFFIX_JOURNAL "journal"

struct file_name {
    char text[80];
};

struct file_name name_of(uint64_t id, const char *suffix);
struct file_name numbered_name(uint64_t id, uint64_t number, const char *suffix);

struct journal_file {
    uint64_t number, bytes;
    uint64_t recording; /* the number of the file that its recording began with, or 0 */
};

struct journal {
    int folder, descriptor; /* either may be -1 */
    uint64_t id;
    sk_account *account;
    struct journal_file *earlier; /* ascending */
    size_t earlier_count, earlier_capacity;

    uint64_t number, recording, follows_bytes; /* of the current file, which is made by its first record */
    bool exists;
    _Atomic uint64_t bytes;
    uint64_t last_record; /* where it begins */
    atomic_bool dirty;
    atomic_bool broken; /* no checkpoint leads to it, so it takes nothing until there is one */
    bool syncing;
    uint64_t synced_number;
};

void journal_init(struct journal *journal, int folder, uint64_t id, sk_account *account);
void journal_clear(struct journal *journal); /* forgets and refunds its files, but leaves them */
void journal_close_file(struct journal *journal);
void journal_add_earlier(struct journal *journal, struct journal_file file);

/* The number for a file that goes on from the current one. Any higher number breaks the chain. */
uint64_t journal_next_number(const struct journal *journal);
void journal_begin_file(struct journal *journal, uint64_t number, uint64_t recording);

/* The record is in the file, though not yet on the disk, or the file is as it was. Only a recording is held
 * to its owner's quota. */
bool journal_append(struct journal *journal, const PB(JournalRecord) *record, struct fault *why);
void journal_retract(struct journal *journal);

/* Puts the length and checksum before a record of `bytes`, which is to be at this offset of this file. */
enum { JOURNAL_LEAD_BYTES = 16 };
void journal_seal(uint8_t *lead, size_t bytes, uint64_t id, uint64_t number, uint64_t offset);

/* ---- Reading; all of it blocks ---- */

struct journal_reader {
    uint64_t id, number;
    uint8_t *data;
    size_t bytes, at;
    bool has_head;
    uint64_t follows_bytes, recording;
};

/* Reads at most so much of a file. It must then be closed, unless this fails. */
bool journal_open(const struct journal *journal, uint64_t number, size_t most, struct journal_reader *reader,
                  struct fault *why);
void journal_close(struct journal_reader *reader);

/* The next record; or NULL at the end of the whole ones, with a fault if there was no memory or it is from a
 * later version. */
PB(JournalRecord) *journal_next(struct arena *arena, struct journal_reader *reader, struct fault *why);

/* After the last record: whether what is left is more than the one record that a crash can tear. */
bool journal_is_damaged(const struct journal_reader *reader);

#endif
