/* The vector types of the micro-kernels, which are written once and compiled for each instruction set.

   An instruction set's file defines LANES (32-bit elements in a vector), PANEL_VECTORS and TARGET, includes this file,
   defines the primitives that portable.c describes, and includes table.h. */
#include <string.h>

#include "fused.h"
#include "isa.h"
#include "numerics.h"

#define INLINE static inline __attribute__((always_inline)) TARGET
#define KERNEL static __attribute__((noinline)) TARGET
#ifdef __clang__ /* which would unroll by a given count before inlining has made the bounds constant */
#define UNROLLED _Pragma("clang loop unroll(full)")
#else
#define UNROLLED _Pragma("GCC unroll 16")
#endif

enum { BYTES = 4 * LANES, SHORTS = 2 * LANES };

typedef int32_t Ints __attribute__((vector_size(4 * LANES)));
typedef uint32_t Unsigneds __attribute__((vector_size(4 * LANES)));
typedef float Floats __attribute__((vector_size(4 * LANES)));
typedef double Doubles __attribute__((vector_size(4 * LANES)));
typedef uint64_t Longs __attribute__((vector_size(4 * LANES)));
typedef int16_t Shorts __attribute__((vector_size(4 * LANES)));
typedef uint8_t Bytes __attribute__((vector_size(4 * LANES)));
typedef int32_t UnalignedInts __attribute__((vector_size(4 * LANES), aligned(1), may_alias));

INLINE Ints load(const void *from) { return *(const UnalignedInts *)from; }
INLINE void store(void *to, Ints value) { *(UnalignedInts *)to = value; }
INLINE Ints splat(int32_t value) { return (Ints){0} + value; }
INLINE Floats splat_float(float value) { return value - (Floats){0}; } /* adding would lose the sign of -0 */
INLINE Ints choose(Ints mask, Ints where_set, Ints elsewhere) { return (mask & where_set) | (~mask & elsewhere); }
INLINE Floats to_floats(Ints value) { return __builtin_convertvector(value, Floats); }

INLINE Ints broadcast_unit(const void *from) {
    int32_t unit;
    memcpy(&unit, from, 4);
    return splat(unit);
}

static inline int size_of(int type) { return type <= UINT8 ? 1 : type <= UINT16 ? 2 : 4; }

static inline int32_t element(int type, const void *data, ptrdiff_t index) {
    return type == INT8     ? ((const int8_t *)data)[index]
           : type == UINT8  ? ((const uint8_t *)data)[index]
           : type == INT16  ? ((const int16_t *)data)[index]
           : type == UINT16 ? ((const uint16_t *)data)[index]
                            : ((const int32_t *)data)[index];
}

INLINE int32_t sum_lanes(Ints value) {
    int32_t sum = 0;
    for (int lane = 0; lane < LANES; lane++) sum += value[lane];
    return sum;
}
