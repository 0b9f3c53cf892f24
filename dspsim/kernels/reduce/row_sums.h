/* Float32 sums along rows. Each runs in order, so several rows are added side by side, one in each lane. */
#ifndef DSPSIM_ROW_SUMS_H
#define DSPSIM_ROW_SUMS_H

#include "../transpose.h"

enum { SUMMED_ROWS = 8 }; /* two vectors, which hides the latency of an addition */

typedef float Quad __attribute__((vector_size(16)));

/* Four elements of four rows, as one vector for each of the four columns. */
TRANSPOSE_INLINE void load_columns(const float *const rows[4], ptrdiff_t first, Line columns[4]) {
    Line lines[4], zipped[4];
    EVERY_LINE for (int i = 0; i < 4; i++) memcpy(&lines[i], rows[i] + first, 16);
    EVERY_LINE for (int i = 0; i < 2; i++) zip_lines(4, lines[i], lines[i + 2], &zipped[2 * i]);
    EVERY_LINE for (int i = 0; i < 2; i++) zip_lines(4, zipped[i], zipped[i + 2], &columns[2 * i]);
}

/* `quads` and `with_squares` are constants where this is inlined. */
TRANSPOSE_INLINE void add_quads(int quads, int with_squares, const float *const rows[], ptrdiff_t length, float *sums,
                                float *squares) {
    Quad sum[2], square[2] = {{0}, {0}};
    EVERY_LINE for (int q = 0; q < quads; q++) memcpy(&sum[q], sums + 4 * q, 16);
    ptrdiff_t k = 0;
    for (; k + 4 <= length; k += 4) {
        EVERY_LINE for (int q = 0; q < quads; q++) {
            Line columns[4];
            load_columns(rows + 4 * q, k, columns);
            EVERY_LINE for (int i = 0; i < 4; i++) {
                sum[q] += (Quad)columns[i];
                square[q] += (Quad)columns[i] * (Quad)columns[i];
            }
        }
    }
    for (; k < length; k++) {
        EVERY_LINE for (int q = 0; q < quads; q++) {
            Quad column = {rows[4 * q][k], rows[4 * q + 1][k], rows[4 * q + 2][k], rows[4 * q + 3][k]};
            sum[q] += column;
            square[q] += column * column;
        }
    }
    EVERY_LINE for (int q = 0; q < quads; q++) {
        memcpy(sums + 4 * q, &sum[q], 16);
        if (with_squares) memcpy(squares + 4 * q, &square[q], 16);
    }
}

/* Adds each of `count` rows, `stride` elements apart, to its element of `sums`. `squares`, unless NULL, gets the sums
   of their squares. Both have SUMMED_ROWS elements, of which those past `count` are left with any value. */
static inline void add_rows(const float *x, ptrdiff_t stride, ptrdiff_t count, ptrdiff_t length, float *sums, float *squares) {
    const float *rows[SUMMED_ROWS];
    for (int i = 0; i < SUMMED_ROWS; i++) rows[i] = x + (i < count ? i : count - 1) * stride;
    if (count > 4) squares ? add_quads(2, 1, rows, length, sums, squares) : add_quads(2, 0, rows, length, sums, NULL);
    else squares ? add_quads(1, 1, rows, length, sums, squares) : add_quads(1, 0, rows, length, sums, NULL);
}

#endif
