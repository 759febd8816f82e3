/* Rows are appended to scratch memory, and merged whenever it fills. */
#include "tally.h"
#include "session.h"

#include <stdlib.h>
#include <string.h>

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int by_identity(const void *left, const void *right) {
    const tally_row *a = left, *b = right;
    return a->condition != b->condition ? ORDER(a->condition, b->condition)
           : a->kind != b->kind         ? ORDER(a->kind, b->kind)
                                        : ORDER(a->index, b->index);
}

static int by_rank(const void *left, const void *right) {
    const tally_row *a = left, *b = right;
    bool comparable = a->condition == b->condition && a->kind == b->kind && a->kind != COUNTED_GROUP;
    return comparable && a->spikes != b->spikes ? ORDER(b->spikes, a->spikes) : by_identity(a, b);
}

static void merge(tally *self) {
    if (!self->count)
        return;
    qsort(self->rows, self->count, sizeof *self->rows, by_identity);
    tally_row *last = self->rows;
    for (const tally_row *row = self->rows + 1; row < self->rows + self->count; row++) {
        if (by_identity(last, row)) {
            *++last = *row;
        } else {
            last->spikes += row->spikes;
            last->squares += row->squares;
        }
    }
    self->count = last + 1 - self->rows;
}

void tally_add(tally *self, uint64_t condition, counted_kind kind, uint32_t index, uint64_t spikes) {
    if (self->count == self->capacity) {
        merge(self);
        if (2 * self->count >= self->capacity) {
            self->capacity = 2 * self->capacity + 4096;
            tally_row *grown = scratch(self->capacity, sizeof *grown);
            self->rows = self->count ? memcpy(grown, self->rows, self->count * sizeof *grown) : grown;
        }
    }
    self->rows[self->count++] = (tally_row){condition, kind, index, spikes, (double)spikes * spikes};
}

void tally_rank(tally *self) {
    merge(self);
    if (self->count)
        qsort(self->rows, self->count, sizeof *self->rows, by_rank);
}
