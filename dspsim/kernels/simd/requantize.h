/* The one epilogue: sums or floats to quantized integers, by the rules of numerics.h. */

enum { EVEN_BOUNDED, EVEN, AWAY, INTEGER_DOUBLE, INTEGER_DOUBLE_RIGHT, INTEGER_SINGLE }; /* the shapes that those rules take in vectors */

/* A Requantizer in registers. */
typedef struct {
    Floats scale, postscale, zero_before, limit, beyond_limit;
    Ints multiplier, shift, nudge;
    int shifts_left, fused_factor;
} Constants;

INLINE Ints round_floats(int shape, const Constants *c, Floats value, Floats scale) {
    Floats given = value, scaled = given * scale;
    value = scaled * c->postscale;
    if (shape == EVEN_BOUNDED) return round_to_even(value);
    Floats moved = value + c->zero_before;
    if (shape == AWAY && c->fused_factor)
        moved = c->fused_factor == 1 ? fuse(given, scale, c->zero_before) : fuse(scaled, c->postscale, c->zero_before);
    value = (Floats)choose(value <= c->limit, (Ints)moved, (Ints)c->beyond_limit);
    value = clamp_floats(value, splat_float(-0x1p20f), splat_float(0x1p20f));
    if (shape == EVEN) return round_to_even(value);
    Floats just_under_half = (Floats)(((Ints)value & INT32_MIN) | (Ints)splat_float(0x1.fffffep-2f));
    return __builtin_convertvector(value + just_under_half, Ints);
}

INLINE Ints round_sums(int shape, const Constants *c, Ints sum, Ints multiplier, Ints shift) {
    if (shape == INTEGER_DOUBLE_RIGHT) { /* a negative value is lowered by one, so that rounding up takes ties away */
        Ints high = multiply_high(sum, multiplier, c->nudge), halves = (high + (high >> 31)) >> ~shift;
        return halves - (halves >> 1);
    }
    Ints left = shift & (shift > 0), right = left - shift, shifts_right = right > 0;
    if (c->shifts_left) {
        Ints shifted = (Ints)((Unsigneds)sum << (Unsigneds)left);
        sum = choose(shifted >> left == sum, shifted, (sum >> 31) ^ INT32_MAX);
    }
    if (shape == INTEGER_SINGLE) { /* rounding down first does not change where the second step rounds to */
        Ints high = multiply_high(sum, multiplier, c->nudge & ~shifts_right);
        return (high >> right) + ((high >> (right + shifts_right)) & -shifts_right);
    }
    Ints high = multiply_high(sum, multiplier, c->nudge), mask = (Ints)(((Unsigneds)splat(1) << (Unsigneds)right) - 1);
    return (high >> right) - ((high & mask) > (mask >> 1) - (high >> 31));
}

/* Rounds vector `i` of the values, before the zero point that follows rounding. */
INLINE Ints round_vector(int shape, int floats, int per_channel, const Requantizer *q, const Constants *c,
                         const int32_t *values, ptrdiff_t i) {
    Ints value = load(values + i);
    if (shape >= INTEGER_DOUBLE && per_channel) return round_sums(shape, c, value, load(q->multipliers + i), load(q->shifts + i));
    if (shape >= INTEGER_DOUBLE) return round_sums(shape, c, value, c->multiplier, c->shift);
    return round_floats(shape, c, floats ? (Floats)value : to_floats(value), per_channel ? (Floats)load(q->scales + i) : c->scale);
}

/* `count` is at least BYTES. The last block overlaps the one before. */
INLINE void requantize_as(int shape, int floats, int per_channel, const Requantizer *requantizer, const int32_t *values,
                          uint8_t *out, ptrdiff_t count) {
    const Requantizer q = *requantizer;
    int zero_first = q.rounding == ZERO_THEN_HALF_AWAY || q.rounding == ZERO_THEN_HALF_EVEN;
    int32_t flip = q.type == UINT8 ? 0x80 : q.type == UINT16 ? 0x8000 : 0, zero = (zero_first ? 0 : q.zero) - flip;
    Constants c = {
        .scale = splat_float(q.scales[0]),
        .postscale = splat_float(q.postscale),
        .zero_before = splat_float(zero_first ? (float)q.zero : 0),
        .limit = splat_float(q.rounding == HALF_EVEN_THEN_ZERO ? 0x1.fffffep62f : INFINITY),
        .beyond_limit = splat_float(q.rounding == HALF_EVEN_THEN_ZERO ? -INFINITY : 0),
        .multiplier = splat(q.multipliers[0]),
        .shift = splat(q.shifts[0]),
        .nudge = splat((1 << 30) - (q.rounding == DOUBLE_NEGATED)),
        .shifts_left = per_channel || q.shifts[0] > 0,
        .fused_factor = q.fused_factor,
    };
    for (ptrdiff_t next = 0; next < count; next += BYTES) {
        ptrdiff_t i = next < count - BYTES ? next : count - BYTES;
        Ints whole[4];
        UNROLLED for (int v = 0; v < 4; v++) whole[v] = round_vector(shape, floats, per_channel, &q, &c, values, i + v * LANES);
        if (q.type <= UINT8) {
            store(out + i, (Ints)(narrow_to_bytes(whole, (int16_t)zero) ^ (uint8_t)flip));
        } else if (q.type <= UINT16) {
            UNROLLED for (int v = 0; v < 4; v++) { /* halving what is far out of range keeps the sum from wrapping */
                Ints far = (whole[v] > 1 << 30) | (whole[v] < -(1 << 30));
                whole[v] = choose(far, whole[v] >> 1, whole[v]) + zero;
            }
            UNROLLED for (int v = 0; v < 4; v += 2)
                store(out + 2 * (i + v * LANES), (Ints)(narrow_to_shorts(whole[v], whole[v + 1]) ^ (int16_t)flip));
        } else {
            UNROLLED for (int v = 0; v < 4; v++) store(out + 4 * (i + v * LANES), whole[v]);
        }
    }
}

KERNEL void requantize_vectors(const Requantizer *q, const int32_t *values, int floats, uint8_t *out, ptrdiff_t count) {
#define AS(shape, floats, per_channel) requantize_as(shape, floats, per_channel, q, values, out, count)
#define INTEGER_SHAPE(shape) (q->per_channel ? AS(shape, 0, 1) : AS(shape, 0, 0))
#define FLOAT_SHAPE(shape) (!floats ? INTEGER_SHAPE(shape) : q->per_channel ? AS(shape, 1, 1) : AS(shape, 1, 0))
    if (q->rounding == HALF_EVEN_THEN_ZERO && q->bounded) FLOAT_SHAPE(EVEN_BOUNDED);
    else if (q->rounding == HALF_EVEN_THEN_ZERO || q->rounding == ZERO_THEN_HALF_EVEN) FLOAT_SHAPE(EVEN);
    else if (q->rounding < DOUBLE) FLOAT_SHAPE(AWAY);
    else if (q->rounding == SINGLE) INTEGER_SHAPE(INTEGER_SINGLE);
    else if (q->bounded) INTEGER_SHAPE(INTEGER_DOUBLE_RIGHT);
    else INTEGER_SHAPE(INTEGER_DOUBLE);
#undef AS
#undef FLOAT_SHAPE
#undef INTEGER_SHAPE
}

static void requantize_scalars(const Requantizer *q, const int32_t *values, int floats, uint8_t *out, ptrdiff_t count) {
    static const int32_t lows[] = {INT8_MIN, 0, INT16_MIN, 0, INT32_MIN};
    static const int32_t highs[] = {INT8_MAX, UINT8_MAX, INT16_MAX, UINT16_MAX, INT32_MAX};
    for (ptrdiff_t i = 0; i < count; i++) {
        ptrdiff_t channel = q->per_channel ? i : 0;
        int32_t result;
        if (q->rounding >= DOUBLE) {
            int64_t scaled = scale_by_integer(q->rounding, values[i], q->multipliers[channel], q->shifts[channel]);
            result = (int32_t)clamp_integer(scaled + q->zero, lows[q->type], highs[q->type]);
        } else {
            float given = floats ? ((const float *)values)[i] : (float)values[i], scaled = given * q->scales[channel];
            float value = q->fused_factor == 1   ? fused_multiply_add(given, q->scales[channel], (float)q->zero)
                          : q->fused_factor == 2 ? fused_multiply_add(scaled, q->postscale, (float)q->zero)
                                                 : scaled * q->postscale;
            result = round_scaled(q->rounding, value, q->fused_factor ? 0 : q->zero, lows[q->type], highs[q->type]);
        }
        if (q->type <= UINT8) out[i] = (uint8_t)result;
        else if (q->type <= UINT16) ((uint16_t *)out)[i] = (uint16_t)result;
        else ((int32_t *)out)[i] = result;
    }
}

/* The parameter arrays are padded by BYTES elements. `values` and `out` are disjoint, unless `scalar` is set. */
KERNEL void requantize(const Requantizer *q, const void *values, int floats, void *out, ptrdiff_t count, ptrdiff_t channel) {
    Requantizer moved;
    if (q->per_channel) {
        moved = *q;
        moved.scales += channel, moved.multipliers += channel, moved.shifts += channel;
        q = &moved;
    }
    if (q->scalar) {
        requantize_scalars(q, values, floats, out, count);
    } else if (count >= BYTES) {
        requantize_vectors(q, values, floats, out, count);
    } else {
        int32_t padded[BYTES] = {0}, results[BYTES];
        memcpy(padded, values, (size_t)count * 4);
        requantize_vectors(q, padded, floats, (uint8_t *)results, BYTES);
        memcpy(out, results, (size_t)count * size_of(q->type));
    }
    if (q->table) look_up(q->table, out, out, count);
}
