/* The primitives of portable.c for 64-bit Arm, but for dot_bytes. */
#include <arm_neon.h>

#define NAME "neon"
#define LANES 4
#define PANEL_VECTORS 4
#include "vectors.h"

INLINE Ints dot_shorts(Ints sums, Ints a, Ints b) {
    int32x4_t low = vmull_s16(vget_low_s16((int16x8_t)a), vget_low_s16((int16x8_t)b));
    return (Ints)vaddq_s32((int32x4_t)sums, vpaddq_s32(low, vmull_high_s16((int16x8_t)a, (int16x8_t)b)));
}

INLINE Ints widen(int type, const void *from) {
    if (type == INT8) return (Ints)vmovl_s16(vget_low_s16(vmovl_s8(vget_low_s8((int8x16_t)broadcast_unit(from)))));
    if (type == UINT8) return (Ints)vmovl_u16(vget_low_u16(vmovl_u8(vget_low_u8((uint8x16_t)broadcast_unit(from)))));
    return type == INT16 ? (Ints)vmovl_s16(vld1_s16(from)) : type == UINT16 ? (Ints)vmovl_u16(vld1_u16(from)) : load(from);
}

INLINE Shorts widen_to_shorts(int type, const void *from) {
    return type == INT8 ? (Shorts)vmovl_s8(vld1_s8(from)) : (Shorts)vmovl_u8(vld1_u8(from));
}

INLINE Shorts narrow_to_shorts(Ints a, Ints b) { return (Shorts)vqmovn_high_s32(vqmovn_s32((int32x4_t)a), (int32x4_t)b); }

INLINE Bytes narrow_to_bytes(const Ints values[4], int16_t zero) {
    int16x8_t low = vqaddq_s16((int16x8_t)narrow_to_shorts(values[0], values[1]), vdupq_n_s16(zero));
    int16x8_t high = vqaddq_s16((int16x8_t)narrow_to_shorts(values[2], values[3]), vdupq_n_s16(zero));
    return (Bytes)vqmovn_high_s16(vqmovn_s16(low), high);
}

INLINE Floats clamp_floats(Floats value, Floats low, Floats high) {
    return (Floats)vminq_f32(vmaxq_f32((float32x4_t)value, (float32x4_t)low), (float32x4_t)high);
}

INLINE Floats fuse(Floats a, Floats b, Floats c) { return (Floats)vfmaq_f32((float32x4_t)c, (float32x4_t)a, (float32x4_t)b); }

INLINE Doubles fuse_wide(Doubles a, Doubles b, Doubles c) {
    return (Doubles)vfmaq_f64((float64x2_t)c, (float64x2_t)a, (float64x2_t)b);
}

INLINE Ints round_to_even(Floats value) { return (Ints)vcvtnq_s32_f32((float32x4_t)value); }

INLINE Ints multiply_high(Ints a, Ints b, Ints nudge) {
    int32x4_t x = (int32x4_t)a, y = (int32x4_t)b, z = (int32x4_t)nudge;
    int64x2_t low = vmlal_s32(vmovl_s32(vget_low_s32(z)), vget_low_s32(x), vget_low_s32(y));
    return (Ints)vshrn_high_n_s64(vshrn_n_s64(low, 31), vmlal_high_s32(vmovl_high_s32(z), x, y), 31);
}

INLINE void zip(Shorts a, Shorts b, Ints pairs[2]) {
    pairs[0] = (Ints)vzip1q_s16((int16x8_t)a, (int16x8_t)b);
    pairs[1] = (Ints)vzip2q_s16((int16x8_t)a, (int16x8_t)b);
}

INLINE void unzip(Ints pairs[2]) { (void)pairs; }

KERNEL void look_up(const Table *table, const uint8_t *in, uint8_t *out, ptrdiff_t count) {
    uint8x16x4_t quarters[4];
    ptrdiff_t i = 0;
    UNROLLED for (int q = 0; q < 4; q++) quarters[q] = vld1q_u8_x4(table->entries + 64 * q);
    for (; i + BYTES <= count; i += BYTES) {
        uint8x16_t indices = vld1q_u8(in + i), results = vqtbl4q_u8(quarters[0], indices);
        UNROLLED for (int q = 1; q < 4; q++) results = vqtbx4q_u8(results, quarters[q], indices - (uint8_t)(64 * q));
        vst1q_u8(out + i, results);
    }
    for (; i < count; i++) out[i] = table->entries[in[i]];
}
