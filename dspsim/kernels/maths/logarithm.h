/* log and log1p. The methods and constants are those of Sun's fdlibm, and of Arm's Optimized Routines for glibc's log. */

#define SMALLEST_TABULATED_MANTISSA 0x1.66p-1f

/* For each sixteenth of the mantissas, 1 / c and log c of a point c near its middle. */
static const double LOG_POINTS[16][2] = {
    {0x1.661ec79f8f3bep+0, -0x1.57bf7808caadep-2}, {0x1.571ed4aaf883dp+0, -0x1.2bef0a7c06ddbp-2},
    {0x1.49539f0f010bp+0, -0x1.01eae7f513a67p-2}, {0x1.3c995b0b80385p+0, -0x1.b31d8a68224e9p-3},
    {0x1.30d190c8864a5p+0, -0x1.6574f0ac07758p-3}, {0x1.25e227b0b8eap+0, -0x1.1aa2bc79c81p-3},
    {0x1.1bb4a4a1a343fp+0, -0x1.a4e76ce8c0e5ep-4}, {0x1.12358f08ae5bap+0, -0x1.1973c5a611cccp-4},
    {0x1.0953f419900a7p+0, -0x1.252f438e10c1ep-5}, {0x1p+0, 0x0p+0},
    {0x1.e608cfd9a47acp-1, 0x1.aa5aa5df25984p-5}, {0x1.ca4b31f026aap-1, 0x1.c5e53aa362eb4p-4},
    {0x1.b2036576afce6p-1, 0x1.526e57720db08p-3}, {0x1.9c2d163a1aa2dp-1, 0x1.bc2860d22477p-3},
    {0x1.886e6037841edp-1, 0x1.1058bc8a07ee1p-2}, {0x1.767dcf5534862p-1, 0x1.4043057b6ee09p-2},
};
static const double LOG_ODD_TERMS[] = {0x1.555556p-1, 0x1.24924ap-2, 0x1.74664ap-3, 0x1.2f112ep-3};
static const double LOG_EVEN_TERMS[] = {0x1.99999ap-2, 0x1.c71c52p-3, 0x1.39a09ep-3};
static const double LOG1P_TERMS[] = {0x1.555556p-1, 0x1.99999ap-2, 0x1.24924ap-2, 0x1.c71c52p-3,
                                     0x1.74664ap-3, 0x1.39a09ep-3, 0x1.2f112ep-3};

/* A positive number as 2^exponent * mantissa. `offset` counts the float32 values from the smallest mantissa to this one. */
typedef struct {
    Floats exponent, mantissa;
    Ints offset;
} Split;

INLINE Split split(Floats x, float smallest_mantissa) {
    Ints subnormal = x < 0x1p-126f, origin = (Ints)splat_float(smallest_mantissa);
    Ints distance = (Ints)pick(subnormal, x * 0x1p25f, x) - origin, offset = distance & 0x7fffff;
    return (Split){to_floats((distance >> 23) - (subnormal & 25)), (Floats)(origin + offset), offset};
}

/* k ln 2 + log c + log(1 + r) in float64, where r = mantissa / c - 1. */
INLINE Floats log_by_table(Floats x) {
    Split parts = split(x, SMALLEST_TABULATED_MANTISSA);
    Widened k = WIDENED(parts.exponent), wide = WIDENED(parts.mantissa);
    Ints index = parts.offset >> 19;
    EACH_HALF(half) {
        Doubles inverse, logarithm;
        UNROLLED for (int lane = 0; lane < WIDE_LANES; lane++) {
            const double *point = LOG_POINTS[index[half * WIDE_LANES + lane]];
            inverse[lane] = point[0], logarithm[lane] = point[1];
        }
        Doubles r = wide.halves[half] * inverse - 1.0;
        Doubles curve = -0x1.00ea348b88334p-2 * (r * r) + (0x1.5575b0be00b6ap-2 * r - 0x1.ffffef20a4123p-2);
        wide.halves[half] = curve * (r * r) + ((logarithm + k.halves[half] * 0x1.62e42fefa39efp-1) + r);
    }
    return NARROWED(wide);
}

/* k ln 2 + f - deficit, where the mantissa is 1 + f. The deficit comes from a series in s = f / (2 + f), in one form
   for the ends of the range and another for the middle, or from two terms of Taylor's series for a tiny f. */
INLINE Floats log_by_series(int library, Floats x) {
    Split parts = split(x, 0x1.6a09cp-1f);
    Floats k = parts.exponent, m = parts.mantissa, f = m - 1.0f, s = f / (2.0f + f), z = s * s, w = z * z;
    Floats odd = z * POLYNOMIAL(library, w, LOG_ODD_TERMS);
    Floats series = contracted(library, w, POLYNOMIAL(library, w, LOG_EVEN_TERMS), odd);
    Floats half_square = 0.5f * f * f, low = k * LN2_LOW;
    Floats taylor = f * f * contracted(library, f, splat_float(-1.0f / 3), splat_float(0.5f));
    Ints at_ends = (m >= 0x1.6147ap0f) | (m <= 0x1.6b851p-1f), tiny = (((Ints)m + 15) & 0x7fffff) < 16;

    Floats end_deficit = pick(k == 0, contracted(library, -s, half_square + series, half_square),
                              half_square - contracted(library, s, half_square + series, low));
    Floats deficit = pick(at_ends, end_deficit, contracted(library, s, f - series, -low));
    deficit = pick(tiny, contracted(library, -k, splat_float(LN2_LOW), taylor), deficit);
    Floats result = k * LN2_HIGH - (deficit - f);
    return pick((k == 0) & ~at_ends & ~tiny, contracted(library, -s, f - series, f), result);
}

INLINE Floats log_of(int library, Floats x) {
    Floats result = library == GLIBC ? log_by_table(x) : log_by_series(library, x);
    result = pick(x < 0, invalid(library), pick_number(x == 0, -INFINITY, pick(x == INFINITY, x, result)));
    return passing_nan(x, result);
}

/* The series of log_by_series for 1 + x, with a term for what that sum lost. Near 0, f is x itself. */
INLINE Floats log1p_of(int library, Floats x) {
    Floats sum = pick(x < 0x1p53f, 1.0f + x, x), zero = splat_float(0);
    Ints reduced = (x >= 0x1.a827aep-2f) | (x < -0x1.2bec3ep-2f);
    Split parts = split(sum, 0x1.6a09eep-1f);
    Floats k = pick(reduced, parts.exponent, zero), f = pick(reduced, parts.mantissa - 1.0f, x);
    Floats lost = pick(x < 0x1p53f, pick(sum >= 2.0f, 1.0f - (sum - x), x - (sum - 1.0f)) / sum, zero);
    Floats low = contracted(library, k, splat_float(LN2_LOW), lost), half_square = 0.5f * f * f;
    Floats s = f / (2.0f + f), factor = half_square + s * s * POLYNOMIAL(library, s * s, LOG1P_TERMS);
    Floats deficit = pick(k == 0, contracted(library, -s, factor, half_square), half_square - contracted(library, s, factor, low));
    Floats taylor = half_square * contracted(library, f, splat_float(-2.0f / 3), splat_float(1));
    deficit = pick(reduced & (f <= 0) & (f > -0x1p-22f), pick(k == 0, taylor, taylor - low), deficit);
    Floats result = pick(magnitude(x) < 0x1p-29f, x, k * LN2_HIGH - (deficit - f));
    result = pick(x < -1.0f, invalid(library), pick_number(x == -1.0f, -INFINITY, pick(x == INFINITY, x, result)));
    return passing_nan(x, result);
}
