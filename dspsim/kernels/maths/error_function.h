/* erf, and the GELU that is made of it. The method and constants are those of Sun's fdlibm, which both libraries use.

   Each range of |x| has a quotient of two polynomials:
     centre    below 0.84375   erf = x + x * quotient(x^2)
     shoulder  below 1.25      erf = ERF_NEAR_ONE + quotient(|x| - 1)
     tail      below 1 / 0.35  erf = 1 - exp(-x^2 - 0.5625 + quotient(1 / x^2)) / |x|
     far tail  below 6         the same, with other coefficients */

#define ERF_NEAR_ONE 8.45062911510467529297e-01
#define ERF_SLOPE_LESS_ONE 1.28379167095512586316e-01 /* at 0 */

static const double CENTRE_NUMERATOR[] = {
    0.12837916709551256, -0.3250421072470015, -0.02848174957559851, -0.005770270296489442, -2.3763016656650163e-05,
};
static const double CENTRE_DENOMINATOR[] = {
    1, 0.39791722395915535, 0.0650222499887673, 0.005081306281875766, 0.00013249473800432164, -3.960228278775368e-06,
};
static const double SHOULDER_NUMERATOR[] = {
    -0.0023621185607526594, 0.41485611868374833, -0.3722078760357013, 0.31834661990116175, -0.11089469428239668,
    0.035478304325618236, -0.002166375594868791,
};
static const double SHOULDER_DENOMINATOR[] = {
    1, 0.10642088040084423, 0.540397917702171, 0.07182865441419627, 0.12617121980876164, 0.01363708391202905,
    0.011984499846799107,
};
static const double TAIL_NUMERATOR[] = {
    -0.009864944034847148, -0.6938585727071818, -10.558626225323291, -62.375332450326006, -162.39666946257347,
    -184.60509290671104, -81.2874355063066, -9.814329344169145,
};
static const double TAIL_DENOMINATOR[] = {
    1, 19.651271667439257, 137.65775414351904, 434.56587747522923, 645.3872717332679, 429.00814002756783,
    108.63500554177944, 6.570249770319282, -0.0604244152148581,
};
static const double FAR_TAIL_NUMERATOR[] = {
    -0.0098649429247001, -0.799283237680523, -17.757954917754752, -160.63638485582192, -637.5664433683896,
    -1025.0951316110772, -483.5191916086514,
};
static const double FAR_TAIL_DENOMINATOR[] = {
    1, 30.33806074348246, 325.7925129965739, 1536.729586084437, 3199.8582195085955, 2553.0504064331644,
    474.52854120695537, -22.44095244658582,
};

/* So close to 0 that erf is a straight line. Each library scales the smallest numbers up first, by its own factor. */
INLINE Floats erf_near_zero(int library, Floats x) {
    Floats factor = pick_number(magnitude(x) < 0x1p-119f, library == GLIBC ? 16 : 8, splat_float(1));
    Floats scaled = factor * x, slope = splat_float((float)ERF_SLOPE_LESS_ONE);
    /* Of the two products in the scaled sum, the compiler has fused the exact one. */
    return pick(factor == 1.0f, contracted(library, x, slope, x), (scaled + slope * scaled) / factor);
}

INLINE Floats erf_of(int library, Floats x) {
    Floats size = pick(magnitude(x) < 6.0f, magnitude(x), splat_float(6));
    Ints centre = size < 0.84375f, shoulder = size < 1.25f, tail = size < 0x1.6db6dcp1f;
    Floats outer = pick_number(shoulder, 1.25f, size), square = size * size, past_one = size - 1.0f;
    Floats inverse = 1.0f / (outer * outer);
#define BY_RANGE(PART) \
    pick(shoulder, \
         pick(centre, POLYNOMIAL(library, square, CENTRE_##PART), POLYNOMIAL(library, past_one, SHOULDER_##PART)), \
         pick(tail, POLYNOMIAL(library, inverse, TAIL_##PART), POLYNOMIAL(library, inverse, FAR_TAIL_##PART)))
    Floats quotient = BY_RANGE(NUMERATOR) / BY_RANGE(DENOMINATOR);
#undef BY_RANGE
    Floats head = head_of(outer), rest = contracted(library, head - outer, head + outer, quotient);
    Floats complement = exp_in_range(library, -head * head - 0.5625f) * exp_in_range(library, rest) / outer;
    Floats result = pick(shoulder, (float)ERF_NEAR_ONE + quotient, 1.0f - complement);
    result = pick(centre, contracted(library, size, quotient, size), result);
    return passing_nan(x, with_sign_of(x, pick(size < 0x1p-28f, erf_near_zero(library, size), result)));
}

/* 1 - x for a small positive x. Without a float64 unit, Arm's libgcc subtracts in software. That loses the rounding
   bit when the exponents differ by 33, and so rounds the x - 1 of a negative argument away from zero. A positive
   argument's result would round the other way, but no float32 GELU shows that. */
INLINE Doubles one_less(int library, Doubles x) {
    Doubles nearest = 1.0 - x;
    if (library != NEWLIB_FMA) return nearest;
    Ints rounded_down = (Ints)(x >= 0x1p-33) & (Ints)(x < 0x1p-32) & (Ints)(1.0 - nearest > x);
    return pick_wide(rounded_down, nearest + 0x1p-53, nearest);
}

/* In float64. The libraries' last bits may differ from these, but not so as to change the GELU of any float32. */
INLINE Doubles erf_wide(int library, Doubles x) {
    Longs sign = (Longs)x >> 63 << 63;
    Doubles size = (Doubles)((Longs)x ^ sign);
    size = pick_wide((Ints)(size < 6.0), size, splat_double(6));
    Ints centre = (Ints)(size < 0.84375), shoulder = (Ints)(size < 1.25), tail = (Ints)(size < 0x1.6db6ep1);
    Doubles outer = pick_wide(shoulder, splat_double(1.25), size), square = size * size, past_one = size - 1.0;
    Doubles inverse = 1.0 / (outer * outer);
#define BY_RANGE(PART) \
    pick_wide(shoulder, \
              pick_wide(centre, WIDE_POLYNOMIAL(square, CENTRE_##PART), WIDE_POLYNOMIAL(past_one, SHOULDER_##PART)), \
              pick_wide(tail, WIDE_POLYNOMIAL(inverse, TAIL_##PART), WIDE_POLYNOMIAL(inverse, FAR_TAIL_##PART)))
    Doubles quotient = BY_RANGE(NUMERATOR) / BY_RANGE(DENOMINATOR);
#undef BY_RANGE
    Doubles result = pick_wide(centre, size + size * quotient, ERF_NEAR_ONE + quotient);
    if (sum_lanes(shoulder) != -LANES) { /* the two exponentials cost more than all the rest */
        Doubles head = (Doubles)((Longs)outer >> 32 << 32), rest = (head - outer) * (head + outer) + quotient;
        Doubles complement = exp_by_quotient_wide(-head * head - 0.5625) * exp_by_quotient_wide(rest) / outer;
        result = pick_wide(shoulder, result, one_less(library, complement));
    }
    return (Doubles)((Longs)result | sign);
}

/* Upstream computes it in float64, whatever the tensor's type. */
INLINE Floats gelu_in_full(int library, Floats x) {
    Widened wide = WIDENED(x);
    EACH_HALF(half) wide.halves[half] = 0.5 * wide.halves[half] * (1.0 + erf_wide(library, wide.halves[half] * SQRT_HALF));
    return passing_nan(x, pick_number(x == -INFINITY, 0, NARROWED(wide)));
}

/* Up to this size, (1 + erf(x / sqrt 2)) / 2 is 1/2 + x * NORMAL_SERIES(2 x^2 / limit^2 - 1), by a Chebyshev fit, to
   within 2^-45. Above it the GELU rounds to x, as it does at the limit. */
#define NORMAL_LIMIT 5.5f
#define NORMAL_MARGIN 0x1p-43 /* also covers the roundings here and in gelu_in_full */
static const double NORMAL_SERIES[] = {
    0.12855193286237607, -0.06417232627691968, 0.04773735537500998, -0.03879324178438045, 0.032076361357998975,
    -0.02604379091834546, 0.020312881288451313, -0.015015247333735679, 0.010440442355899592, -0.006804880440923004,
    0.004153916241857468, -0.002376438079611744, 0.0012761237880045927, -0.0006447038557991507, 0.0003073635031320893,
    -0.00013832216755673478, 5.854885710351619e-05, -2.3759778348127484e-05, 9.616933334991283e-06,
    -3.4959372242255015e-06, 9.197271213145213e-07, -3.240231990633368e-07, 2.2163864561786874e-07,
    -6.587645075352734e-08,
};

/* a * b + c where the last bit does not matter. The instruction sets with wide vectors can all fuse it. */
INLINE Doubles loosely(Doubles a, Doubles b, Doubles c) { return LANES > 4 ? fuse_wide(a, b, c) : a * b + c; }

INLINE Doubles normal_distribution(Doubles x) {
    Doubles t = x * x * (2.0 / (NORMAL_LIMIT * NORMAL_LIMIT)) - 1.0, square = t * t, fourth = square * square, sums[4];
    UNROLLED for (int k = 0; k < 4; k++) { /* four short chains of Horner's rule run side by side */
        sums[k] = splat_double(NORMAL_SERIES[COUNT(NORMAL_SERIES) - 4 + k]);
        UNROLLED for (int i = COUNT(NORMAL_SERIES) - 8; i >= 0; i -= 4)
            sums[k] = loosely(sums[k], fourth, splat_double(NORMAL_SERIES[i + k]));
    }
    return loosely(x, loosely(loosely(sums[3], t, sums[2]), square, loosely(sums[1], t, sums[0])), splat_double(0.5));
}

/* Where both ends of a quick estimate's margin round to one float32, every library gives that one. */
INLINE Floats gelu_of(int library, Floats x) {
    Widened wide = WIDENED(x), within = WIDENED(pick_number(x > NORMAL_LIMIT, NORMAL_LIMIT, x)), low, high;
    EACH_HALF(half) {
        Doubles share = normal_distribution(within.halves[half]);
        low.halves[half] = wide.halves[half] * (share - NORMAL_MARGIN);
        high.halves[half] = wide.halves[half] * (share + NORMAL_MARGIN);
    }
    Floats estimate = NARROWED(low);
    Ints sure = (estimate == NARROWED(high)) & (x >= -NORMAL_LIMIT);
    return __builtin_expect(sum_lanes(sure) == -LANES, 1) ? estimate : gelu_in_full(library, x);
}
