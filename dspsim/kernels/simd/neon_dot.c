/* For Arm CPUs with the dot-product instructions. */
#ifdef __aarch64__
#define TABLE isa_neon_dot
#define TARGET
#define NARROW_TYPE INT8
#include "neon.h"

#ifdef __ARM_FEATURE_DOTPROD
INLINE Ints dot_bytes(Ints sums, Ints a, Ints b) { return (Ints)vdotq_s32((int32x4_t)sums, (int8x16_t)a, (int8x16_t)b); }
#else
/* sdot by its encoding. Compilers disagree on how one function may use the intrinsic, and an .arch directive would
   take the build's other extensions from the rest of the file. */
__asm__(".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
        ".equ .Lnumber_v\\n, \\n\n"
        ".endr");

INLINE Ints dot_bytes(Ints sums, Ints a, Ints b) {
    __asm__(".inst 0x4e809400 | .Lnumber_%0 | (.Lnumber_%1 << 5) | (.Lnumber_%2 << 16)" : "+w"(sums) : "w"(a), "w"(b));
    return sums;
}
#endif

#include "table.h"
#endif
