/* The primitives of portable.c for AVX2. Its 8-bit multiply-add saturates, so it has CHAINED in place of NARROW. */
#ifdef __x86_64__
#include <immintrin.h>

#define NAME "avx2"
#define TABLE isa_avx2
#define LANES 8
#define PANEL_VECTORS 2
#define HAS_CHAINS 1
#define HAS_RAMPS
#define HAS_SHORT_ROW
#define TARGET __attribute__((target("avx2,fma")))
#include "vectors.h"

#define X(value) ((__m256i)(value))

/* In assembly because a tile needs all 16 registers, and compilers that may reorder these spill some. */
INLINE Ints dot_shorts(Ints sums, Ints a, Ints b) {
    Ints products;
    __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+x"(sums), "=&x"(products) : "x"(a), "x"(b));
    return sums;
}

/* One row of a tile, as one statement: else compilers broadcast the next row's unit early, and spill a sum for it.
   Both multiplies come first, which fills the vector pipes 4% better. */
#define ROW(multiply, add)                                                                                    \
    Ints first, second;                                                                                       \
    if (vectors == 1)                                                                                         \
        __asm__("vpbroadcastd %2, %1\n\t" multiply " %3, %1, %1\n\t" add " %1, %0, %0"                        \
                : "+x"(sums[0]), "=&x"(first)                                                                 \
                : "m"(*(const uint8_t(*)[4])unit), "x"(b[0]));                                                \
    else                                                                                                      \
        __asm__("vpbroadcastd %4, %3\n\t" multiply " %5, %3, %2\n\t" multiply " %6, %3, %3\n\t"               \
                add " %2, %0, %0\n\t" add " %3, %1, %1"                                                       \
                : "+x"(sums[0]), "+x"(sums[1]), "=&x"(first), "=&x"(second)                                   \
                : "m"(*(const uint8_t(*)[4])unit), "x"(b[0]), "x"(b[1]))

/* See table.h. */
INLINE void dot_short_row(int vectors, Ints sums[], const uint8_t *unit, const Ints b[]) { ROW("vpmaddwd", "vpaddd"); }

/* Adds to each int16 lane, wrapping, the products of two uint8 of the unit and two int8 of `b`, whose sum must fit. */
INLINE void dot_byte_row(int vectors, Ints sums[], const uint8_t *unit, const Ints b[]) { ROW("vpmaddubsw", "vpaddw"); }

/* The total plus the two int16 of each lane. Volatile, or compilers load all totals at once and spill them. */
INLINE Ints add_widened(Ints sums, const Ints *total) {
    __asm__ volatile("vpmaddwd %2, %0, %0\n\tvpaddd %1, %0, %0" : "+x"(sums) : "m"(*total), "x"(splat(0x00010001)));
    return sums;
}

INLINE Ints widen(int type, const void *from) {
    return type == INT8     ? (Ints)_mm256_cvtepi8_epi32(_mm_loadl_epi64(from))
           : type == UINT8  ? (Ints)_mm256_cvtepu8_epi32(_mm_loadl_epi64(from))
           : type == INT16  ? (Ints)_mm256_cvtepi16_epi32(_mm_loadu_si128(from))
           : type == UINT16 ? (Ints)_mm256_cvtepu16_epi32(_mm_loadu_si128(from))
                            : load(from);
}

INLINE Shorts widen_to_shorts(int type, const void *from) {
    __m128i bytes = _mm_loadu_si128(from);
    return (Shorts)(type == INT8 ? _mm256_cvtepi8_epi16(bytes) : _mm256_cvtepu8_epi16(bytes));
}

INLINE Shorts narrow_to_shorts(Ints a, Ints b) {
    return (Shorts)_mm256_permute4x64_epi64(_mm256_packs_epi32(X(a), X(b)), 0xD8);
}

INLINE Bytes narrow_to_bytes(const Ints values[4], int16_t zero) {
    __m256i low = _mm256_adds_epi16(_mm256_packs_epi32(X(values[0]), X(values[1])), _mm256_set1_epi16(zero));
    __m256i high = _mm256_adds_epi16(_mm256_packs_epi32(X(values[2]), X(values[3])), _mm256_set1_epi16(zero));
    return (Bytes)_mm256_permutevar8x32_epi32(_mm256_packs_epi16(low, high), _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

INLINE Floats clamp_floats(Floats value, Floats low, Floats high) {
    return _mm256_min_ps(_mm256_max_ps(value, low), high);
}

INLINE Floats fuse(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
INLINE Doubles fuse_wide(Doubles a, Doubles b, Doubles c) { return _mm256_fmadd_pd(a, b, c); }

INLINE Ints round_to_even(Floats value) { return (Ints)_mm256_cvtps_epi32(value); }

INLINE Ints multiply_high(Ints a, Ints b, Ints nudge) {
    __m256i even = _mm256_mul_epi32(X(a), X(b));
    __m256i odd = _mm256_mul_epi32(_mm256_shuffle_epi32(X(a), 0xF5), _mm256_shuffle_epi32(X(b), 0xF5));
    even = _mm256_add_epi64(even, _mm256_blend_epi32(X(nudge), _mm256_setzero_si256(), 0xAA));
    odd = _mm256_add_epi64(odd, _mm256_srli_epi64(X(nudge), 32));
    return (Ints)_mm256_blend_epi32(_mm256_srli_epi64(even, 31), _mm256_add_epi64(odd, odd), 0xAA);
}

INLINE void zip(Shorts a, Shorts b, Ints pairs[2]) {
    pairs[0] = (Ints)_mm256_unpacklo_epi16(X(a), X(b));
    pairs[1] = (Ints)_mm256_unpackhi_epi16(X(a), X(b));
}

INLINE void unzip(Ints pairs[2]) {
    __m256i low = X(pairs[0]), high = X(pairs[1]);
    pairs[0] = (Ints)_mm256_permute2x128_si256(low, high, 0x20);
    pairs[1] = (Ints)_mm256_permute2x128_si256(low, high, 0x31);
}

INLINE Bytes shuffle(const uint8_t entries[16], Bytes indices) {
    return (Bytes)_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)entries)), X(indices));
}

INLINE Bytes subtract_to_zero(Bytes a, uint8_t b) { return (Bytes)_mm256_subs_epu8(X(a), _mm256_set1_epi8((char)b)); }

INLINE Bytes choose_by_top_bit(Bytes selector, Bytes where_set, Bytes elsewhere) {
    return (Bytes)_mm256_blendv_epi8(X(elsewhere), X(where_set), X(selector));
}

/* See Table in byte_table.h. The even and the odd bytes are multiplied apart. */
INLINE Bytes ramp(Bytes indices, int16_t coarse, int16_t fine, uint8_t height) {
    static const Bytes in_turn = {0, 8, 1, 9, 2, 10, 3, 11, 4, 12, 5, 13, 6, 14, 7, 15,
                                  0, 8, 1, 9, 2, 10, 3, 11, 4, 12, 5, 13, 6, 14, 7, 15};
    __m256i even = _mm256_maddubs_epi16(X(indices), _mm256_set1_epi16(coarse));
    __m256i odd = _mm256_maddubs_epi16(X(indices), _mm256_set1_epi16((int16_t)(coarse << 8)));
    even = _mm256_mulhrs_epi16(even, _mm256_set1_epi16(fine));
    odd = _mm256_mulhrs_epi16(odd, _mm256_set1_epi16(fine));
    __m256i line = _mm256_shuffle_epi8(_mm256_packus_epi16(even, odd), X(in_turn));
    return (Bytes)_mm256_min_epu8(line, _mm256_set1_epi8((char)height));
}

#include "shuffle_look_up.h"
#include "table.h"
#endif
