/* One pass over a tensor and its reference gives all the sums of each channel.
 *
 * The compiler vectorises across channels and never along a sum, so each instruction set gives the same bits. */

#include <stddef.h>
#include <stdint.h>

enum {
    SUMS = 7,
    SUM_WIDTH = 64,  /* channels at a time, whose sums are on the stack */
    SUM_DEPTH = 256, /* rows that are summed in float32, before the sums move to float64 */
};

typedef struct {
    const uint8_t *data;
    ptrdiff_t sample_stride, row_stride; /* in bytes */
    int kind;                            /* int8, uint8, int16, uint16 or float32 */
    float scale, zero;
} summed_tensor;

typedef struct {
    summed_tensor ours, theirs;
    ptrdiff_t samples, rows, channels; /* rows in each sample */
    float lowest, highest;
    const float *pivots;
    double *sums; /* [SUMS][channels] */
} sum_job;

#define SUM_INLINE static inline __attribute__((always_inline))

SUM_INLINE void widen(const summed_tensor *tensor, ptrdiff_t sample, ptrdiff_t row, ptrdiff_t first, ptrdiff_t count,
                      float *restrict out) {
    const void *source = tensor->data + sample * tensor->sample_stride + row * tensor->row_stride;
#define WIDEN(type) \
    for (ptrdiff_t i = 0; i < count; i++) out[i] = ((const type *)source)[first + i]; \
    break
    switch (tensor->kind) {
    case 0: WIDEN(int8_t);
    case 1: WIDEN(uint8_t);
    case 2: WIDEN(int16_t);
    case 3: WIDEN(uint16_t);
    default: WIDEN(float);
    }
#undef WIDEN
}

/* Rows `start` to `end` of the whole batch, and `width` channels from `first`. */
SUM_INLINE void sum_tile(const sum_job *job, ptrdiff_t start, ptrdiff_t end, ptrdiff_t first, ptrdiff_t width) {
    const summed_tensor ours = job->ours, theirs = job->theirs;
    const float lowest = job->lowest, highest = job->highest, *pivots = job->pivots + first;
    float partial[SUMS][SUM_WIDTH] = {{0}}, stored[SUM_WIDTH], reference[SUM_WIDTH];
    ptrdiff_t sample = start / job->rows, row = start % job->rows;
    for (; start < end; start++) {
        widen(&ours, sample, row, first, width, stored);
        widen(&theirs, sample, row, first, width, reference);
        for (ptrdiff_t c = 0; c < width; c++) {
            float value = (reference[c] - theirs.zero) * theirs.scale;
            float error = (stored[c] - ours.zero) * ours.scale - value, centred = value - pivots[c];
            float at_limit = ((stored[c] == lowest) | (stored[c] == highest)) ? 1.0f : 0.0f;
            partial[0][c] += centred;
            partial[1][c] += centred * centred;
            partial[2][c] += error;
            partial[3][c] += error * error;
            partial[4][c] += error * centred;
            partial[5][c] += at_limit;
            partial[6][c] += at_limit * (error * error);
        }
        if (++row == job->rows) row = 0, sample++;
    }
    for (int which = 0; which < SUMS; which++)
        for (ptrdiff_t c = 0; c < width; c++) job->sums[which * job->channels + first + c] += partial[which][c];
}

SUM_INLINE void sum_tiles(const sum_job *job) {
    const ptrdiff_t rows = job->samples * job->rows;
    for (ptrdiff_t start = 0; start < rows; start += SUM_DEPTH) {
        ptrdiff_t end = start + SUM_DEPTH < rows ? start + SUM_DEPTH : rows, first = 0;
        for (; first + SUM_WIDTH <= job->channels; first += SUM_WIDTH) sum_tile(job, start, end, first, SUM_WIDTH);
        if (first < job->channels) sum_tile(job, start, end, first, job->channels - first);
    }
}

#ifdef __x86_64__
__attribute__((target("avx2"))) static void sum_tiles_256(const sum_job *job) { sum_tiles(job); }
#ifndef DSPSIM_EMULATE_VNNI /* that build takes the AVX-512 path on a CPU without it */
__attribute__((target("avx512f,avx512bw,avx512vl")))
#endif
static void sum_tiles_512(const sum_job *job) { sum_tiles(job); }
#endif

/* `vector_bits` are those of an instruction set that the CPU has. */
static void sum_channels(const sum_job *job, int vector_bits) {
#ifdef __x86_64__
    if (vector_bits == 512)
        sum_tiles_512(job);
    else if (vector_bits == 256)
        sum_tiles_256(job);
    else
#endif
        sum_tiles(job);
}
