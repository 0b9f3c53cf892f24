"""The fixed text of a golden header. The lines that it prints are read by formats/device/console_log.py."""

from string import Template

TEMPLATE = Template(r"""/* Golden data for method "$method" on target $target, by `dspsim golden` (v$version).
 * It holds the results of ExecuTorch $release.
 *
 * Load the method afresh, call ${prefix}_begin(), and fill each input with ${prefix}_copy_input(). Then call
 * Method::step() for as long as it returns Error::Ok, and ${prefix}_after_step() after each such call. Pass the first
 * other status to ${prefix}_end(). Give the lines that they print to `dspsim verify --log`.
 * Tensors are little-endian bytes in their dim order. ${PREFIX}_PRINTF needs no conversion but %s.$allowed
 */
#ifndef ${PREFIX}_H
#define ${PREFIX}_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifndef ${PREFIX}_PRINTF
#include <stdio.h>
#define ${PREFIX}_PRINTF printf
#endif

typedef struct {
    const uint8_t *bytes; /* NULL for a value that is not a tensor */
    size_t size;
} ${prefix}_tensor;

typedef struct {
    uint32_t step; /* how many instructions ran before */
    uint32_t instruction, result;
    uint32_t arena; /* 1 is the first planned buffer, and 0 is outside the memory plan */
    uint32_t offset, size, crc32;
} ${prefix}_result;

${tensors}#define ${PREFIX}_STEPS ${steps}u
#define ${PREFIX}_RESULTS $count
static const ${prefix}_result ${prefix}_results[] = {
$rows    {UINT32_MAX, 0, 0, 0, 0, 0, 0}
};

/* The CRC-32 of zlib and Ethernet. */
static inline uint32_t ${prefix}_crc32(const void *data, size_t size) {
    const uint8_t *bytes = (const uint8_t *)data;
    uint32_t crc = 0xffffffffu;
    while (size--) {
        crc ^= *bytes++;
        for (int bit = 0; bit < 8; bit++) crc = (crc >> 1) ^ (0xedb88320u & (0u - (crc & 1u)));
    }
    return ~crc;
}

/* These two append to a line and return its new end. Small printfs lack the l modifier or pad with spaces. */
static inline char *${prefix}_put_text(char *end, const char *text) {
    while ((*end = *text++) != 0) end++;
    return end;
}

/* In base 16 with eight digits, or in base 10 with as few as it takes. */
static inline char *${prefix}_put_number(char *end, uint32_t number, uint32_t base) {
    char digits[11] = {0};
    int first = 10;
    do {
        digits[--first] = "0123456789abcdef"[number % base];
        number /= base;
    } while (number || (base == 16 && first > 2));
    return ${prefix}_put_text(end, digits + first);
}

static inline void ${prefix}_begin(void) {
    ${PREFIX}_PRINTF("%s\n", "dspsim golden v$version program=$program inputs=$inputs");
}

/* Prints the checksum of one result. Returns 1 if it differs. */
static inline int ${prefix}_report(const ${prefix}_result *result, const void *data) {
    uint32_t crc = ${prefix}_crc32(data, result->size);
    char line[80], *end = line;
    end = ${prefix}_put_number(${prefix}_put_text(end, "dspsim crc32 instruction="), result->instruction, 10);
    end = ${prefix}_put_number(${prefix}_put_text(end, " result="), result->result, 10);
    end = ${prefix}_put_number(${prefix}_put_text(end, " value="), crc, 16);
    ${prefix}_put_text(end, crc == result->crc32 ? " ok" : " DIFFERS");
    ${PREFIX}_PRINTF("%s\n", line);
    return crc != result->crc32;
}

${bounds}/* Reports the results of a step, counted from 0, and after the last step prints the end marker.
 * `buffers` are the planned buffers. Returns how many results differ.
 */
static inline int ${prefix}_after_step(uint32_t step, uint8_t *const *buffers) {
    int differing = 0;
    const ${prefix}_result *result = ${prefix}_results;
    for (; result->step != UINT32_MAX && result->step <= step; result++)
        if (result->step == step && result->arena)
            differing += ${prefix}_$report(result, buffers[result->arena - 1] + result->offset);
    if (step + 1 == ${PREFIX}_STEPS) ${PREFIX}_PRINTF("%s\n", "dspsim steps=$steps end");
    return differing;
}

/* Takes the step at which Method::step() did not return Error::Ok, and what it returned.
 * Unless that is Error::EndOfMethod, after the expected number of steps, it prints the error and returns 1.
 */
static inline int ${prefix}_end(uint32_t step, uint32_t status) {
    char line[80], *end = line;
    if (status == 0x03 && step == ${PREFIX}_STEPS) return 0;
    end = ${prefix}_put_number(${prefix}_put_text(end, "dspsim error step="), step, 10);
    ${prefix}_put_number(${prefix}_put_text(end, " code=0x"), status, 16);
    ${PREFIX}_PRINTF("%s\n", line);
    return 1;
}

/* Returns 1 if an output of the method differs from the expected one. */
static inline int ${prefix}_output_differs(size_t index, const void *data) {
    const ${prefix}_tensor *expected = &${prefix}_outputs[index];
    return expected->size && memcmp(data, expected->bytes, expected->size) != 0;
}

static inline void ${prefix}_copy_input(size_t index, void *data) {
    if (${prefix}_inputs[index].size) memcpy(data, ${prefix}_inputs[index].bytes, ${prefix}_inputs[index].size);
}

#endif
""")
