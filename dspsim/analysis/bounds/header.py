"""The part of a golden header that checks approximate results within their bounds. It uses no float arithmetic."""

from string import Template

TEMPLATE = Template(r"""/* A result that may differ with the maths library or the compiler. */
typedef struct {
    uint32_t row; /* in ${prefix}_results */
    uint32_t width; /* of an element, in bytes */
    uint32_t is_signed;
    uint64_t infinity; /* its bits, or 0 for integers */
    const uint8_t *values, *low, *high;
} ${prefix}_bound;

${arrays}static const ${prefix}_bound ${prefix}_bounds[] = {
$rows    {UINT32_MAX, 0, 0, 0, NULL, NULL, NULL}
};

/* Numbers the values of an element's type in ascending order. All NaNs share the last number. */
static inline uint64_t ${prefix}_ordinal(const ${prefix}_bound *bound, const uint8_t *element) {
    const uint64_t sign = (uint64_t)1 << (8 * bound->width - 1);
    uint64_t bits = 0, magnitude;
    for (uint32_t i = bound->width; i--;) bits = bits << 8 | element[i];
    if (!bound->infinity) return bound->is_signed ? bits ^ sign : bits;
    magnitude = bits & (sign - 1);
    if (magnitude > bound->infinity) return UINT64_MAX;
    return bits & sign ? sign - magnitude : sign + magnitude;
}

/* Reports a result. If it has a bound, the golden values then take its place. Returns 1 if it fails. */
static inline int ${prefix}_report_within_bound(const ${prefix}_result *result, uint8_t *data) {
    const ${prefix}_bound *bound = ${prefix}_bounds;
    uint32_t outside = 0;
    char line[120], *end = line;
    while (bound->values && ${prefix}_results + bound->row != result) bound++;
    if (!bound->values) return ${prefix}_report(result, data);
    for (uint32_t at = 0; at < result->size; at += bound->width) {
        uint64_t found = ${prefix}_ordinal(bound, data + at);
        if (found < ${prefix}_ordinal(bound, bound->low + at) || found > ${prefix}_ordinal(bound, bound->high + at))
            outside++;
    }
    end = ${prefix}_put_number(${prefix}_put_text(end, "dspsim bounded instruction="), result->instruction, 10);
    end = ${prefix}_put_number(${prefix}_put_text(end, " result="), result->result, 10);
    end = ${prefix}_put_number(${prefix}_put_text(end, " value="), ${prefix}_crc32(data, result->size), 16);
    end = ${prefix}_put_number(${prefix}_put_text(end, " golden="), result->crc32, 16);
    end = ${prefix}_put_number(${prefix}_put_text(end, " outside="), outside, 10);
    ${prefix}_put_text(end, outside ? " DIFFERS" : " ok");
    ${PREFIX}_PRINTF("%s\n", line);
    memcpy(data, bound->values, result->size);
    return outside != 0;
}

""")
