/* Transposes by zipping 16-byte vectors, which every instruction set can do. */
#ifndef DSPSIM_TRANSPOSE_H
#define DSPSIM_TRANSPOSE_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define TRANSPOSE_INLINE static inline __attribute__((always_inline))
#ifdef __clang__
#define EVERY_LINE _Pragma("clang loop unroll(full)")
#define PICK(type, a, b, ...) (Line) __builtin_shufflevector((type)(a), (type)(b), __VA_ARGS__)
#else
#define EVERY_LINE _Pragma("GCC unroll 16")
#define PICK(type, a, b, ...) (Line) __builtin_shuffle((type)(a), (type)(b), (type){__VA_ARGS__})
#endif

typedef uint8_t Line __attribute__((vector_size(16)));
typedef uint16_t Line16 __attribute__((vector_size(16)));
typedef uint32_t Line32 __attribute__((vector_size(16)));

TRANSPOSE_INLINE void zip_lines(int size, Line a, Line b, Line out[2]) {
    if (size == 1) {
        out[0] = PICK(Line, a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
        out[1] = PICK(Line, a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
    } else if (size == 2) {
        out[0] = PICK(Line16, a, b, 0, 8, 1, 9, 2, 10, 3, 11);
        out[1] = PICK(Line16, a, b, 4, 12, 5, 13, 6, 14, 7, 15);
    } else {
        out[0] = PICK(Line32, a, b, 0, 4, 1, 5);
        out[1] = PICK(Line32, a, b, 2, 6, 3, 7);
    }
}

/* `height` rows of one vector, where `height` is a power of two. */
TRANSPOSE_INLINE void transpose_block(int size, int height, const uint8_t *in, ptrdiff_t in_stride, uint8_t *out,
                                      ptrdiff_t out_stride) {
    Line lines[16], zipped[16];
    EVERY_LINE for (int i = 0; i < height; i++) memcpy(&lines[i], in + i * in_stride, 16);
    EVERY_LINE for (int round = 1; round < height; round *= 2) {
        EVERY_LINE for (int i = 0; i < height / 2; i++)
            zip_lines(size, lines[i], lines[i + height / 2], &zipped[2 * i]);
        EVERY_LINE for (int i = 0; i < height; i++) lines[i] = zipped[i];
    }
    EVERY_LINE for (int i = 0; i < 16 / size; i++)
        memcpy(out + i * out_stride, (const uint8_t *)lines + i * height * size, (size_t)(height * size));
}

/* The last block of each direction overlaps the one before. */
TRANSPOSE_INLINE void transpose_blocks(int size, int height, const uint8_t *in, ptrdiff_t in_stride, uint8_t *out,
                                       ptrdiff_t out_stride, ptrdiff_t rows, ptrdiff_t columns) {
    const int width = 16 / size;
    for (ptrdiff_t next_column = 0; next_column < columns; next_column += width) {
        ptrdiff_t column = next_column < columns - width ? next_column : columns - width;
        for (ptrdiff_t next_row = 0; next_row < rows; next_row += height) {
            ptrdiff_t row = next_row < rows - height ? next_row : rows - height;
            transpose_block(size, height, in + row * in_stride + column * size, in_stride,
                            out + column * out_stride + row * size, out_stride);
        }
    }
}

TRANSPOSE_INLINE void transpose_as(int size, const uint8_t *in, ptrdiff_t in_stride, uint8_t *out, ptrdiff_t out_stride,
                                   ptrdiff_t rows, ptrdiff_t columns) {
    if (columns * size < 16 || rows < 2) {
        for (ptrdiff_t column = 0; column < columns; column++)
            for (ptrdiff_t row = 0; row < rows; row++)
                memcpy(out + column * out_stride + row * size, in + row * in_stride + column * size, (size_t)size);
    } else if (size < 4 && rows >= 8) {
        transpose_blocks(size, 8, in, in_stride, out, out_stride, rows, columns);
    } else if (rows >= 4) {
        transpose_blocks(size, 4, in, in_stride, out, out_stride, rows, columns);
    } else {
        transpose_blocks(size, 2, in, in_stride, out, out_stride, rows, columns);
    }
}

/* out[column][row] = in[row][column], for disjoint blocks of elements of 1, 2 or 4 bytes. Strides are in bytes. */
static inline void transpose(int size, const uint8_t *in, ptrdiff_t in_stride, uint8_t *out, ptrdiff_t out_stride,
                             ptrdiff_t rows, ptrdiff_t columns) {
    if (size == 1) transpose_as(1, in, in_stride, out, out_stride, rows, columns);
    else if (size == 2) transpose_as(2, in, in_stride, out, out_stride, rows, columns);
    else transpose_as(4, in, in_stride, out, out_stride, rows, columns);
}

#endif
