/* The float32 middle of the quantized operators that are not products. */

INLINE Floats real_vector(int type, const Quantized *x, ptrdiff_t i) {
    return x->scale * to_floats(widen(type, (const uint8_t *)x->data + i * size_of(type)) - x->zero);
}

INLINE float real_element(int type, const Quantized *x, ptrdiff_t i) {
    return x->scale * (float)(element(type, x->data, i) - x->zero);
}

INLINE void dequantize_as(int type, Quantized x, float *out, ptrdiff_t count) {
    ptrdiff_t i = 0;
    for (; i + LANES <= count; i += LANES) store(out + i, (Ints)real_vector(type, &x, i));
    for (int rest = 1; rest < LANES && i < count; rest++, i++) out[i] = real_element(type, &x, i);
}

KERNEL void dequantize(const Quantized *x, float *out, ptrdiff_t count) {
    switch (x->type) {
    case INT8: dequantize_as(INT8, *x, out, count); break;
    case UINT8: dequantize_as(UINT8, *x, out, count); break;
    case INT16: dequantize_as(INT16, *x, out, count); break;
    case UINT16: dequantize_as(UINT16, *x, out, count); break;
    default: dequantize_as(INT32, *x, out, count);
    }
}

INLINE void combine_as(int type, int multiply, Quantized x, Quantized y, float *out, ptrdiff_t count) {
    ptrdiff_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        Floats a = real_vector(type, &x, i), b = real_vector(type, &y, i);
        store(out + i, (Ints)(multiply ? a * b : a + b));
    }
    for (int rest = 1; rest < LANES && i < count; rest++, i++) {
        float a = real_element(type, &x, i), b = real_element(type, &y, i);
        out[i] = multiply ? a * b : a + b;
    }
}

KERNEL void combine(const Quantized *x, const Quantized *y, int multiply, float *out, ptrdiff_t count) {
    if (x->type == INT8) multiply ? combine_as(INT8, 1, *x, *y, out, count) : combine_as(INT8, 0, *x, *y, out, count);
    else multiply ? combine_as(UINT8, 1, *x, *y, out, count) : combine_as(UINT8, 0, *x, *y, out, count);
}

KERNEL void moments(const Quantized *x, ptrdiff_t count, int32_t moments[2]) {
    Ints sums = splat(0), squares = splat(0);
    ptrdiff_t i = 0;
    for (; i + SHORTS <= count; i += SHORTS) {
        const uint8_t *from = (const uint8_t *)x->data + i;
        Ints values = (Ints)(x->type == INT8 ? widen_to_shorts(INT8, from) : widen_to_shorts(UINT8, from));
        sums = dot_shorts(sums, values, splat(0x00010001));
        squares = dot_shorts(squares, values, values);
    }
    int32_t sum = sum_lanes(sums), square = sum_lanes(squares);
    for (; i < count; i++) {
        int32_t value = element(x->type == INT8 ? INT8 : UINT8, x->data, i);
        sum += value, square += value * value;
    }
    moments[0] = sum, moments[1] = square;
}

KERNEL void multiply_add(const float *a, const float *b, const float *c, float *out, ptrdiff_t count) {
    ptrdiff_t i = 0;
    for (; i + LANES <= count; i += LANES)
        store(out + i, (Ints)fuse((Floats)load(a + i), (Floats)load(b + i), (Floats)load(c + i)));
    for (; i < count; i++) out[i] = fuse(splat_float(a[i]), splat_float(b[i]), splat_float(c[i]))[0];
}

KERNEL void normalize(float *restrict values, float mean, float factor, const float *weight, const float *bias, int fused,
                      ptrdiff_t count) {
    if (fused) {
        for (ptrdiff_t i = 0; i < count; i++) values[i] = (values[i] - mean) * factor;
        multiply_add(values, weight, bias, values, count);
    } else {
        for (ptrdiff_t i = 0; i < count; i++) values[i] = (values[i] - mean) * factor * weight[i] + bias[i];
    }
}

KERNEL void divide(float *values, float divisor, ptrdiff_t count) {
    for (ptrdiff_t i = 0; i < count; i++) values[i] /= divisor;
}
