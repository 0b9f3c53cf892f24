/* The scalar definition of a float32 fused multiply-add. The vector code must equal it. */
#ifndef DSPSIM_FUSED_H
#define DSPSIM_FUSED_H

#include <stdint.h>
#include <string.h>

/* a * b + c, rounded once. It needs neither the instruction nor `fmaf`, which some C libraries round twice.

   The product is exact in float64. The sum is rounded to odd: towards zero, with the last bit set if any were lost.
   Rounding that to float32 gives what rounding the exact sum would. */
static inline float fused_multiply_add(float a, float b, float c) {
    double product = (double)a * b, sum = product + c, added = sum - product;
    double lost = (product - (sum - added)) + (c - added);
    uint64_t bits, inexact = (lost < 0) | (lost > 0); /* it is NaN if the sum is not finite */
    memcpy(&bits, &sum, sizeof bits);
    bits = (bits - (inexact & ((lost < 0) != (sum < 0)))) | inexact;
    memcpy(&sum, &bits, sizeof bits);
    return (float)sum;
}

#endif
