/* Depthwise convolution, two taps to a multiply-add: see Depthwise in isa.h. */

enum { DEPTHWISE_LINES = 4 };

INLINE void depthwise_tile(int lines, const Depthwise *d, ptrdiff_t line, ptrdiff_t position, ptrdiff_t channel) {
    Ints sums[DEPTHWISE_LINES][2], weights[2], values[2];
    const int16_t *in[DEPTHWISE_LINES], *weight = d->weights + channel;
    UNROLLED for (int l = 0; l < lines; l++) {
        in[l] = d->staged + (line + l) * d->line_stride + position;
        __asm__("" : "+r"(in[l]));
        sums[l][0] = sums[l][1] = splat(0);
    }
    for (ptrdiff_t tap = 0; tap < d->tap_count; tap += 2, weight += 2 * d->period) {
        size_t first = d->taps[tap], second = d->taps[tap + 1];
        zip((Shorts)load(weight), (Shorts)load(weight + d->period), weights);
        UNROLLED for (int l = 0; l < lines; l++) {
            zip((Shorts)load(in[l] + first), (Shorts)load(in[l] + second), values);
            UNROLLED for (int half = 0; half < 2; half++)
                sums[l][half] = dot_shorts(sums[l][half], values[half], weights[half]);
        }
    }
    UNROLLED for (int l = 0; l < lines; l++) {
        unzip(sums[l]);
        UNROLLED for (int half = 0; half < 2; half++) {
            Ints bias = load(d->bias + channel + half * LANES);
            store(d->sums + (line + l) * d->length + position + half * LANES, sums[l][half] + bias);
        }
    }
}

/* From the end of the lines backwards, since their last vectors may run on into the next line. */
INLINE void depthwise_lines(int lines, const Depthwise *d, ptrdiff_t line, ptrdiff_t last, ptrdiff_t channel) {
    for (ptrdiff_t position = last; position >= 0; position -= SHORTS) {
        depthwise_tile(lines, d, line, position, channel);
        channel = (channel ? channel : d->period) - SHORTS;
    }
}

KERNEL void depthwise(const Depthwise *task) {
    const Depthwise d = *task;
    ptrdiff_t line = 0, last = (d.length - 1) / SHORTS * SHORTS, channel = last % d.period;
    for (; line + DEPTHWISE_LINES <= d.lines; line += DEPTHWISE_LINES)
        depthwise_lines(DEPTHWISE_LINES, &d, line, last, channel);
    if (line + 2 <= d.lines) depthwise_lines(2, &d, line, last, channel), line += 2;
    if (line < d.lines) depthwise_lines(1, &d, line, last, channel);
}
