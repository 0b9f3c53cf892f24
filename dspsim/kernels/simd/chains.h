/* The inner loops of the CHAINED format: see Product in isa.h. */

enum { ENTRY_BYTES = PANEL_VECTORS * BYTES };

/* Adds a panel's products with the rows `a` to `totals`, which stay in memory: the 16-bit sums fill the registers. */
INLINE void add_chains(int rows, int vectors, const Product *p, ptrdiff_t panel, const uint8_t *const a[TILE_ROWS],
                       Ints totals[TILE_ROWS][PANEL_VECTORS]) {
    const uint32_t *next = p->unit_offsets + p->firsts[panel], *end = p->unit_offsets + p->firsts[panel + 1];
    const uint8_t *entry = p->panels + (size_t)p->firsts[panel] * ENTRY_BYTES;
    while (next != end) {
        Ints sums[TILE_ROWS][PANEL_VECTORS], b[PANEL_VECTORS];
        const uint32_t *chain_end = next + 1 - (int32_t)*next;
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
            UNROLLED for (int r = 0; r < rows; r++) dot_byte_pairs(vectors, sums[r], broadcast_unit(a[r] + at), b);
        } while (next != chain_end);
        UNROLLED for (int r = 0; r < rows; r++) {
            UNROLLED for (int v = 0; v < vectors; v++) add_widened(&totals[r][v], sums[r][v]);
        }
    }
}
