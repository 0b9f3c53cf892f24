/* The one matrix product: see Product in isa.h. */

enum { PANEL_COLUMNS = PANEL_VECTORS * LANES };

#ifdef __x86_64__
#define UNIT_LOOP _Pragma("GCC unroll 2") /* a single turn's own instructions would fill the decoder */
#else
#define UNIT_LOOP _Pragma("GCC unroll 1") /* the compiler would move loads up until the sums spill */
#endif

INLINE void accumulate(int format, int vectors, Ints sums[], const uint8_t *unit, const Ints b[]) {
    if (format == WIDE || format == MIXED) {
        dot_short_row(vectors, sums, unit, b);
        return;
    }
    Ints a = broadcast_unit(unit);
    UNROLLED for (int v = 0; v < vectors; v++)
        sums[v] = format == ORDERED ? (Ints)((Floats)sums[v] + (Floats)a * (Floats)b[v])
                  : format == FUSED ? (Ints)fuse((Floats)a, (Floats)b[v], (Floats)sums[v])
                                    : dot_bytes(sums[v], a, b[v]);
}

INLINE void sum_units(int format, int rows, int vectors, const Product *p, ptrdiff_t column,
                      const uint8_t *const a[TILE_ROWS], Ints sums[TILE_ROWS][PANEL_VECTORS]) {
    Ints b[PANEL_VECTORS];
    const int unit_bytes = format == MIXED ? 2 : 4, vector_bytes = LANES * unit_bytes;
    const uint8_t *panel = p->panels + column * p->units * unit_bytes;
    UNROLLED for (int r = 0; r < rows; r++) {
        UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] = load(p->column_terms + column + v * LANES);
    }
    const uint32_t *offset = p->unit_offsets, *end = offset + p->units;
    UNIT_LOOP for (; offset != end; offset++, panel += vectors * vector_bytes) {
        size_t at = *offset;
        UNROLLED for (int v = 0; v < vectors; v++)
            b[v] = format == MIXED ? (Ints)widen_to_shorts(INT8, panel + v * vector_bytes) : load(panel + v * BYTES);
        UNROLLED for (int r = 0; r < rows; r++) accumulate(format, vectors, sums[r], a[r] + at, b);
    }
}

/* `format`, `rows` and `vectors` are constants where this is inlined, so that the sums stay in registers. */
INLINE void multiply_tile(int format, int rows, int vectors, const Product *p, ptrdiff_t row, ptrdiff_t column) {
    Ints sums[TILE_ROWS][PANEL_VECTORS];
    const uint8_t *a[TILE_ROWS];
    UNROLLED for (int r = 0; r < rows; r++) {
        a[r] = p->staged + p->row_offsets[row + r];
        __asm__("" : "+r"(a[r])); /* or compilers add `staged` again for each unit */
    }
    if (format == CHAINED) sum_chains(rows, vectors, p, column, a, sums);
    else sum_units(format, rows, vectors, p, column, a, sums);
    if (format != ORDERED && format != FUSED && format != CHAINED && p->row_terms) {
        UNROLLED for (int r = 0; r < rows; r++) {
            UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] += p->row_terms[row + r];
        }
    }
    ptrdiff_t columns = p->columns;
    int32_t *out = p->sums + row * columns + column;
    UNROLLED for (int r = 0; r < rows; r++, out += columns) {
        UNROLLED for (int v = 0; v < vectors; v++) store(out + v * LANES, sums[r][v]);
    }
}

INLINE void multiply_panel(int format, int vectors, const Product *p, ptrdiff_t column) {
    ptrdiff_t row = 0, rows = p->rows;
    for (; row + TILE_ROWS <= rows; row += TILE_ROWS) multiply_tile(format, TILE_ROWS, vectors, p, row, column);
    if (row + 4 <= rows) multiply_tile(format, 4, vectors, p, row, column), row += 4;
    if (row + 2 <= rows) multiply_tile(format, 2, vectors, p, row, column), row += 2;
    if (row < rows) multiply_tile(format, 1, vectors, p, row, column);
}

/* The last panel goes first: its whole vectors may run on into the next row, which the other panels then write. */
INLINE void multiply_as(int format, const Product *p) {
    for (ptrdiff_t column = (p->columns - 1) / PANEL_COLUMNS * PANEL_COLUMNS; column >= 0; column -= PANEL_COLUMNS) {
        ptrdiff_t vectors = (p->columns - column + LANES - 1) / LANES;
        if (vectors >= PANEL_VECTORS) multiply_panel(format, PANEL_VECTORS, p, column);
        else if (vectors == 1) multiply_panel(format, 1, p, column);
#if PANEL_VECTORS == 4
        else if (vectors == 2) multiply_panel(format, 2, p, column);
        else multiply_panel(format, 3, p, column);
#endif
    }
}

KERNEL void multiply_narrow(const Product *p) { multiply_as(NARROW, p); }
KERNEL void multiply_chained(const Product *p) { multiply_as(CHAINED, p); }
KERNEL void multiply_wide(const Product *p) { multiply_as(WIDE, p); }
KERNEL void multiply_mixed(const Product *p) { multiply_as(MIXED, p); }
KERNEL void multiply_ordered(const Product *p) { multiply_as(ORDERED, p); }
KERNEL void multiply_fused(const Product *p) { multiply_as(FUSED, p); }

static void multiply(int format, const Product *p) {
    if (NARROW_TYPE >= 0 && format == NARROW) multiply_narrow(p);
    else if (NARROW_TYPE < 0 && format == MIXED) multiply_mixed(p);
    else if (HAS_CHAINS && format == CHAINED) multiply_chained(p);
    else if (format == WIDE) multiply_wide(p);
    else if (format == FUSED) multiply_fused(p);
    else multiply_ordered(p);
}
