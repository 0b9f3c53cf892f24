/* Compiles the micro-kernels over the primitives of the including file, and names their table. */
#ifndef NARROW_TYPE
#define NARROW_TYPE -1
#define dot_bytes(sums, a, b) (sums)
#endif

#ifndef HAS_SHORT_ROW
/* dot_shorts of one unit with each of several vectors. */
INLINE void dot_short_row(int vectors, Ints sums[], const uint8_t *unit, const Ints b[]) {
    Ints a = broadcast_unit(unit);
    UNROLLED for (int v = 0; v < vectors; v++) sums[v] = dot_shorts(sums[v], a, b[v]);
}
#endif

#ifdef HAS_CHAINS
#include "chains.h"
#else
#define HAS_CHAINS 0
#define sum_chains(rows, vectors, p, column, a, sums) (void)0
#endif

#include "multiply.h"
#include "depthwise.h"
#include "winograd.h"
#include "stage.h"
#include "requantize.h"
#include "float_rows.h"
#include "../maths/evaluate.h"

const Isa TABLE = {
    .name = NAME,
    .lanes = LANES,
    .panel_columns = PANEL_COLUMNS,
    .narrow_type = NARROW_TYPE,
    .has_chains = HAS_CHAINS,
    .multiply = multiply,
    .depthwise = depthwise,
    .stage = stage,
    .sum_staged = sum_staged,
    .requantize = requantize,
    .dequantize = dequantize,
    .combine = combine,
    .moments = moments,
    .normalize = normalize,
    .divide = divide,
    .multiply_add = multiply_add,
    .evaluate = evaluate,
    .power = power,
    .look_up = look_up,
    .spread_tile = spread_tile,
    .multiply_tiles = multiply_tiles,
};
