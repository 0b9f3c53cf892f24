/* The scalar definition of each way to turn a number into a quantized integer. The vector code must equal these. */
#ifndef DSPSIM_NUMERICS_H
#define DSPSIM_NUMERICS_H

#include <math.h>
#include <stdint.h>

/* As in requantization.py. */
enum { HALF_EVEN_THEN_ZERO, ZERO_THEN_HALF_AWAY, HALF_AWAY_THEN_ZERO, ZERO_THEN_HALF_EVEN, DOUBLE, DOUBLE_NEGATED, SINGLE };

static inline int64_t clamp_integer(int64_t value, int64_t low, int64_t high) {
    return value < low ? low : value > high ? high : value;
}

/* `value` has been scaled. Where upstream's conversion is undefined in C++, this gives what x86-64 does. */
static inline int32_t round_scaled(int rounding, float value, int32_t zero, int32_t low, int32_t high) {
    float whole;
    switch (rounding) {
    case HALF_EVEN_THEN_ZERO: /* converts to int64 before it clamps */
        whole = (float)zero + nearbyintf(value);
        return fabsf(whole) < 0x1p63f ? (int32_t)clamp_integer((int64_t)whole, low, high) : low;
    case HALF_AWAY_THEN_ZERO:
        whole = isnan(value) ? 0 : fminf(fmaxf(roundf(value), -0x1p40f), 0x1p40f);
        return (int32_t)clamp_integer((int64_t)whole + zero, low, high);
    default: /* these clamp as floats, so that int32's upper bound is 2^31, which does not convert */
        whole = rounding == ZERO_THEN_HALF_AWAY ? roundf(value + (float)zero) : nearbyintf(value + (float)zero);
        if (isnan(whole)) return low == INT32_MIN ? low : 0;
        whole = fminf(fmaxf(whole, (float)low), (float)high);
        return whole < 0x1p31f ? (int32_t)whole : INT32_MIN;
    }
}

/* sum * multiplier * 2^(shift - 31), for a shift in -31..31. A left shift saturates. */
static inline int32_t scale_by_integer(int rounding, int32_t sum, int32_t multiplier, int32_t shift) {
    int left = shift > 0 ? shift : 0, right = left - shift;
    int64_t product = clamp_integer(sum * (INT64_C(1) << left), INT32_MIN, INT32_MAX) * multiplier;
    if (rounding == SINGLE)
        return (int32_t)clamp_integer((product + (INT64_C(1) << (30 + right))) >> (31 + right), INT32_MIN, INT32_MAX);
    int64_t high = clamp_integer((product + (1 << 30) - (rounding == DOUBLE_NEGATED)) >> 31, INT32_MIN, INT32_MAX);
    int64_t half = (INT64_C(1) << right) / 2;
    return (int32_t)(high < 0 ? -((half - high) >> right) : (high + half) >> right);
}

#endif
