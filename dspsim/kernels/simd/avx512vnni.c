/* The primitives of portable.c for AVX-512 with VNNI. */
#ifdef __x86_64__
#ifdef DSPSIM_EMULATE_VNNI /* names a header that defines the intrinsics for CPUs without them, to test this file */
#include DSPSIM_EMULATE_VNNI
#define TARGET
#else
#include <immintrin.h>
#define TARGET __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl,avx512vnni")))
#endif

#define NAME "avx512vnni"
#define TABLE isa_avx512vnni
#define LANES 16
#define PANEL_VECTORS 4
#define NARROW_TYPE UINT8
#include "vectors.h"

#define X(value) ((__m512i)(value))

/* Adds the four products of each lane, wrapping: `a` holds NARROW_TYPE and `b` int8. */
INLINE Ints dot_bytes(Ints sums, Ints a, Ints b) { return (Ints)_mm512_dpbusd_epi32(X(sums), X(a), X(b)); }

INLINE Ints dot_shorts(Ints sums, Ints a, Ints b) { return (Ints)_mm512_dpwssd_epi32(X(sums), X(a), X(b)); }

INLINE Ints widen(int type, const void *from) {
    return type == INT8     ? (Ints)_mm512_cvtepi8_epi32(_mm_loadu_si128(from))
           : type == UINT8  ? (Ints)_mm512_cvtepu8_epi32(_mm_loadu_si128(from))
           : type == INT16  ? (Ints)_mm512_cvtepi16_epi32(_mm256_loadu_si256(from))
           : type == UINT16 ? (Ints)_mm512_cvtepu16_epi32(_mm256_loadu_si256(from))
                            : load(from);
}

INLINE Shorts widen_to_shorts(int type, const void *from) {
    __m256i bytes = _mm256_loadu_si256(from);
    return (Shorts)(type == INT8 ? _mm512_cvtepi8_epi16(bytes) : _mm512_cvtepu8_epi16(bytes));
}

INLINE Shorts narrow_to_shorts(Ints a, Ints b) {
    return (Shorts)_mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7), _mm512_packs_epi32(X(a), X(b)));
}

INLINE Bytes narrow_to_bytes(const Ints values[4], int16_t zero) {
    __m512i low = _mm512_adds_epi16(_mm512_packs_epi32(X(values[0]), X(values[1])), _mm512_set1_epi16(zero));
    __m512i high = _mm512_adds_epi16(_mm512_packs_epi32(X(values[2]), X(values[3])), _mm512_set1_epi16(zero));
    Ints order = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
    return (Bytes)_mm512_permutexvar_epi32(X(order), _mm512_packs_epi16(low, high));
}

INLINE Floats clamp_floats(Floats value, Floats low, Floats high) {
    return (Floats)_mm512_min_ps(_mm512_max_ps((__m512)value, (__m512)low), (__m512)high);
}

INLINE Floats fuse(Floats a, Floats b, Floats c) { return (Floats)_mm512_fmadd_ps((__m512)a, (__m512)b, (__m512)c); }

INLINE Doubles fuse_wide(Doubles a, Doubles b, Doubles c) {
    return (Doubles)_mm512_fmadd_pd((__m512d)a, (__m512d)b, (__m512d)c);
}

INLINE Ints round_to_even(Floats value) { return (Ints)_mm512_cvtps_epi32((__m512)value); }

INLINE Ints multiply_high(Ints a, Ints b, Ints nudge) {
    __m512i even = _mm512_mul_epi32(X(a), X(b));
    __m512i odd = _mm512_mul_epi32(_mm512_srli_epi64(X(a), 32), _mm512_srli_epi64(X(b), 32));
    even = _mm512_add_epi64(even, _mm512_maskz_mov_epi32(0x5555, X(nudge)));
    odd = _mm512_add_epi64(odd, _mm512_srli_epi64(X(nudge), 32));
    return (Ints)_mm512_mask_blend_epi32(0xAAAA, _mm512_srli_epi64(even, 31), _mm512_add_epi64(odd, odd));
}

INLINE void zip(Shorts a, Shorts b, Ints pairs[2]) {
    pairs[0] = (Ints)_mm512_unpacklo_epi16(X(a), X(b));
    pairs[1] = (Ints)_mm512_unpackhi_epi16(X(a), X(b));
}

INLINE void unzip(Ints pairs[2]) {
    __m512i low = X(pairs[0]), high = X(pairs[1]);
    pairs[0] = (Ints)_mm512_permutex2var_epi64(low, _mm512_setr_epi64(0, 1, 8, 9, 2, 3, 10, 11), high);
    pairs[1] = (Ints)_mm512_permutex2var_epi64(low, _mm512_setr_epi64(4, 5, 12, 13, 6, 7, 14, 15), high);
}

INLINE Bytes shuffle(const uint8_t entries[16], Bytes indices) {
    return (Bytes)_mm512_shuffle_epi8(_mm512_broadcast_i32x4(_mm_loadu_si128((const void *)entries)), X(indices));
}

INLINE Bytes subtract_to_zero(Bytes a, uint8_t b) { return (Bytes)_mm512_subs_epu8(X(a), _mm512_set1_epi8((char)b)); }

INLINE Bytes choose_by_top_bit(Bytes selector, Bytes where_set, Bytes elsewhere) {
    return (Bytes)_mm512_mask_blend_epi8(_mm512_movepi8_mask(X(selector)), X(elsewhere), X(where_set));
}

#include "shuffle_look_up.h"
#include "table.h"
#endif
