/* Puts operands into the formats that the products take. */

INLINE void stage_element(int format, int type, int32_t offset, const uint8_t *source, uint8_t *staged, ptrdiff_t i) {
    int32_t value = element(type, source, i) - offset;
    if (format == NARROW) staged[i] = (uint8_t)value;
    else if (format == WIDE) ((int16_t *)staged)[i] = (int16_t)value;
    else if (type == FLOAT32) ((int32_t *)staged)[i] = value;
    else ((float *)staged)[i] = (float)value;
}

INLINE void stage_vector(int format, int type, int32_t offset, const uint8_t *source, uint8_t *staged, ptrdiff_t i) {
    const uint8_t *from = source + i * size_of(type);
    if (format == NARROW) store(staged + i, (Ints)((Bytes)load(from) - (uint8_t)offset));
    else if (format == ORDERED)
        store(staged + 4 * i, type == FLOAT32 ? load(from) : (Ints)to_floats(widen(type, from) - offset));
    else
        store(staged + 2 * i, (Ints)((type == INT16 ? (Shorts)load(from) : widen_to_shorts(type, from)) - (int16_t)offset));
}

/* A run ends with a piece that overlaps the one before, so that nothing outside it is read or written. */
INLINE void stage_as(int format, int type, int32_t offset, const uint8_t *restrict source, ptrdiff_t source_stride,
                     uint8_t *restrict staged, ptrdiff_t staged_stride, ptrdiff_t runs, ptrdiff_t count) {
    const int width = format == NARROW ? BYTES : format == WIDE ? SHORTS : LANES, piece = width > 32 ? 16 : 8;
    for (; runs; runs--, source += source_stride, staged += staged_stride) {
        if (count >= width) {
            for (ptrdiff_t i = 0; i < count - width; i += width) stage_vector(format, type, offset, source, staged, i);
            stage_vector(format, type, offset, source, staged, count - width);
        } else if (count >= piece) {
            for (ptrdiff_t i = 0; i < count; i += piece) {
                ptrdiff_t start = i < count - piece ? i : count - piece;
                for (int j = 0; j < piece; j++) stage_element(format, type, offset, source, staged, start + j);
            }
        } else {
            for (int i = 0; i < piece - 1 && i < count; i++) stage_element(format, type, offset, source, staged, i);
        }
    }
}

KERNEL void stage(int format, int type, int32_t offset, const uint8_t *source, ptrdiff_t source_stride,
                  uint8_t *staged, ptrdiff_t staged_stride, ptrdiff_t runs, ptrdiff_t count) {
#define STAGE(format, type) stage_as(format, type, offset, source, source_stride, staged, staged_stride, runs, count)
    if (format == NARROW) STAGE(NARROW, UINT8);
    else if (format == WIDE) type == INT8 ? STAGE(WIDE, INT8) : type == UINT8 ? STAGE(WIDE, UINT8) : STAGE(WIDE, INT16);
    else if (type <= UINT8) type == INT8 ? STAGE(ORDERED, INT8) : STAGE(ORDERED, UINT8);
    else type == INT16 ? STAGE(ORDERED, INT16) : STAGE(ORDERED, FLOAT32);
#undef STAGE
}

KERNEL int32_t sum_staged(int format, int column, const uint8_t *staged, ptrdiff_t count) {
    ptrdiff_t size = format == NARROW ? count : 2 * count;
    Ints sums = splat(0), ones = splat(format == NARROW ? 0x01010101 : 0x00010001);
    Bytes positions;
    UNROLLED for (int i = 0; i < BYTES; i++) positions[i] = (uint8_t)i;
    for (ptrdiff_t i = 0; i < size; i += BYTES) {
        Ints values = load(staged + i);
        if (size - i < BYTES) values &= (Ints)(positions < (uint8_t)(size - i));
        if (format == WIDE) sums = dot_shorts(sums, values, ones);
        else sums = column ? dot_bytes(sums, ones, values) : dot_bytes(sums, values, ones);
    }
    return sum_lanes(sums);
}
