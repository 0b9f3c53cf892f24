/* What the maths functions share. Each computes all of its cases in every lane and then picks, so few branch on data. */

enum { WIDE_LANES = LANES / 2 };

typedef double AllDoubles __attribute__((vector_size(8 * LANES)));
typedef union {
    AllDoubles all;
    Doubles halves[2];
} Widened;

#define WIDENED(floats) ((Widened){.all = __builtin_convertvector(floats, AllDoubles)})
#define NARROWED(widened) __builtin_convertvector((widened).all, Floats)
#define EACH_HALF(half) UNROLLED for (int half = 0; half < 2; half++)
#define COUNT(array) (int)(sizeof(array) / sizeof *(array))

INLINE Floats pick(Ints mask, Floats where_set, Floats elsewhere) {
    return (Floats)choose(mask, (Ints)where_set, (Ints)elsewhere);
}

INLINE Floats pick_number(Ints mask, float where_set, Floats elsewhere) {
    return pick(mask, splat_float(where_set), elsewhere);
}

INLINE Doubles pick_wide(Ints mask, Doubles where_set, Doubles elsewhere) {
    return (Doubles)choose(mask, (Ints)where_set, (Ints)elsewhere);
}

INLINE Doubles splat_double(double value) { return value - (Doubles){0}; }
INLINE Floats magnitude(Floats x) { return (Floats)((Ints)x & INT32_MAX); }
INLINE Floats with_sign_of(Floats x, Floats positive) { return (Floats)((Ints)positive | ((Ints)x & INT32_MIN)); }
INLINE Floats power_of_two(Ints exponent) { return (Floats)((Unsigneds)(exponent + 127) << 23); }

INLINE Floats head_of(Floats x) { return (Floats)((Ints)x & -0x1000); } /* so short that the product of two is exact */

/* In two steps, of which only the last can round. */
INLINE Floats times_power_of_two(Floats x, Ints k) { return x * power_of_two(k >> 1) * power_of_two(k - (k >> 1)); }

/* slope * x + offset, rounded once. */
INLINE Doubles line(Doubles x, double slope, double offset) { return fuse_wide(x, splat_double(slope), splat_double(offset)); }

/* The NaN of an argument outside the domain is the processor's own: negative on x86-64, and positive on a board. */
INLINE Floats invalid(int library) { return (Floats)splat(library == GLIBC ? -0x400000 : 0x7fc00000); }

/* Every function gives a NaN back as it came, but quiet. */
INLINE Floats passing_nan(Floats x, Floats result) { return pick(x != x, (Floats)((Ints)x | 0x400000), result); }

/* a * b + c, at a place where a compiler that contracts has fused the two. */
INLINE Floats contracted(int library, Floats a, Floats b, Floats c) {
    return library == NEWLIB_FMA ? fuse(a, b, c) : a * b + c;
}

/* By Horner's rule, with the constant term first. The float32 methods use the float64 ones' coefficients, rounded. */
INLINE Floats horner(int library, Floats x, const double *coefficients, int count) {
    Floats sum = splat_float((float)coefficients[count - 1]);
    UNROLLED for (int i = count - 2; i >= 0; i--) sum = contracted(library, sum, x, splat_float((float)coefficients[i]));
    return sum;
}

INLINE Doubles horner_wide(Doubles x, const double *coefficients, int count) {
    Doubles sum = splat_double(coefficients[count - 1]);
    UNROLLED for (int i = count - 2; i >= 0; i--) sum = sum * x + coefficients[i];
    return sum;
}

#define POLYNOMIAL(library, x, coefficients) horner(library, x, coefficients, COUNT(coefficients))
#define WIDE_POLYNOMIAL(x, coefficients) horner_wide(x, coefficients, COUNT(coefficients))

/* ln 2 in two parts. The first is so short that its product with any exponent is exact. */
#define LN2_HIGH 0x1.62e3p-1f
#define LN2_LOW 0x1.2fefa2p-17f
