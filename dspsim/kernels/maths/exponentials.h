/* exp, expm1 and tanh. The methods and constants are those of Sun's fdlibm, and of Arm's Optimized Routines for glibc's exp. */

#define LARGEST_EXP_ARGUMENT 0x1.62e42ep6f
#define SMALLEST_EXP_ARGUMENT -0x1.9fe36ap6f
#define ROUNDING_SHIFT 0x1.8p52 /* adding it leaves the nearest integer in a double's low bits */

/* 2^(i / 32) */
static const double ROOTS_OF_TWO[32] = {
    0x1.0000000000000p+0, 0x1.059b0d3158574p+0, 0x1.0b5586cf9890fp+0, 0x1.11301d0125b51p+0, 0x1.172b83c7d517bp+0,
    0x1.1d4873168b9aap+0, 0x1.2387a6e756238p+0, 0x1.29e9df51fdee1p+0, 0x1.306fe0a31b715p+0, 0x1.371a7373aa9cbp+0,
    0x1.3dea64c123422p+0, 0x1.44e086061892dp+0, 0x1.4bfdad5362a27p+0, 0x1.5342b569d4f82p+0, 0x1.5ab07dd485429p+0,
    0x1.6247eb03a5585p+0, 0x1.6a09e667f3bcdp+0, 0x1.71f75e8ec5f74p+0, 0x1.7a11473eb0187p+0, 0x1.82589994cce13p+0,
    0x1.8ace5422aa0dbp+0, 0x1.93737b0cdc5e5p+0, 0x1.9c49182a3f090p+0, 0x1.a5503b23e255dp+0, 0x1.ae89f995ad3adp+0,
    0x1.b7f76f2fb5e47p+0, 0x1.c199bdd85529cp+0, 0x1.cb720dcef9069p+0, 0x1.d5818dcfba487p+0, 0x1.dfc97337b9b5fp+0,
    0x1.ea4afa2a490dap+0, 0x1.f50765b6e4540p+0,
};
static const double EXP_REMEZ[] = {1.66666666666666019037e-01, -2.77777777770155933842e-03, 6.61375632143793436117e-05,
                                   -1.65339022054652515390e-06, 4.13813679705723846039e-08};
static const double EXPM1_REMEZ[] = {1, -0x1.111112p-5, 0x1.a01a02p-10, -0x1.4ce19ap-14, 0x1.0cfca8p-18, -0x1.afdb76p-23};

/* 2^(k / 32). Only the low bits of k count. */
INLINE Doubles power_of_root(Longs k) {
    Longs index = k & 31;
    Doubles root;
    UNROLLED for (int lane = 0; lane < WIDE_LANES; lane++) root[lane] = ROOTS_OF_TWO[index[lane]];
    return (Doubles)((Longs)root + (k >> 5 << 52));
}

/* With x * 32 / ln 2 = k + r, this is 2^(k / 32) from the table times a cubic in r.

   glibc finds r with a fused multiply-add. The two parts of 32 / ln 2 have exact products with a float32, so that
   adding them rounds once too. Its other fused steps change no float32 result. */
INLINE Doubles exp_by_table(Doubles x) {
    const double high = 0x1.7154765p5, low = 0x1.71547652b82fep5 - high;
    Doubles shifted = x * (high + low) + ROUNDING_SHIFT, r = (x * high - (shifted - ROUNDING_SHIFT)) + x * low;
    Doubles cubic = (0x1.c6af84b912394p-20 * r + 0x1.ebfce50fac4f3p-13) * (r * r) + (0x1.62e42ff0c52d6p-6 * r + 1);
    return cubic * power_of_root((Longs)shifted);
}

/* The k of x = k ln 2 + r. `estimate` is x / ln 2 moved half a unit away from zero, and is not used near zero. */
INLINE Ints exponent_of(Floats x, Floats estimate) {
    Floats size = magnitude(x);
    Ints k = choose(size < 0x1.0a2b24p0f, ((Ints)x >> 31) | 1, __builtin_convertvector(estimate, Ints));
    return k & (size > 0x1.62e43p-2f);
}

INLINE Floats half_away(Floats x) { return with_sign_of(x, splat_float(0.5f)); }

/* exp(r) = 1 + r + r c / (2 - c), where c is r less a polynomial in its square. */
INLINE Floats exp_by_quotient(int library, Floats x) {
    Ints k = exponent_of(x, contracted(library, x, splat_float(0x1.715476p0f), half_away(x)));
    Floats high = x - to_floats(k) * LN2_HIGH, low = to_floats(k) * LN2_LOW, r = high - low;
    Floats c = contracted(library, -(r * r), POLYNOMIAL(library, r * r, EXP_REMEZ), r);
    return times_power_of_two(1.0f - ((low - r * c / (2.0f - c)) - high), k);
}

/* The same in float64, for an x of moderate size. */
INLINE Doubles exp_by_quotient_wide(Doubles x) {
    Doubles shifted = x * 1.44269504088896338700 + ROUNDING_SHIFT, k = shifted - ROUNDING_SHIFT;
    Doubles high = x - k * 6.93147180369123816490e-01, low = k * 1.90821492927058770002e-10, r = high - low;
    Doubles c = r - r * r * WIDE_POLYNOMIAL(r * r, EXP_REMEZ);
    return (Doubles)((Longs)(1.0 - ((low - r * c / (2.0 - c)) - high)) + ((Longs)shifted << 52));
}

/* For an x between the smallest and the largest argument. */
INLINE Floats exp_in_range(int library, Floats x) {
    if (library != GLIBC) return exp_by_quotient(library, x);
    Widened wide = WIDENED(x);
    EACH_HALF(half) wide.halves[half] = exp_by_table(wide.halves[half]);
    return NARROWED(wide);
}

INLINE Floats exp_of(int library, Floats x) {
    Ints in_range = (x >= SMALLEST_EXP_ARGUMENT) & (x <= LARGEST_EXP_ARGUMENT);
    Floats outside = pick_number(x > 0, INFINITY, splat_float(0));
    return passing_nan(x, pick(in_range, exp_in_range(library, (Floats)((Ints)x & in_range)), outside));
}

/* For an x from -27 ln 2 to the largest argument. expm1(r) is r - excess, and k decides the order in which the 1 is
   taken off 2^k (1 + r - excess). */
INLINE Floats expm1_in_range(int library, Floats x) {
    Ints k = exponent_of(x, x * 0x1.715476p0f + half_away(x)), unreduced = k == 0;
    Floats high = x - to_floats(k) * LN2_HIGH, low = to_floats(k) * LN2_LOW, r = high - low, lost = (high - r) - low;
    Floats half = 0.5f * r, half_square = r * half, series = POLYNOMIAL(library, half_square, EXPM1_REMEZ);
    Floats t = contracted(library, -series, half, splat_float(3));
    Floats ratio = half_square * ((series - t) / contracted(library, -r, t, splat_float(6)));
    Floats excess = contracted(library, r, ratio - lost, -pick(unreduced, half_square, lost));
    excess = pick(unreduced, excess, excess - half_square);

    Ints one_last = (k < 0) | (k > 56);
    Floats unit = power_of_two(-k & ~one_last), zero = splat_float(0);
    Floats scaled = (1.0f - pick(one_last, zero, unit)) - (excess - r);
    scaled = pick((k >= 23) & ~one_last, (r - (excess + unit)) + 1.0f, scaled);
    Floats result = (Floats)((Unsigneds)scaled + ((Unsigneds)k << 23)) - pick_number(one_last, 1, zero);
    Floats doubled = pick(r < -0.25f, -2.0f * (excess - (r + 0.5f)), 1.0f + 2.0f * (r - excess));
    result = pick(k == 1, doubled, pick(k == -1, 0.5f * (r - excess) - 0.5f, result));
    return pick(magnitude(x) < 0x1p-25f, x, pick(unreduced, r - excess, result));
}

INLINE Floats expm1_of(int library, Floats x) {
    Ints in_range = (x > -0x1.2b7088p4f) & (x <= LARGEST_EXP_ARGUMENT);
    Floats outside = pick_number(x > 0, INFINITY, splat_float(-1));
    return passing_nan(x, pick(in_range, expm1_in_range(library, (Floats)((Ints)x & in_range)), outside));
}

/* 1 - 2 / (expm1(2|x|) + 2), or below 1, where that would cancel, -t / (t + 2) with t = expm1(-2|x|). */
INLINE Floats tanh_of(int library, Floats x) {
    Floats size = pick(magnitude(x) < 22.0f, magnitude(x), splat_float(22));
    Ints large = size >= 1.0f;
    Floats t = expm1_in_range(library, pick(large, size + size, -2.0f * size));
    Floats quotient = pick_number(large, 2, -t) / (t + 2.0f);
    return passing_nan(x, with_sign_of(x, pick(large, 1.0f - quotient, quotient)));
}
