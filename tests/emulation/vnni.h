/* AVX-512 with VNNI for any x86-64 CPU, so that simd/avx512vnni.c can be tested where it could not run.

   Build with CPPFLAGS="-Itests/emulation -DDSPSIM_EMULATE_VNNI=<vnni.h> -Wno-psabi". SIMDe defines most of the
   intrinsics. Those that its release 0.7.4 lacks are here, as Intel's manual describes the instructions. */
#define SIMDE_ENABLE_NATIVE_ALIASES
#define SIMDE_NO_INLINE /* in unrolled loops, inlined emulation takes minutes to compile */
#include <math.h>
#include <simde/x86/avx512.h>
#include <stdint.h>
#include <string.h>

/* Defines `name`, which applies `convert` to each lane. */
#define LANEWISE(name, Source, From, To, convert)                   \
    static __attribute__((noinline)) __m512i name(Source source) {  \
        From from[sizeof(__m512i) / sizeof(To)];                    \
        To to[sizeof(__m512i) / sizeof(To)];                        \
        __m512i result;                                             \
        _Static_assert(sizeof from == sizeof source, "lane count"); \
        memcpy(from, &source, sizeof from);                         \
        for (size_t i = 0; i < sizeof to / sizeof(To); i++)         \
            to[i] = convert(from[i]);                               \
        memcpy(&result, to, sizeof result);                         \
        return result;                                              \
    }

/* VCVTPS2DQ rounds in the current mode, and gives the "integer indefinite" for NaN and beyond int32. */
static inline int32_t rounded_or_indefinite(float value) {
    return value >= -0x1p31f && value < 0x1p31f ? (int32_t)lrintf(value) : INT32_MIN;
}

#ifndef _mm512_cvtps_epi32
#define _mm512_cvtps_epi32 vcvtps2dq
LANEWISE(vcvtps2dq, __m512, float, int32_t, rounded_or_indefinite)
#endif

#ifndef _mm512_cvtepi8_epi32
#define _mm512_cvtepi8_epi32 vpmovsxbd
LANEWISE(vpmovsxbd, __m128i, int8_t, int32_t, (int32_t))
#endif

#ifndef _mm512_cvtepu8_epi32
#define _mm512_cvtepu8_epi32 vpmovzxbd
LANEWISE(vpmovzxbd, __m128i, uint8_t, int32_t, (int32_t))
#endif

#ifndef _mm512_cvtepi16_epi32
#define _mm512_cvtepi16_epi32 vpmovsxwd
LANEWISE(vpmovsxwd, __m256i, int16_t, int32_t, (int32_t))
#endif

#ifndef _mm512_cvtepu16_epi32
#define _mm512_cvtepu16_epi32 vpmovzxwd
LANEWISE(vpmovzxwd, __m256i, uint16_t, int32_t, (int32_t))
#endif

#ifndef _mm512_cvtepu8_epi16
#define _mm512_cvtepu8_epi16 vpmovzxbw
LANEWISE(vpmovzxbw, __m256i, uint8_t, int16_t, (int16_t))
#endif

/* SIMDe rounds the product first, unless the CPU itself can fuse. */
#define FUSED_LANEWISE(name, Vector, Lane, fuse)                                   \
    static __attribute__((noinline)) Vector name(Vector a, Vector b, Vector c) {   \
        Lane x[sizeof a / sizeof(Lane)], y[sizeof x / sizeof *x], z[sizeof x / sizeof *x]; \
        memcpy(x, &a, sizeof a), memcpy(y, &b, sizeof b), memcpy(z, &c, sizeof c); \
        for (size_t i = 0; i < sizeof x / sizeof *x; i++)                          \
            z[i] = fuse(x[i], y[i], z[i]);                                         \
        memcpy(&c, z, sizeof c);                                                   \
        return c;                                                                  \
    }
#undef _mm512_fmadd_ps
#define _mm512_fmadd_ps vfmaddps
FUSED_LANEWISE(vfmaddps, __m512, float, fmaf)
#undef _mm512_fmadd_pd
#define _mm512_fmadd_pd vfmaddpd
FUSED_LANEWISE(vfmaddpd, __m512d, double, fma)
