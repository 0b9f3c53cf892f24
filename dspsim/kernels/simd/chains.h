/* The inner loops of the CHAINED format: see Product in isa.h. */

enum { ENTRY_BYTES = PANEL_VECTORS * BYTES };

typedef Ints Tile[TILE_ROWS][PANEL_VECTORS];

/* The sums of the panel at `column` with the rows `a`. The 16-bit sums fill the registers, so between chains the totals
   are in memory. The first chain reads zeros instead, and the last writes none, which matters for short rows. */
INLINE void sum_chains(int rows, int vectors, const Product *p, ptrdiff_t column, const uint8_t *const a[TILE_ROWS],
                       Tile sums) {
    static const Tile zeros;
    Tile totals;
    const Tile *before = &zeros;
    const uint32_t *first = p->firsts + (size_t)column / (PANEL_VECTORS * LANES);
    const uint32_t *next = p->unit_offsets + first[0], *end = p->unit_offsets + first[1];
    const uint8_t *entry = p->panels + (size_t)first[0] * ENTRY_BYTES;
    for (;;) {
        Ints b[PANEL_VECTORS];
        const uint32_t *chain_end = next + 1 - (int32_t)*next;
        __asm__("" : "+r"(before)); /* or compilers unroll the first turn */
        UNROLLED for (int v = 0; v < vectors; v++) b[v] = load(entry + v * BYTES);
        UNROLLED for (int r = 0; r < rows; r++) {
            UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] = b[v];
        }
        next++, entry += ENTRY_BYTES;
        _Pragma("GCC unroll 1") do {
            size_t at = *next++;
            UNROLLED for (int v = 0; v < vectors; v++) b[v] = load(entry + v * BYTES);
            entry += ENTRY_BYTES;
            __asm__("" : "+r"(entry)); /* or compilers work it out again after each chain */
            UNROLLED for (int r = 0; r < rows; r++) dot_byte_row(vectors, sums[r], a[r] + at, b);
        } while (next != chain_end);
        next = chain_end;
        if (next == end) break;
        UNROLLED for (int r = 0; r < rows; r++) {
            UNROLLED for (int v = 0; v < vectors; v++) totals[r][v] = add_widened(sums[r][v], &(*before)[r][v]);
        }
        before = &totals;
    }
    UNROLLED for (int r = 0; r < rows; r++) {
        UNROLLED for (int v = 0; v < vectors; v++)
            sums[r][v] = add_widened(sums[r][v], &(*before)[r][v]) + load(p->column_terms + column + v * LANES);
    }
}
