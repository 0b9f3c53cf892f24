/* The inner loops of 8-bit max pooling, in 16-byte vectors, which every instruction set has. */
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef uint8_t Channels __attribute__((vector_size(16)));
typedef uint64_t Halves __attribute__((vector_size(16)));

#ifdef __SSE2__ /* compilers do not find this instruction from the plain form */
#include <emmintrin.h>
#define LARGER(a, b) ((Channels)_mm_max_epu8((__m128i)(a), (__m128i)(b)))
#else
#define LARGER(a, b) ((a) ^ (((a) ^ (b)) & (Channels)((b) > (a))))
#endif

static inline Channels load_channels(const uint8_t *from, int count) {
    uint64_t low = 0;
    Channels all;
    if (count == 16) return memcpy(&all, from, 16), all;
    memcpy(&low, from, (size_t)count);
    return (Channels)(Halves){low, 0};
}

/* `count`, at most 16, is a constant where this is inlined. `flip` makes the bytes compare as unsigned. */
static inline __attribute__((always_inline)) void pool_channels(
    uint8_t *out, const uint8_t *corner, ptrdiff_t channels, int count, uint8_t flip, const ptrdiff_t taps[2],
    const ptrdiff_t steps[2]) {
    const ptrdiff_t rows = taps[0], columns = taps[1], row_step = steps[0], column_step = steps[1];
    for (ptrdiff_t next = 0; next < channels; next += count) {
        ptrdiff_t first = next < channels - count ? next : channels - count; /* the last ones overlap those before */
        Channels best = {0};
        for (ptrdiff_t row = 0; row < rows; row++) {
            for (ptrdiff_t column = 0; column < columns; column++) {
                Channels values = load_channels(corner + first + row * row_step + column * column_step, count) ^ flip;
                best = LARGER(best, values);
            }
        }
        best ^= flip;
        memcpy(out + first, &best, (size_t)count);
    }
}

static inline void pool_pixel(uint8_t *out, const uint8_t *corner, ptrdiff_t channels, uint8_t flip,
                              const ptrdiff_t taps[2], const ptrdiff_t steps[2]) {
    if (channels >= 16) pool_channels(out, corner, channels, 16, flip, taps, steps);
    else if (channels >= 8) pool_channels(out, corner, channels, 8, flip, taps, steps);
    else if (channels >= 4) pool_channels(out, corner, channels, 4, flip, taps, steps);
    else pool_channels(out, corner, channels, 1, flip, taps, steps);
}
