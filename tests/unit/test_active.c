/* The packed counts of active neurons, at widths that no simulation of a test's length reaches. */
#include "kernels/readout/active.h"
#include "tests/unit/support/rig.h"

enum { PARTS = 5, NEURONS = PARTS * SK_PART_NEURONS - 70 };

/* As a device would. */
static void fill_part(sk_active_part *part, const uint64_t *counts) {
    uint64_t bits = 0;
    for (uint32_t k = 0; k < SK_PART_NEURONS; k++)
        bits |= counts[k];
    *part = (sk_active_part){.width = sk_count_width(bits)};
    for (uint32_t k = 0; k < SK_PART_NEURONS; k++) {
        part->fired[k / 8] |= (uint8_t)((counts[k] != 0) << k % 8);
        if (counts[k])
            sk_put_count(part->counts, part->width, part->count++, counts[k]);
    }
}

static void joined_case(unsigned number) {
    (void)number;
    static sk_active_part parts[PARTS];
    uint64_t *counts = NEW(uint64_t, PARTS * SK_PART_NEURONS);
    for (uint32_t part = 0, first = 0; part < PARTS; part++, first += SK_PART_NEURONS) {
        uint32_t bits = (uint32_t)PICK(0, 1, 8, 9, 16, 17, 32, 33, 64),
                 sparseness = (uint32_t)PICK(1, 3, 900);
        for (uint32_t neuron = first; bits && neuron < sk_min(first + SK_PART_NEURONS, NEURONS); neuron++)
            counts[neuron] = one_in(sparseness) ? draw() >> (64 - bits) : 0;
        fill_part(&parts[part], counts + first);
    }
    sk_active active = sk_active_join(rig_allocate(sk_active_bytes(NEURONS, NEURONS, 8)), NEURONS, parts);
    expect_active(&active, counts, NEURONS);

    uint32_t *asked = draw_indices(300, NEURONS);
    uint64_t *got = NEW(uint64_t, 300);
    MUST(sk_active_look_up(&active, asked, 300, got, &rig_error));
    for (size_t k = 0; k < 300; k++)
        expect_number("a count looked up", got[k], counts[asked[k]]);
}

static void parts_of_any_widths_join_and_read_back(void **state) {
    (void)state;
    rig_cases(100, 10, joined_case);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(parts_of_any_widths_join_and_read_back)};
    return rig_main_on_host(tests, SK_COUNT_OF(tests));
}
