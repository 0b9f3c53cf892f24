/* sin and cos. The methods and constants are those of Arm's Optimized Routines for glibc, and of Sun's fdlibm for newlib.

   Both write x as a number of quarter turns and a rest, and evaluate a polynomial for the sine or cosine of the rest.
   A large x takes a lane at a time: it is multiplied by just those digits of 2 / pi that bear on the rest. */

/* In base 256, after three zeros. */
static const uint8_t TWO_OVER_PI[] = {0,    0,    0,    0xa2, 0xf9, 0x83, 0x6e, 0x4e, 0x44, 0x15, 0x29, 0xfc, 0x27, 0x57, 0xd1,
                                      0xf5, 0x34, 0xdd, 0xc0, 0xdb, 0x62, 0x95, 0x99, 0x3c, 0x43, 0x90, 0x41, 0xfe, 0x51};
/* Ten digits of pi / 2 in base 256, each in its place. */
static const float HALF_PI_PIECES[] = {0xc9p-7f,  0x0fp-15f, 0xdap-23f, 0xa2p-31f, 0x21p-39f,
                                       0x68p-47f, 0xc2p-55f, 0x34p-63f, 0xc4p-71f, 0xc6p-79f};
static const double SINE_TERMS[] = {8.3333337680e-03, -1.9841270114e-04, 2.7557314297e-06, -2.5050759689e-08, 1.5896910177e-10};
static const double COSINE_TERMS[] = {4.1666667908e-02,  -1.3888889225e-03, 2.4801587642e-05,
                                      -2.7557314297e-07, 2.0875723372e-09,  -1.1359647598e-11};

static inline uint64_t word_of_two_over_pi(int at) {
    return (uint32_t)TWO_OVER_PI[at] << 24 | TWO_OVER_PI[at + 1] << 16 | TWO_OVER_PI[at + 2] << 8 | TWO_OVER_PI[at + 3];
}

/* glibc's way, in 64-bit fixed point with two whole bits. `bits` are those of a positive float32. */
static double rest_of_large(uint32_t bits, int32_t *quarters) {
    int at = bits >> 26 & 15;
    uint64_t mantissa = (uint64_t)((bits & 0x7fffff) | 0x800000) << (bits >> 23 & 7);
    uint64_t turns = (mantissa * word_of_two_over_pi(at) << 32) + mantissa * word_of_two_over_pi(at + 4) +
                     (mantissa * word_of_two_over_pi(at + 8) >> 32);
    *quarters = (int32_t)((turns + (UINT64_C(1) << 61)) >> 62);
    return (double)(int64_t)(turns - ((uint64_t)*quarters << 62)) * 0x1.921fb54442d18p-62;
}

/* newlib's way, as a long multiplication in base 256. The rest is the sum of two float32, and its last bits come from
   the order in which the digits' products with the pieces of pi / 2 are added. Returns the quarter turns. */
static int32_t split_rest_of_large(uint32_t bits, float *head, float *tail) {
    enum { DIGITS = 12 };
    int exponent = (int)(bits >> 23) - 134, skipped = (exponent - 3) / 8, places = 8 * (skipped + 2) - exponent;
    int32_t top = (bits >> 16 & 127) | 128, middle = bits >> 8 & 255, bottom = bits & 255, digits[DIGITS], carry = 0;
    for (int i = DIGITS - 1; i >= 0; i--) {
        const uint8_t *at = TWO_OVER_PI + 3 + skipped + i;
        carry += top * at[0] + middle * at[-1] + bottom * at[-2];
        digits[i] = i ? carry & 255 : carry;
        carry >>= 8;
    }
    /* The first two digits have `places` bits after the point. Where that falls between them, newlib never rounds up. */
    int32_t leading = digits[0] << 8 | digits[1], rounds_up = places != 8 && (leading >> (places - 1) & 1);
    int32_t quarters = (leading >> places) + rounds_up, borrow = 0;
    for (int i = DIGITS - 1; rounds_up && i > 1; i--) {
        int32_t negated = -digits[i] - borrow;
        digits[i] = negated & 255, borrow = negated < 0;
    }
    leading = (rounds_up ? -leading - borrow : leading) & ((1 << places) - 1);
    digits[0] = leading >> 8, digits[1] = leading & 255;

    float columns[DIGITS] = {0}, values[DIGITS], unit = 256.0f / (float)(1 << places), sum = 0;
    for (int i = 0; i < DIGITS; i++, unit /= 256) values[i] = (float)digits[i] * unit;
    UNROLLED for (int piece = 0; piece < COUNT(HALF_PI_PIECES); piece++) {
        for (int i = piece; i < DIGITS; i++) columns[i] += HALF_PI_PIECES[piece] * values[i - piece];
    }
    for (int i = DIGITS - 1; i >= 0; i--) sum += columns[i];
    float lost = -sum;
    for (int i = 0; i < DIGITS; i++) lost += columns[i];
    *head = rounds_up ? -sum : sum, *tail = rounds_up ? -lost : lost;
    return quarters;
}

/* The sine of quarters * pi / 2 + a rest, from that rest's sine and cosine. */
INLINE Floats in_quadrant(Ints quarters, Floats sine, Floats cosine) {
    return (Floats)((Ints)pick((quarters & 1) != 0, cosine, sine) ^ (Ints)((Unsigneds)(quarters & 2) << 30));
}

/* The sine of a finite x plus `ahead` quarter turns. */
INLINE Floats sine_in_float64(Floats x, int ahead) {
    Ints large = magnitude(x) >= 120.0f;
    Widened rest = WIDENED((Floats)((Ints)x & ~large)), sine, cosine;
    Ints quarters = (__builtin_convertvector(rest.all * 0x1.45f306dc9c883p23, Ints) + (1 << 23)) >> 24;
    Widened whole = WIDENED(to_floats(quarters));
    EACH_HALF(half) rest.halves[half] = fuse_wide(whole.halves[half], splat_double(-0x1.921fb54442d18p0), rest.halves[half]);
    for (int lane = sum_lanes(large) ? 0 : LANES; lane < LANES; lane++) {
        if (!large[lane]) continue;
        int32_t count, sign = x[lane] < 0 ? -1 : 1;
        rest.all[lane] = sign * rest_of_large((uint32_t)((Ints)x)[lane] & INT32_MAX, &count);
        quarters[lane] = sign * count;
    }
    EACH_HALF(half) {
        Doubles r = rest.halves[half], square = r * r, cube = r * square, fourth = square * square;
        Doubles low = fuse_wide(cube, splat_double(-0x1.555545995a603p-3), r);
        sine.halves[half] = fuse_wide(cube * square, line(square, -0x1.994eb3774cf24p-13, 0x1.1107605230bc4p-7), low);
        low = fuse_wide(fourth, splat_double(0x1.55553e1068f19p-5), line(square, -0x1.ffffffd0c621cp-2, 1));
        cosine.halves[half] = fuse_wide(fourth * square, line(square, 0x1.99343027bf8c3p-16, -0x1.6c087e89a359dp-10), low);
    }
    return in_quadrant(quarters + ahead, pick(x == 0, x, NARROWED(sine)), NARROWED(cosine));
}

/* x = quarters * pi / 2 + head + tail */
typedef struct {
    Ints quarters;
    Floats head, tail;
} Reduced;

INLINE Ints bits_cancelled(Floats x, Floats rest) { return ((Ints)x >> 23) - ((Ints)magnitude(rest) >> 23); }

/* For a finite x that is not negative. The multiple of pi / 2 is taken off in up to three pieces, each of which has an
   exact product with it. A further piece is used only where the last one cancelled many bits. */
INLINE Reduced reduce_in_float32(int library, Floats size) {
    const float pieces[3][2] = {{1.5707855225e+00f, 1.0804334124e-05f}, /* a piece, and all that follows it */
                                {1.0804273188e-05f, 6.0770999344e-11f},
                                {6.0770943833e-11f, 6.1232342629e-17f}};
    Ints large = size > 0x1.921fp7f, one_quarter = size < 0x1.2d97c8p1f;
    Floats x = (Floats)((Ints)size & ~large);
    Ints quarters = __builtin_convertvector(contracted(library, x, splat_float(6.3661980629e-01f), splat_float(0.5f)), Ints);
    quarters = choose(one_quarter, splat(1), quarters) & (x > 0x1.921fbp-1f);
    Floats n = to_floats(quarters), rest = x - n * pieces[0][0], owed = n * pieces[0][1];
    Ints near_multiple = ((Ints)x >> 8 == (Ints)(n * 0x1.921fb6p0f) >> 8) | (quarters >= 32);
    Ints refine = choose(one_quarter, (Ints)x >> 4 == 0x3fc90fd, near_multiple & (bits_cancelled(x, rest - owed) > 8));
    UNROLLED for (int i = 1; i < 3; i++) {
        Floats taken = n * pieces[i][0], smaller = rest - taken;
        owed = pick(refine, contracted(library, n, splat_float(pieces[i][1]), -((rest - smaller) - taken)), owed);
        rest = pick(refine, smaller, rest);
        refine &= ~one_quarter & (bits_cancelled(x, rest - owed) > 25);
    }
    Reduced reduced = {quarters, rest - owed, (rest - (rest - owed)) - owed};
    for (int lane = sum_lanes(large) ? 0 : LANES; lane < LANES; lane++) {
        if (!large[lane]) continue;
        float head, tail;
        reduced.quarters[lane] = split_rest_of_large((uint32_t)((Ints)size)[lane], &head, &tail);
        reduced.head[lane] = head, reduced.tail[lane] = tail;
    }
    return reduced;
}

/* The same as sine_in_float64, for an `ahead` of 0 or 1. */
INLINE Floats sine_in_float32(int library, Floats x, int ahead) {
    Reduced reduced = reduce_in_float32(library, magnitude(x));
    Floats r = reduced.head, tail = reduced.tail, size = magnitude(r), square = r * r, cube = square * r;
    Floats sixth = splat_float(1.6666667163e-01f), series = POLYNOMIAL(library, square, SINE_TERMS);
    Floats deficit = contracted(library, cube, sixth, contracted(library, square, 0.5f * tail - cube * series, -tail));
    Floats unreduced = contracted(library, cube, contracted(library, square, series, -sixth), r);
    Floats sine = pick(size < 0x1p-27f, r, pick(magnitude(x) > 0x1.921fbp-1f, r - deficit, unreduced));

    /* A share of r^2 / 2 is taken off the 1 first, where that is exact. */
    Floats share = pick_number(size < 0.3f, 0, pick_number(size > 0.78125f, 0.28125f, 0.25f * size));
    Floats higher = contracted(library, square, square * POLYNOMIAL(library, square, COSINE_TERMS), -(r * tail));
    Floats result = in_quadrant(reduced.quarters + ahead, sine, (1.0f - share) - ((0.5f * square - share) - higher));
    return ahead ? result : (Floats)((Ints)result ^ ((Ints)x & INT32_MIN));
}

INLINE Floats sine_of(int library, Floats x, int ahead) {
    Ints finite = magnitude(x) < INFINITY;
    Floats angle = (Floats)((Ints)x & finite);
    Floats result = library == GLIBC ? sine_in_float64(angle, ahead) : sine_in_float32(library, angle, ahead);
    return passing_nan(x, pick(finite, result, invalid(library)));
}
