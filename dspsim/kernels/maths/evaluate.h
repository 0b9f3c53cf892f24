/* The one way to the float32 maths functions: see `evaluate` and `power` in simd/isa.h. */

#define SQRT_HALF 0.70710678118654752440

#include "lanes.h"
#include "exponentials.h"
#include "logarithm.h"
#include "error_function.h"
#include "trigonometry.h"
#include "power.h"

INLINE Floats function_of(int function, int library, Floats x) {
    switch (function) {
    case EXP: return exp_of(library, x);
    case EXPM1: return expm1_of(library, x);
    case TANH: return tanh_of(library, x);
    case LOG: return log_of(library, x);
    case ERF: return erf_of(library, x);
    case LOG1P: return log1p_of(library, x);
    case SIN: return sine_of(library, x, 0);
    case COS: return sine_of(library, x, 1);
    case SIGMOID: return 1.0f / (1.0f + exp_of(library, -x));
    default: return gelu_of(library, x);
    }
}

/* `function` and `library` are constants where this is inlined. */
INLINE void evaluate_as(int function, int library, const float *in, float *out, ptrdiff_t vectors) {
    for (ptrdiff_t i = 0; i < vectors * LANES; i += LANES)
        store(out + i, (Ints)function_of(function, library, (Floats)load(in + i)));
}

INLINE void evaluate_in(int library, int function, const float *in, float *out, ptrdiff_t vectors) {
    switch (function) {
    case EXP: evaluate_as(EXP, library, in, out, vectors); break;
    case EXPM1: evaluate_as(EXPM1, library, in, out, vectors); break;
    case TANH: evaluate_as(TANH, library, in, out, vectors); break;
    case LOG: evaluate_as(LOG, library, in, out, vectors); break;
    case ERF: evaluate_as(ERF, library, in, out, vectors); break;
    case LOG1P: evaluate_as(LOG1P, library, in, out, vectors); break;
    case SIN: evaluate_as(SIN, library, in, out, vectors); break;
    case COS: evaluate_as(COS, library, in, out, vectors); break;
    case SIGMOID: evaluate_as(SIGMOID, library, in, out, vectors); break;
    default: evaluate_as(GELU, library, in, out, vectors);
    }
}

KERNEL void evaluate_vectors(int function, int library, const float *in, float *out, ptrdiff_t vectors) {
    if (library == GLIBC) evaluate_in(GLIBC, function, in, out, vectors);
    else if (library == NEWLIB) evaluate_in(NEWLIB, function, in, out, vectors);
    else evaluate_in(NEWLIB_FMA, function, in, out, vectors);
}

static float evaluate_on_host(int function, float x) {
    switch (function) {
    case EXP: return expf(x);
    case EXPM1: return expm1f(x);
    case TANH: return tanhf(x);
    case LOG: return logf(x);
    case ERF: return erff(x);
    case LOG1P: return log1pf(x);
    case SIN: return sinf(x);
    case COS: return cosf(x);
    case SIGMOID: return 1.0f / (1.0f + expf(-x));
    default: return x == -INFINITY ? 0 : (float)(0.5 * x * (1.0 + erf(x * SQRT_HALF)));
    }
}

KERNEL void evaluate(int function, int library, const float *in, float *out, ptrdiff_t count) {
    ptrdiff_t whole = count / LANES * LANES;
    if (library == HOST) {
        for (ptrdiff_t i = 0; i < count; i++) out[i] = evaluate_on_host(function, in[i]);
        return;
    }
    if (whole) evaluate_vectors(function, library, in, out, whole / LANES);
    if (whole < count) {
        float last[LANES];
        for (int i = 0; i < LANES; i++) last[i] = whole + i < count ? in[whole + i] : 0;
        evaluate_vectors(function, library, last, last, 1);
        for (int i = 0; i < LANES; i++)
            if (whole + i < count) out[whole + i] = last[i];
    }
}

KERNEL Floats power_of_vectors(int library, Floats x, Floats y) {
    return library == GLIBC ? power_of(GLIBC, x, y) : library == NEWLIB ? power_of(NEWLIB, x, y) : power_of(NEWLIB_FMA, x, y);
}

KERNEL void power(int library, const float *bases, const float *exponents, float *out, ptrdiff_t count) {
    ptrdiff_t i = 0;
    if (library == HOST) {
        for (; i < count; i++) out[i] = powf(bases[i], exponents[i]);
        return;
    }
    for (; i + LANES <= count; i += LANES)
        store(out + i, (Ints)power_of_vectors(library, (Floats)load(bases + i), (Floats)load(exponents + i)));
    if (i < count) {
        Floats x = splat_float(1), y = x;
        memcpy(&x, bases + i, 4 * (size_t)(count - i));
        memcpy(&y, exponents + i, 4 * (size_t)(count - i));
        x = power_of_vectors(library, x, y);
        memcpy(out + i, &x, 4 * (size_t)(count - i));
    }
}
