/* A 3 x 3 convolution as 36 products for each tile of 4 x 4 outputs. gemm/winograd.py has the method and its bounds. */

#define ROLLED _Pragma("GCC unroll 1") /* or each address gets a register, and they spill */

enum { POINT_COLUMNS = POINT_VECTORS * LANES, TILE_PRODUCTS = POINTS * POINT_COLUMNS };

/* Six inputs along one axis become the factors at its six points. */
INLINE void spread(Shorts d[6]) {
    Shorts even_1 = d[4] - d[2] * 4, odd_1 = d[3] - d[1] * 4, even_2 = d[4] - d[2], odd_2 = d[3] - d[1];
    d[0] = (d[0] - d[2]) * 4 + even_2, d[5] = d[5] - d[3] - odd_2 * 4;
    d[1] = even_1 + odd_1, d[2] = even_1 - odd_1;
    d[3] = even_2 + odd_2 * 2, d[4] = even_2 - odd_2 * 2;
}

/* The products at six points become 24 times the four sums along that axis. */
INLINE void collect(Ints m[6]) {
    Ints even_1 = m[1] + m[2], odd_1 = m[1] - m[2], even_2 = m[3] + m[4], odd_2 = (m[3] - m[4]) * 2;
    m[0] += even_1 + even_2, m[1] = odd_1 + odd_2, m[2] = even_1 + even_2 * 4, m[3] = odd_1 + (odd_2 + m[5]) * 4;
}

KERNEL void spread_tile(const uint8_t *staged, ptrdiff_t pixel_bytes, ptrdiff_t line_bytes, uint8_t *factors,
                        ptrdiff_t point_bytes) {
    for (ptrdiff_t at = 0; at < pixel_bytes; at += BYTES) {
        Shorts halfway[6][6], d[6];
        const uint8_t *from = staged + at;
        uint8_t *to = factors + at;
        ROLLED for (int x = 0; x < 6; x++, from += pixel_bytes) {
            UNROLLED for (int y = 0; y < 6; y++) d[y] = (Shorts)load(from + y * line_bytes);
            spread(d);
            UNROLLED for (int y = 0; y < 6; y++) halfway[y][x] = d[y];
        }
        ROLLED for (int y = 0; y < 6; y++, to += 6 * point_bytes) {
            UNROLLED for (int x = 0; x < 6; x++) d[x] = halfway[y][x];
            spread(d);
            UNROLLED for (int x = 0; x < 6; x++) store(to + x * point_bytes, (Ints)d[x]);
        }
    }
}

/* One vector of a tile's columns. Dividing by 576 is multiplying by the inverse of 9 modulo 2^32, and a shift. */
INLINE void collect_tile(const int32_t *products, Ints bias, int32_t *sums, ptrdiff_t columns, ptrdiff_t line_sums) {
    const int32_t ninth = 0x38E38E39;
    Ints halfway[4][6], m[6];
    UNROLLED for (int x = 0; x < 6; x++) {
        UNROLLED for (int y = 0; y < 6; y++) m[y] = load(products + (6 * y + x) * POINT_COLUMNS);
        collect(m);
        UNROLLED for (int y = 0; y < 4; y++) halfway[y][x] = m[y];
    }
    ROLLED for (int y = 0; y < 4; y++, sums += line_sums) {
        UNROLLED for (int x = 0; x < 6; x++) m[x] = halfway[y][x];
        collect(m);
        UNROLLED for (int x = 0; x < 4; x++) store(sums + x * columns, (m[x] * ninth >> 6) + bias);
    }
}

/* `tiles` and `vectors` are constants. Each weight has few uses, so those `ahead` are fetched in the meantime. */
INLINE void multiply_point(int tiles, int vectors, const uint8_t *factors, ptrdiff_t units, const uint8_t *panel,
                           const uint8_t *ahead, int32_t *products) {
    Ints sums[TILE_ROWS][POINT_VECTORS] = {0}, b[POINT_VECTORS];
    ROLLED for (const uint8_t *end = factors + 4 * units; factors != end; factors += 8, ahead += 2 * BYTES) {
        __builtin_prefetch(ahead);
        UNROLLED for (int unit = 0; unit < 2; unit++, panel += vectors * BYTES) {
            UNROLLED for (int v = 0; v < vectors; v++) b[v] = load(panel + v * BYTES);
            UNROLLED for (int t = 0; t < tiles; t++) dot_short_row(vectors, sums[t], factors + 4 * (t * units + unit), b);
        }
    }
    UNROLLED for (int t = 0; t < tiles; t++) {
        UNROLLED for (int v = 0; v < vectors; v++) store(products + t * TILE_PRODUCTS + v * LANES, sums[t][v]);
    }
}

/* How many of the tiles that are left to multiply next. Groups of one or two are slow, so 7 is 4 + 3 and 8 is 4 + 4. */
INLINE ptrdiff_t next_group(ptrdiff_t left) {
    if (left == 7 || left == 8) return 4;
    if (left == 5) return 3;
    return left < 6 ? left : 6;
}

INLINE void multiply_points(int vectors, const Tiles *task, ptrdiff_t first, ptrdiff_t tiles, ptrdiff_t column) {
    const ptrdiff_t units = task->units, panel_bytes = units * vectors * BYTES;
    const uint8_t *panel = task->panels + POINTS * 4 * units * column;
    for (int point = 0; point < POINTS; point++, panel += panel_bytes) {
        const uint8_t *factors = task->factors + point * task->point_bytes + 4 * units * first;
        const uint8_t *ahead = panel + panel_bytes;
        int32_t *products = task->products + point * POINT_COLUMNS;
        for (ptrdiff_t left = tiles, count; left; left -= count) {
            count = next_group(left);
            if (count == 6) multiply_point(6, vectors, factors, units, panel, ahead, products);
            else if (count == 4) multiply_point(4, vectors, factors, units, panel, ahead, products);
            else if (count == 3) multiply_point(3, vectors, factors, units, panel, ahead, products);
            else if (count == 2) multiply_point(2, vectors, factors, units, panel, ahead, products);
            else multiply_point(1, vectors, factors, units, panel, ahead, products);
            factors += count * 4 * units, products += count * TILE_PRODUCTS, ahead += units * BYTES;
        }
    }
}

/* The last vector of columns goes first: it may run on into the next pixel, which the others then write. */
KERNEL void multiply_tiles(const Tiles *task) {
    const ptrdiff_t columns = task->columns, last_panel = (columns - 1) / POINT_COLUMNS * POINT_COLUMNS;
    for (ptrdiff_t first = 0; first < task->tiles; first += task->block_tiles) {
        ptrdiff_t tiles = task->tiles - first < task->block_tiles ? task->tiles - first : task->block_tiles;
        for (ptrdiff_t column = last_panel; column >= 0; column -= POINT_COLUMNS) {
            int vectors = columns - column > LANES ? 2 : 1;
            if (vectors == 2) multiply_points(2, task, first, tiles, column);
            else multiply_points(1, task, first, tiles, column);
            for (ptrdiff_t t = 0; t < tiles; t++) {
                ptrdiff_t y = (first + t) / task->across, x = (first + t) % task->across;
                int32_t *sums = task->sums + 4 * (y * task->line_sums + x * columns) + column;
                for (int at = (vectors - 1) * LANES; at >= 0; at -= LANES)
                    collect_tile(task->products + t * TILE_PRODUCTS + at, load(task->bias + column + at), sums + at,
                                 columns, task->line_sums);
            }
        }
    }
}
