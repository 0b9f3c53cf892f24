/* A 256-entry table from x86's 16-entry byte shuffle, which gives 0 for an index whose top bit is set.

   An index below 128, less 16 for each piece, is negative in all pieces after its own. Each piece holds the
   exclusive-or of its entries with those of the piece before, so the pieces up to its own add up to its entry. */

INLINE void look_up_half(const uint8_t (*steps)[16], int pieces, int count, const Bytes indices[], Bytes results[]) {
    Bytes rest[4];
    UNROLLED for (int i = 0; i < count; i++) results[i] = shuffle(steps[0], rest[i] = indices[i]);
    for (int piece = 1; piece < pieces; piece++) {
        UNROLLED for (int i = 0; i < count; i++) results[i] ^= shuffle(steps[piece], rest[i] -= 16);
    }
}

INLINE void look_up_vectors(const Table *table, int count, const uint8_t *in, uint8_t *out) {
    Bytes indices[4], results[4], upper[4];
    UNROLLED for (int i = 0; i < count; i++)
        indices[i] = subtract_to_zero((Bytes)load(in + i * BYTES) ^ table->flip, table->start);
    look_up_half(table->steps, table->pieces < 8 ? table->pieces : 8, count, indices, results);
    if (table->pieces > 8) {
        UNROLLED for (int i = 0; i < count; i++) indices[i] ^= 0x80;
        look_up_half(table->steps + 8, table->pieces - 8, count, indices, upper);
        UNROLLED for (int i = 0; i < count; i++) results[i] = choose_by_top_bit(indices[i], results[i], upper[i]);
    }
    UNROLLED for (int i = 0; i < count; i++) store(out + i * BYTES, (Ints)results[i]);
}

KERNEL void look_up(const Table *table, const uint8_t *in, uint8_t *out, ptrdiff_t count) {
    ptrdiff_t i = 0;
#ifdef HAS_RAMPS
    const uint8_t flip = table->flip, start = table->start, base = table->base, height = table->height;
    const int16_t coarse = table->coarse, fine = table->fine;
    for (; coarse && i + BYTES <= count; i += BYTES) {
        Bytes indices = subtract_to_zero((Bytes)load(in + i) ^ flip, start);
        store(out + i, (Ints)(ramp(indices, coarse, fine, height) + base));
    }
#endif
    for (; i + 4 * BYTES <= count; i += 4 * BYTES) look_up_vectors(table, 4, in + i, out + i);
    for (; i + BYTES <= count; i += BYTES) look_up_vectors(table, 1, in + i, out + i);
    for (; i < count; i++) out[i] = table->entries[in[i]];
}
