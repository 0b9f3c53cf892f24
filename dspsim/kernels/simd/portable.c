/* The primitives in plain C. They define what those of the other instruction sets must compute. */
#define NAME "portable"
#define TABLE isa_portable
#define LANES 4
#define PANEL_VECTORS 2
#define TARGET
#include "vectors.h"

#define EACH(count, i) for (int i = 0; i < (count); i++)

/* Adds the two int16 products of each lane, wrapping. */
INLINE Ints dot_shorts(Ints sums, Ints a, Ints b) {
    Ints low_a = (Ints)((Unsigneds)a << 16) >> 16, low_b = (Ints)((Unsigneds)b << 16) >> 16;
    return (Ints)((Unsigneds)sums + (Unsigneds)(low_a * low_b) + (Unsigneds)((a >> 16) * (b >> 16)));
}

/* Loads LANES elements of an integer type. */
INLINE Ints widen(int type, const void *from) {
    Ints result;
    EACH(LANES, i) result[i] = element(type, from, i);
    return result;
}

/* Loads SHORTS elements of an 8-bit type. */
INLINE Shorts widen_to_shorts(int type, const void *from) {
    Shorts result;
    EACH(SHORTS, i) result[i] = (int16_t)element(type, from, i);
    return result;
}

/* Saturates to int16. */
INLINE Shorts narrow_to_shorts(Ints a, Ints b) {
    Shorts result;
    EACH(SHORTS, i) result[i] = (int16_t)clamp_integer(i < LANES ? a[i] : b[i - LANES], INT16_MIN, INT16_MAX);
    return result;
}

/* Adds `zero`, which is within 2^14 of 0, and saturates to int8. */
INLINE Bytes narrow_to_bytes(const Ints values[4], int16_t zero) {
    Bytes result;
    EACH(BYTES, i) result[i] = (uint8_t)clamp_integer((int64_t)values[i / LANES][i % LANES] + zero, INT8_MIN, INT8_MAX);
    return result;
}

/* For values that are not NaN. */
INLINE Floats clamp_floats(Floats value, Floats low, Floats high) {
    return (Floats)choose(value < low, (Ints)low, choose(value > high, (Ints)high, (Ints)value));
}

/* a * b + c, rounded once. It is too long to inline at each of its uses. */
KERNEL Floats fuse(Floats a, Floats b, Floats c) {
    Floats result;
    EACH(LANES, i) result[i] = fused_multiply_add(a[i], b[i], c[i]);
    return result;
}

/* What rounding took from `sum`, the sum of a and b. */
INLINE Doubles lost_in_sum(Doubles a, Doubles b, Doubles sum) { return (a - (sum - (sum - a))) + (b - (sum - a)); }

/* The first 26 bits, rounded, so that what remains has no more. */
INLINE Doubles upper_half(Doubles x) { return x * 0x1.0000002p27 - (x * 0x1.0000002p27 - x); }

/* The same in float64, far from overflow and underflow. This is Boldo and Melquiond's method: what the product and the
   sum lose is added up, rounded to odd as in fused.h, and added last. */
KERNEL Doubles fuse_wide(Doubles a, Doubles b, Doubles c) {
    Doubles a1 = upper_half(a), a2 = a - a1, b1 = upper_half(b), b2 = b - b1, product = a * b, sum = product + c;
    Doubles from_product = (a1 * b1 - product) + a1 * b2 + a2 * b1 + a2 * b2, from_sum = lost_in_sum(product, c, sum);
    Doubles rest = from_product + from_sum, lost = lost_in_sum(from_product, from_sum, rest);
    Longs inexact = (Longs)(lost != 0) >> 63, too_large = inexact & (((Longs)lost ^ (Longs)rest) >> 63);
    return sum + (Doubles)(((Longs)rest - too_large) | inexact);
}

/* To nearest, ties to even, for values within int32. */
INLINE Ints round_to_even(Floats value) {
    Floats magic = (Floats)(((Ints)value & INT32_MIN) | (Ints)splat_float(0x1p23f));
    Ints small = (Floats)((Ints)value & INT32_MAX) < 0x1p23f;
    return __builtin_convertvector((Floats)choose(small, (Ints)(value + magic - magic), (Ints)value), Ints);
}

/* (a * b + nudge) >> 31, for a nudge that is not negative and a result that fits. */
INLINE Ints multiply_high(Ints a, Ints b, Ints nudge) {
    Ints result;
    EACH(LANES, i) result[i] = (int32_t)(((int64_t)a[i] * b[i] + nudge[i]) >> 31);
    return result;
}

/* Pairs each element of `a` with that of `b`. The pairs may come in any order that `unzip` puts right. */
INLINE void zip(Shorts a, Shorts b, Ints pairs[2]) {
    pairs[0] = (Ints)(Shorts){a[0], b[0], a[1], b[1], a[2], b[2], a[3], b[3]};
    pairs[1] = (Ints)(Shorts){a[4], b[4], a[5], b[5], a[6], b[6], a[7], b[7]};
}

INLINE void unzip(Ints pairs[2]) { (void)pairs; }

KERNEL void look_up(const Table *table, const uint8_t *in, uint8_t *out, ptrdiff_t count) {
    for (ptrdiff_t i = 0; i < count; i++) out[i] = table->entries[in[i]];
}

#include "table.h"
