#include "daemon/storage/journal.h"

#include "daemon/base/limits.h"
#include "daemon/storage/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

struct lead {
    uint64_t checksum, bytes;
};

struct file_name name_of(uint64_t id, const char *suffix) {
    struct file_name name;
    snprintf(name.text, sizeof name.text, "%" PRIu64 ".%s", id, suffix);
    return name;
}

struct file_name numbered_name(uint64_t id, uint64_t number, const char *suffix) {
    struct file_name name;
    snprintf(name.text, sizeof name.text, "%" PRIu64 ".%" PRIu64 ".%s", id, number, suffix);
    return name;
}

/* The seed ties a record to its place, so that stale bytes never pass for one. */
static uint64_t checksum(const uint8_t *lead, size_t bytes, uint64_t id, uint64_t number, uint64_t offset) {
    return XXH3_64bits_withSeed(lead + offsetof(struct lead, bytes), sizeof(uint64_t) + bytes,
                                id ^ number << 40 ^ offset);
}

void journal_seal(uint8_t *lead, size_t bytes, uint64_t id, uint64_t number, uint64_t offset) {
    struct lead numbers = {.bytes = bytes};
    memcpy(lead, &numbers, sizeof numbers);
    numbers.checksum = checksum(lead, bytes, id, number, offset);
    memcpy(lead, &numbers, sizeof numbers);
}

/* ---- Files ---- */

void journal_init(struct journal *journal, int folder, uint64_t id, sk_account *account) {
    *journal =
        (struct journal){.folder = folder, .descriptor = -1, .id = id, .account = account, .number = 1};
}

void journal_close_file(struct journal *journal) {
    if (journal->descriptor >= 0)
        close(journal->descriptor);
    journal->descriptor = -1;
}

void journal_clear(struct journal *journal) {
    uint64_t bytes = atomic_exchange(&journal->bytes, 0);
    while (journal->earlier_count)
        bytes += journal->earlier[--journal->earlier_count].bytes;
    sk_account_refund(journal->account, bytes);
    free(journal->earlier);
    journal->earlier = NULL;
    journal->earlier_capacity = 0;
    journal->exists = false;
    journal_close_file(journal);
}

void journal_add_earlier(struct journal *journal, struct journal_file file) {
    journal->earlier =
        grow_records(journal->earlier, journal->earlier_count, &journal->earlier_capacity, sizeof file);
    journal->earlier[journal->earlier_count++] = file;
}

uint64_t journal_next_number(const struct journal *journal) {
    return journal->number + journal->exists;
}

void journal_begin_file(struct journal *journal, uint64_t number, uint64_t recording) {
    if (journal->exists) {
        journal_add_earlier(journal,
                            (struct journal_file){journal->number, journal->bytes, journal->recording});
        journal->follows_bytes = atomic_exchange(&journal->bytes, 0);
    }
    journal_close_file(journal);
    journal->number = number;
    journal->recording = recording;
    journal->exists = false;
}

/* ---- Appending ---- */

static int open_current(struct journal *journal) {
    if (journal->descriptor < 0)
        journal->descriptor =
            journal->folder < 0
                ? memfd_create("spiked-recording", MFD_CLOEXEC)
                : openat(journal->folder, numbered_name(journal->id, journal->number, SUFFIX_JOURNAL).text,
                         O_WRONLY | O_CLOEXEC | (journal->exists ? 0 : O_CREAT | O_TRUNC), 0600);
    journal->exists |= journal->descriptor >= 0;
    return journal->descriptor < 0 ? errno : 0;
}

static void cut_back(struct journal *journal, uint64_t bytes) {
    if (journal->descriptor >= 0 && ftruncate(journal->descriptor, (off_t)bytes) != 0)
        journal->broken = true; /* a change that was refused must never be replayed */
}

static int write_at_end(struct journal *journal, const uint8_t *data, size_t bytes) {
    int failure = open_current(journal);
    for (size_t done = 0; !failure && done < bytes;) {
        ssize_t written =
            pwrite(journal->descriptor, data + done, bytes - done, (off_t)(journal->bytes + done));
        failure = written < 0 && errno != EINTR ? errno : 0;
        done += written < 0 ? 0 : (size_t)written;
    }
    if (failure)
        cut_back(journal, journal->bytes);
    return failure;
}

static uint8_t *put(const struct journal *journal, const ProtobufCMessage *message, size_t bytes,
                    uint8_t *place, uint64_t offset) {
    message_pack(message, NULL, place + JOURNAL_LEAD_BYTES, bytes);
    journal_seal(place, bytes, journal->id, journal->number, offset);
    return place + JOURNAL_LEAD_BYTES + bytes;
}

bool journal_append(struct journal *journal, const PB(JournalRecord) *record, struct fault *why) {
    if (journal->broken)
        return fail(
            why, FAULT_STORAGE,
            "the network cannot change until it has been saved, which has failed so far: the log says why");
    PB(JournalHead) head = SPIKED__V1__JOURNAL_HEAD__INIT;
    head.format = STORED_FORMAT;
    head.follows_bytes = journal->follows_bytes;
    head.recording = journal->recording;
    uint64_t offset = journal->bytes;
    size_t record_bytes = protobuf_c_message_get_packed_size(&record->base);
    size_t before = offset ? 0 : JOURNAL_LEAD_BYTES + protobuf_c_message_get_packed_size(&head.base);
    size_t bytes = before + JOURNAL_LEAD_BYTES + record_bytes;
    if (record_bytes > MAX_PROTOBUF_BYTES)
        return fail(why, FAULT_LIMIT,
                    "the changes take %zu bytes to store, and the limit for one request is %d", record_bytes,
                    MAX_PROTOBUF_BYTES);
    uint8_t *data = new_array(bytes, 1, why);
    if (!data || (journal->recording && record->n_changes ? !charge(journal->account, bytes, why)
                                                          : !charge_anyway(journal->account, bytes))) {
        free(data);
        return false;
    }
    if (before)
        put(journal, &head.base, before - JOURNAL_LEAD_BYTES, data, 0);
    put(journal, &record->base, record_bytes, data + before, offset + before);
    int failure = write_at_end(journal, data, bytes);
    free(data);
    if (failure) {
        sk_account_refund(journal->account, bytes);
        return disk_ok(failure, "write", numbered_name(journal->id, journal->number, SUFFIX_JOURNAL).text,
                       why);
    }
    journal->last_record = offset;
    journal->bytes = offset + bytes;
    return true;
}

void journal_retract(struct journal *journal) {
    cut_back(journal, journal->last_record);
    sk_account_refund(journal->account,
                      atomic_exchange(&journal->bytes, journal->last_record) - journal->last_record);
}

/* ---- Reading ---- */

/* The size of the record at this offset, lead and all, if that is whole; otherwise 0. */
static size_t whole_record(const struct journal_reader *reader, size_t at) {
    struct lead lead;
    if (reader->bytes - at < sizeof lead)
        return 0;
    memcpy(&lead, reader->data + at, sizeof lead);
    bool whole = lead.bytes <= reader->bytes - at - sizeof lead &&
                 lead.checksum == checksum(reader->data + at, lead.bytes, reader->id, reader->number, at);
    return whole ? sizeof lead + lead.bytes : 0;
}

static void *next_message(struct arena *arena, struct journal_reader *reader,
                          const ProtobufCMessageDescriptor *type, struct fault *why) {
    size_t bytes = whole_record(reader, reader->at);
    void *message = bytes ? message_unpack(arena, type, reader->data + reader->at + JOURNAL_LEAD_BYTES,
                                           bytes - JOURNAL_LEAD_BYTES, why)
                          : NULL;
    if (message)
        reader->at += bytes;
    else if (why->code == FAULT_INVALID)
        fault_clear(why);
    return message;
}

bool journal_open(const struct journal *journal, uint64_t number, size_t most, struct journal_reader *reader,
                  struct fault *why) {
    struct file_name name = numbered_name(journal->id, number, SUFFIX_JOURNAL);
    *reader = (struct journal_reader){.id = journal->id, .number = number};
    int failure = journal->folder < 0
                      ? descriptor_read(journal->descriptor, most, &reader->data, &reader->bytes)
                      : folder_read(journal->folder, name.text, most, &reader->data, &reader->bytes);
    if (!disk_ok(failure, "read", name.text, why)) {
        reader->data = NULL;
        return false;
    }
    struct arena *arena = arena_new(NULL);
    const PB(JournalHead) *head = next_message(arena, reader, PB_DESCRIPTOR(journal_head), why);
    if ((reader->has_head = head != NULL)) {
        reader->follows_bytes = head->follows_bytes;
        reader->recording = head->recording;
        if (head->format > STORED_FORMAT)
            fail(why, FAULT_UNSUPPORTED, "a later version of spiked wrote %s", name.text);
    }
    arena_release(arena);
    if (failed(why))
        journal_close(reader);
    return !failed(why);
}

void journal_close(struct journal_reader *reader) {
    free(reader->data);
    reader->data = NULL;
}

PB(JournalRecord) *journal_next(struct arena *arena, struct journal_reader *reader, struct fault *why) {
    return reader->has_head ? next_message(arena, reader, PB_DESCRIPTOR(journal_record), why) : NULL;
}

/* A crash tears only the last record, so a whole one after the first that is not shows damage. The search
 * goes only so far, since each try may cost a checksum. */
bool journal_is_damaged(const struct journal_reader *reader) {
    enum { MAX_TRIES = 64 };
    for (size_t at = reader->at, tries = 0; at + JOURNAL_LEAD_BYTES <= reader->bytes && tries < MAX_TRIES;
         at++) {
        struct lead lead;
        memcpy(&lead, reader->data + at, sizeof lead);
        if (!lead.checksum || lead.bytes > reader->bytes - at - sizeof lead)
            continue;
        if (whole_record(reader, at))
            return true;
        tries += lead.bytes > 4 * KIB;
    }
    return false;
}
