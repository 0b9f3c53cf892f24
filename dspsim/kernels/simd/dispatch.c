#include "isa.h"

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

extern const Isa isa_portable, isa_avx2, isa_avx512vnni, isa_neon, isa_neon_dot;

const Isa *supported_isa(int index) {
    const Isa *supported[3] = {&isa_portable, NULL, NULL};
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) supported[1] = &isa_avx2;
#ifndef DSPSIM_EMULATE_VNNI
    if (__builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
#endif
        supported[2] = &isa_avx512vnni;
#elif defined(__aarch64__) && defined(__linux__)
    supported[1] = getauxval(AT_HWCAP) & HWCAP_ASIMDDP ? &isa_neon_dot : &isa_neon;
#elif defined(__aarch64__) && defined(__ARM_FEATURE_DOTPROD)
    supported[1] = &isa_neon_dot;
#elif defined(__aarch64__)
    supported[1] = &isa_neon;
#endif
    return index < 3 ? supported[index] : NULL;
}
