/* Conversions between scalar types that give the same bits on every CPU and compiler. */
#ifndef DSPSIM_CONVERSIONS_H
#define DSPSIM_CONVERSIONS_H

#include <math.h>
#include <stdint.h>
#include <string.h>

static inline float float_of_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint32_t bits_of_float(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float float_of_half(uint16_t half) {
    uint32_t sign = (uint32_t)(half & 0x8000) << 16, magnitude = half & 0x7FFF;
    uint32_t normal = (magnitude << 13) + (magnitude >= 0x7C00 ? 0x70000000 : 0x38000000);
    uint32_t subnormal = bits_of_float((float)(int32_t)magnitude * 0x1p-24f);
    return float_of_bits(sign | (magnitude < 0x400 ? subnormal : normal));
}

/* To nearest, ties to even. */
static inline uint16_t half_of_float(float value) {
    uint32_t bits = bits_of_float(value), magnitude = bits & 0x7FFFFFFF;
    uint32_t normal = (magnitude - 0x38000000 + 0xFFF + ((magnitude >> 13) & 1)) >> 13;
    uint32_t subnormal = bits_of_float(fabsf(value) + 0.5f) - 0x3F000000; /* the last place of 0.5f is 2^-24 */
    uint32_t finite = magnitude < 0x38800000 ? subnormal : normal;
    uint32_t beyond = magnitude > 0x7F800000 ? 0x7E00 : 0x7C00;
    return (uint16_t)((bits >> 16 & 0x8000) | (magnitude < 0x47800000 ? finite : beyond));
}

static inline float float_of_bfloat(uint16_t bfloat) { return float_of_bits((uint32_t)bfloat << 16); }

/* To nearest, ties to even. */
static inline uint16_t bfloat_of_float(float value) {
    uint32_t bits = bits_of_float(value);
    return value != value ? 0x7FC0 : (uint16_t)((bits + 0x7FFF + ((bits >> 16) & 1)) >> 16);
}

/* C leaves a value out of range undefined. These give x86-64's result, the lowest integer, for it and for NaN. */
static inline int32_t int32_of_float(float value) { return (int32_t)(fabsf(value) < 0x1p31f ? value : -0x1p31f); }
static inline int32_t int32_of_double(double value) { return (int32_t)(fabs(value) < 0x1p31 ? value : -0x1p31); }
static inline int64_t int64_of_double(double value) { return (int64_t)(fabs(value) < 0x1p63 ? value : -0x1p63); }

/* As GCC composes it from the signed conversion. */
static inline uint64_t uint64_of_double(double value) {
    if (value >= 0x1p63) return (uint64_t)int64_of_double(value - 0x1p63) ^ (UINT64_C(1) << 63);
    return (uint64_t)int64_of_double(value);
}

#endif
