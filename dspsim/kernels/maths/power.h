/* pow. The methods and constants are those of Arm's Optimized Routines for glibc, and of Sun's fdlibm for newlib.
   Both compute 2^(y log2 x) with more bits than float32 has. */

/* log2 c for each of LOG_POINTS. */
static const double LOG2_OF_POINTS[16] = {
    -0x1.efec65b963019p-2, -0x1.b0b6832d4fca4p-2, -0x1.7418b0a1fb77bp-2, -0x1.39de91a6dcf7bp-2,
    -0x1.01d9bf3f2b631p-2, -0x1.97c1d1b3b7afp-3,  -0x1.2f9e393af3c9fp-3, -0x1.960cbbf788d5cp-4,
    -0x1.a6f9db6475fcep-5, 0,                     0x1.338ca9f24f53dp-4,  0x1.476a9543891bap-3,
    0x1.e840b4ac4e4d2p-3,  0x1.40645f0c6651cp-2,  0x1.88e9c2c1b9ff8p-2,  0x1.ce0a44eb17bccp-2,
};
static const double LOG2_TERMS[] = {6.0000002384e-01, 4.2857143283e-01, 3.3333334327e-01,
                                    2.7272811532e-01, 2.3066075146e-01, 2.0697501302e-01};

INLINE Doubles exp2_by_table(Doubles t) {
    t = pick_wide((Ints)(t < -149.0), pick_wide((Ints)(t > -150.0), splat_double(-149), splat_double(-151)), t);
    t = pick_wide((Ints)(t > 0x1.fffffffd1d571p6), splat_double(129), t);
    Doubles shifted = t + ROUNDING_SHIFT / 32, r = t - (shifted - ROUNDING_SHIFT / 32);
    Doubles cubic = fuse_wide(line(r, 0x1.c6af84b912394p-5, 0x1.ebfce50fac4f3p-3), r * r, line(r, 0x1.62e42ff0c52d6p-1, 1));
    return cubic * power_of_root((Longs)shifted);
}

/* This and the next are for a finite y and a finite positive x. */
INLINE Floats power_in_float64(Floats x, Floats y) {
    Split parts = split(x, SMALLEST_TABULATED_MANTISSA);
    Widened k = WIDENED(parts.exponent), wide = WIDENED(parts.mantissa), exponent = WIDENED(y);
    EACH_HALF(half) {
        Doubles inverse, logarithm;
        UNROLLED for (int lane = 0; lane < WIDE_LANES; lane++) {
            int point = parts.offset[half * WIDE_LANES + lane] >> 19;
            inverse[lane] = LOG_POINTS[point][0], logarithm[lane] = LOG2_OF_POINTS[point];
        }
        Doubles r = fuse_wide(wide.halves[half], inverse, splat_double(-1)), square = r * r;
        Doubles sum = fuse_wide(r, splat_double(0x1.71547652ab82bp0), logarithm + k.halves[half]);
        sum = fuse_wide(line(r, 0x1.ec70a6ca7baddp-2, -0x1.7154748bef6c8p-1), square, sum);
        sum = fuse_wide(line(r, 0x1.27616c9496e0bp-2, -0x1.71969a075c67ap-2), square * square, sum);
        wide.halves[half] = exp2_by_table(exponent.halves[half] * sum);
    }
    return NARROWED(wide);
}

/* A number as a sum. The product of two such heads is exact. */
typedef struct {
    Floats head, tail;
} Pair;

/* a * b + c, for a constant b. */
INLINE Floats scaled_plus(int library, Floats a, float b, Floats c) { return contracted(library, a, splat_float(b), c); }

/* With the mantissa m near c = 1 or 1.5, and s = (m - c) / (m + c), ln(m / c) is 2/3 s (3 + s^2 + ...). */
INLINE Pair log2_as_pair(int library, Floats x) {
    Split parts = split(x, 0x1.bb67aep-1f);
    Floats m = parts.mantissa, zero = splat_float(0);
    Ints upper = m > 0x1.3988e2p0f;
    Floats centre = pick_number(upper, 1.5f, splat_float(1)), inverse = 1.0f / (m + centre);
    Floats s = (m - centre) * inverse, s_head = head_of(s);
    Floats sum_head = (Floats)((((Ints)m >> 1) | 0x20000000) + 0x40000 + (upper & 1 << 21)); /* roughly m + c */
    Floats missed = contracted(library, -s_head, sum_head, m - centre);
    Floats s_tail = inverse * contracted(library, -s_head, m - (sum_head - centre), missed);

    Floats square = s * s, head_square = s_head * s_head;
    Floats higher = contracted(library, square * square, POLYNOMIAL(library, square, LOG2_TERMS), s_tail * (s_head + s));
    Floats series = head_of(3.0f + head_square + higher), series_tail = higher - ((series - 3.0f) - head_square);
    Floats large = s_head * series, small = contracted(library, s_tail, series, series_tail * s);
    Floats product = head_of(large + small), product_tail = small - (product - large);

    const float factor = 9.6179670095e-01f, factor_head = 9.6179199219e-01f, factor_tail = 4.7017383622e-06f; /* 2 / (3 ln 2) */
    Floats log_of_centre = pick_number(upper, 5.84960938e-01f, zero);
    Floats low = scaled_plus(library, product, factor_tail, product_tail * factor) + pick_number(upper, 1.56322085e-06f, zero);
    Floats head = head_of(scaled_plus(library, product, factor_head, low) + log_of_centre + parts.exponent);
    return (Pair){head, low - scaled_plus(library, -product, factor_head, head - parts.exponent - log_of_centre)};
}

/* By Taylor's series, for an x within a few last bits of 1. */
INLINE Pair log2_near_one(int library, Floats x) {
    Floats t = x - 1.0f, curve = t * t * contracted(library, -t, 0.333333333333f - t * 0.25f, splat_float(0.5f));
    Floats large = t * 1.4426879883e+00f, small = scaled_plus(library, t, 7.0526075433e-06f, -(curve * 1.4426950216e+00f));
    Floats head = head_of(large + small);
    return (Pair){head, small - (head - large)};
}

INLINE Floats exp2_of_pair(int library, Floats head, Floats tail) {
    Floats sum = head + tail;
    Ints overflows = ~(sum <= 128.0f) | ((sum == 128.0f) & (tail + 4.2995665694e-08f > sum - head));
    Ints vanishes = (sum < -150.0f) | ((sum == -150.0f) & (tail <= sum - head));
    sum = (Floats)((Ints)sum & ~(overflows | vanishes));
    Ints k = __builtin_convertvector(sum + half_away(sum), Ints) & (magnitude(sum) > 0.5f);
    head -= to_floats(k);
    Floats t = head_of(head + tail), small = scaled_plus(library, tail - (t - head), 6.9314718246e-01f, t * 1.42860654e-06f);
    Floats r = scaled_plus(library, t, 6.93145752e-01f, small), lost = small - scaled_plus(library, -t, 6.93145752e-01f, r);
    Floats c = contracted(library, -(r * r), POLYNOMIAL(library, r * r, EXP_REMEZ), r);
    Floats reduced = 1.0f - ((r * c / (c - 2.0f) - contracted(library, r, lost, lost)) - r);
    vanishes |= ((Ints)reduced >> 23) + k < -22; /* below the smallest subnormal, newlib's scaling gives 0 */
    return pick_number(overflows, INFINITY, pick_number(vanishes, 0, times_power_of_two(reduced, k)));
}

INLINE Floats power_in_float32(int library, Floats x, Floats y) {
    Ints huge = magnitude(y) > 0x1p27f;
    Pair usual = log2_as_pair(library, x), near = log2_near_one(library, x);
    Floats head = pick(huge, near.head, usual.head), tail = pick(huge, near.tail, usual.tail), y_head = head_of(y), root;
    Floats result = exp2_of_pair(library, y_head * head, contracted(library, y - y_head, head, y * tail));
    Ints gives_up = huge & ((x < 0x1.fffffp-1f) | (x > 0x1.00000ep0f));
    result = pick(gives_up, pick_number((x > 1.0f) == (y > 0), INFINITY, splat_float(0)), result);
    for (int lane = 0; lane < LANES; lane++) root[lane] = sqrtf(x[lane]);
    return pick(y == 1.0f, x, pick(y == -1.0f, 1.0f / x, pick(y == 2.0f, x * x, pick(y == 0.5f, root, result))));
}

INLINE Ints is_signalling(Floats x) { return (x != x) & (((Ints)x & 0x400000) == 0); }

INLINE Floats power_of(int library, Floats x, Floats y) {
    Floats size = magnitude(x), one = splat_float(1);
    Ints finite_base = (size > 0) & (size < INFINITY), ordinary = finite_base & (magnitude(y) < INFINITY);
    Floats base = pick(ordinary, size, one), exponent = pick(ordinary, y, one);
    Floats result = library == GLIBC ? power_in_float64(base, exponent) : power_in_float32(library, base, exponent);
    result = pick(ordinary, result, pick_number((size > 1.0f) == (y > 0), INFINITY, splat_float(0)));
    result = pick(size == 1.0f, one, result);

    Floats small_y = (Floats)((Ints)y & (magnitude(y) < 0x1p24f)); /* any larger one is even, as 0 is */
    Ints truncated = __builtin_convertvector(small_y, Ints), whole = to_floats(truncated) == small_y;
    result = pick(whole & ((truncated & 1) != 0), with_sign_of(x, result), result);
    result = pick(~whole & finite_base & (x < 0), invalid(library), result);

    /* A NaN is not passed on where the other argument settles the result. */
    Ints settled = (y == 0) | ((library == GLIBC ? x : size) == 1.0f), nan = (x != x) | (y != y);
    if (library != GLIBC) return pick(settled & (nan | (y == 0)), one, pick(nan, invalid(library), result));
    return pick(settled & ~is_signalling(x) & ~is_signalling(y), one, passing_nan(x, passing_nan(y, result)));
}
