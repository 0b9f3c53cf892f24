/* The most exact int8 multiply-adds that a core can do: twelve independent sums, and no memory traffic. */
#include <stdint.h>

#define TWELVE(step) step(0) step(1) step(2) step(3) step(4) step(5) step(6) step(7) step(8) step(9) step(10) step(11)
#define LOOP(name, code, multiply_adds, ...)                    \
    int64_t name(int64_t turns) {                               \
        for (int64_t turn = 0; turn < turns; turn++)            \
            __asm__ volatile(code code code code ::: __VA_ARGS__); \
        return turns * 4 * (multiply_adds);                     \
    }

#ifdef __x86_64__
#define VECTORS "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm15"
/* The 8-bit multiply-add of AVX2 saturates, so exact sums take the 16-bit one and an addition. */
#define WIDE(i) "vpmaddwd %%ymm12, %%ymm13, %%ymm15; vpaddd %%ymm15, %%ymm" #i ", %%ymm" #i ";"
#define NARROW(i) "vpdpbusd %%zmm12, %%zmm13, %%zmm" #i ";"
LOOP(avx2, TWELVE(WIDE), 12 * 16, VECTORS)
LOOP(avx512vnni, TWELVE(NARROW), 12 * 64, VECTORS)
#else
#define VECTORS "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v8", "v9", "v10", "v11"
#define DOT(i) ".arch armv8.2-a+dotprod\n sdot v" #i ".4s, v16.16b, v17.16b\n"
LOOP(neon, TWELVE(DOT), 12 * 16, VECTORS)
#endif
