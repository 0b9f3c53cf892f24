/* A function of a byte, in the forms that the micro-kernels look it up in. */
#ifndef DSPSIM_BYTE_TABLE_H
#define DSPSIM_BYTE_TABLE_H

#include <stdint.h>

/* All is filled in by prepare_table. A byte's index is how far `byte ^ flip` is above `start`, or 0. */
typedef struct {
    uint8_t entries[256];
    uint8_t flip, start;
    uint8_t steps[16][16]; /* the entries by index, as the x86 shuffles take them: see shuffle_look_up.h */
    int pieces;
    /* A rescaled ReLU is a ramp: base + min(height, index * coarse * fine / 2^15), rounded. Else `coarse` is 0. */
    uint8_t base, height, coarse;
    int16_t fine;
} Table;

static inline int rise_at(const Table *table, int index) {
    return (uint8_t)(table->entries[(table->start + index) ^ table->flip] - table->base);
}

static inline int is_ramp(const Table *table, int coarse, int fine) {
    for (int index = 0; table->start + index < 256; index++) {
        int line = (index * coarse * fine + (1 << 14)) >> 15;
        if (rise_at(table, index) != (line < table->height ? line : table->height)) return 0;
    }
    return 1;
}

/* Finds the least slope at which the line reaches every entry. A slope must be a product coarse * fine, so for each
   `coarse` it tries the least `fine` that is steep enough. */
static inline void find_ramp(Table *table) {
    int least = 0, last = 255 - table->start; /* the slope times 2^15 */
    table->base = table->entries[table->flip];
    table->height = (uint8_t)rise_at(table, last);
    for (int index = 1; index <= last; index++) {
        int needed = (rise_at(table, index) * (1 << 15) - (1 << 14) + index - 1) / index;
        least = needed > least ? needed : least;
    }
    table->coarse = 0;
    for (int coarse = least / INT16_MAX + 1; coarse <= INT8_MAX && !table->coarse; coarse++) {
        table->fine = (int16_t)((least + coarse - 1) / coarse);
        if (is_ramp(table, coarse, table->fine)) table->coarse = (uint8_t)coarse;
    }
}

/* `flip` is 0x80 if the bytes that index the table are signed, and otherwise 0. */
static inline void prepare_table(Table *table, const uint8_t entries[256], uint8_t flip) {
    int start = 0;
    for (int i = 0; i < 256; i++) table->entries[i] = entries[i];
    while (start < 255 && entries[(start + 1) ^ flip] == entries[flip]) start++; /* a ReLU's first half is flat */
    table->flip = flip;
    table->start = (uint8_t)start;
    table->pieces = (255 - start) / 16 + 1;
    for (int i = 0; i < 256; i++) {
        uint8_t before = i % 128 < 16 ? 0 : entries[((start + i - 16) & 255) ^ flip];
        table->steps[i / 16][i % 16] = entries[((start + i) & 255) ^ flip] ^ before;
    }
    find_ramp(table);
}

#endif
