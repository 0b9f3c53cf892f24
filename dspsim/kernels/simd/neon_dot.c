/* For Arm CPUs with the dot-product instructions. */
#ifdef __aarch64__
#define TABLE isa_neon_dot
#define TARGET
#define NARROW_TYPE INT8
#include "neon.h"

/* In assembly because compilers disagree on how one function may use the intrinsic. */
INLINE Ints dot_bytes(Ints sums, Ints a, Ints b) {
    __asm__(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(a), "w"(b));
    return sums;
}

#include "table.h"
#endif
