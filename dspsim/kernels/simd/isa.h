/* The micro-kernels, as one table for each instruction set. Every table gives the same bits. */
#ifndef DSPSIM_ISA_H
#define DSPSIM_ISA_H

#include <stddef.h>
#include <stdint.h>

#include "byte_table.h"

enum { INT8, UINT8, INT16, UINT16, INT32, FLOAT32 };

/* How a product's operands are staged. Each packs a 4-byte "unit" that one instruction multiplies and adds. */
enum {
    NARROW,  /* four bytes; wrapping int32 sums */
    WIDE,    /* two int16; wrapping int32 sums */
    ORDERED, /* one float32; each product is rounded and added in turn */
    MIXED,   /* WIDE rows, and columns of two int8: for so few rows that reading the columns takes all the time */
    FUSED,   /* ORDERED operands; each product is added in turn without being rounded first */
    CHAINED  /* NARROW rows of uint8, and columns sorted into chains: sets of units whose sums fit int16 */
};

/* The maths functions, and whose bits they give: as in maths/functions.py. */
enum { EXP, EXPM1, TANH, LOG, ERF, LOG1P, SIN, COS, SIGMOID, GELU };
enum { GLIBC, NEWLIB, NEWLIB_FMA, HOST };

enum { TILE_ROWS = 6, SLACK = 256 /* bytes that a micro-kernel may read or write past the end of a scratch buffer */ };

typedef struct {
    int rounding, type;
    int32_t zero;
    float postscale;            /* float roundings take (value * scale) * postscale */
    const float *scales;
    const int32_t *multipliers; /* integer roundings take these two instead */
    const int32_t *shifts;
    int per_channel;            /* whether those arrays have more than element 0 */
    int bounded;                /* a promise that every scaled value is finite and within int32, or every shift negative */
    int scalar;                 /* the parameters are outside what the vector code covers */
    int fused_factor;           /* 1 or 2 if that one multiplies and adds the zero point in one step, or else 0 */
    const Table *table;         /* applied to 8-bit results, or NULL */
} Requantizer;

/* sums[row][column] = column_terms[column] + row_terms[row] + the dot product of a row and a column.
   Unit u of a row lies at staged + row_offsets[row] + unit_offsets[u], which makes a convolution a product too.

   CHAINED panels are instead lists of entries, each as large as a whole panel's unit and with its own unit offset.
   A chain's first entry holds the int16 from which its sums start, and its offset is minus the number of entries that
   follow. Those hold int8 weights. Panel i has the entries from firsts[i] up to firsts[i + 1], and at least one chain.
   There are no row terms. */
typedef struct {
    const uint8_t *staged;
    const uint32_t *row_offsets, *unit_offsets;
    const uint8_t *panels; /* [panel][unit][column]; the last panel is narrower if fewer vectors hold its columns */
    const int32_t *column_terms, *row_terms; /* row_terms may be NULL */
    int32_t *sums;
    ptrdiff_t rows, columns, units;
    const uint32_t *firsts;
} Product;

/* sums[line][i] = bias[i % period] + the sum over t of staged[line * line_stride + taps[t] + i] * weights[t][i % period].
   `period` is a multiple of 2 * lanes, and the number of taps is even. */
typedef struct {
    const int16_t *staged, *weights;
    const uint32_t *taps;
    const int32_t *bias;
    int32_t *sums;
    ptrdiff_t lines, line_stride, length, period, tap_count;
} Depthwise;

enum { POINTS = 36, POINT_VECTORS = 2 };

/* The sums of tiles of 4 x 4 outputs, from the factors that spread_tile made: see gemm/winograd.py.
   The tiles come in rows of `across`, and their sums go to sums[y * line_sums + x * columns + column]. */
typedef struct {
    const uint8_t *factors; /* [point][tile][unit]; the units are WIDE, and their number is even */
    const uint8_t *panels;  /* [panel][point][unit][column], of POINT_VECTORS vectors but for a last panel of one */
    const int32_t *bias;
    int32_t *products; /* scratch: a panel's columns at each point, for `block_tiles` tiles */
    int32_t *sums;
    ptrdiff_t tiles, across, block_tiles, units, columns, point_bytes, line_sums;
} Tiles;

/* A run of quantized values: scale * (value - zero). */
typedef struct {
    const void *data;
    int type;
    int32_t zero;
    float scale;
} Quantized;

typedef struct {
    const char *name;
    int lanes, panel_columns;
    int narrow_type; /* of the rows in the NARROW format, whose columns are int8; -1 without that format */
    int has_chains;  /* whether there is the CHAINED format */
    void (*multiply)(int format, const Product *);
    void (*depthwise)(const Depthwise *);
    /* Writes source - offset in the format's element type: `runs` runs of `count` elements. Strides are in bytes. */
    void (*stage)(int format, int type, int32_t offset, const uint8_t *source, ptrdiff_t source_stride,
                  uint8_t *staged, ptrdiff_t staged_stride, ptrdiff_t runs, ptrdiff_t count);
    /* The sum of `count` staged integers, which belong to a row or, if `column`, to a column. */
    int32_t (*sum_staged)(int format, int column, const uint8_t *staged, ptrdiff_t count);
    /* `values` are int32, or float32 if `floats`. The first has the parameters of `channel`. */
    void (*requantize)(const Requantizer *, const void *values, int floats, void *out, ptrdiff_t count, ptrdiff_t channel);
    void (*dequantize)(const Quantized *, float *out, ptrdiff_t count);
    /* The sum or product of two runs of one 8-bit type. */
    void (*combine)(const Quantized *, const Quantized *, int multiply, float *out, ptrdiff_t count);
    /* The sum of an 8-bit run's stored values, then of their squares. */
    void (*moments)(const Quantized *, ptrdiff_t count, int32_t moments[2]);
    /* (value - mean) * factor * weight + bias, with the last two steps in one if `fused`. */
    void (*normalize)(float *values, float mean, float factor, const float *weight, const float *bias, int fused,
                      ptrdiff_t count);
    void (*divide)(float *values, float divisor, ptrdiff_t count);
    /* a * b + c, rounded once. Here and below, `out` is the same as an input or disjoint from it. */
    void (*multiply_add)(const float *a, const float *b, const float *c, float *out, ptrdiff_t count);
    /* A maths function, as a C library computes it. */
    void (*evaluate)(int function, int library, const float *in, float *out, ptrdiff_t count);
    void (*power)(int library, const float *bases, const float *exponents, float *out, ptrdiff_t count);
    void (*look_up)(const Table *, const uint8_t *in, uint8_t *out, ptrdiff_t count);
    /* Turns 6 x 6 pixels staged as WIDE into a pixel at each of the POINTS. It reads and writes whole vectors. */
    void (*spread_tile)(const uint8_t *staged, ptrdiff_t pixel_bytes, ptrdiff_t line_bytes, uint8_t *factors,
                        ptrdiff_t point_bytes);
    void (*multiply_tiles)(const Tiles *);
} Isa;

/* The tables that this CPU can run, from the slowest to the fastest; NULL past the last. */
const Isa *supported_isa(int index);

#endif
