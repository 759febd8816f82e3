/* NumPy's .npy files: a header that is a Python dict, then the elements. Debian packages no C library for
 * them. */
#include "arrays.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char MAGIC[] = "\x93NUMPY";
static const char *const DESCRIPTIONS[] = {
    [SPIKED_U8] = "u1",  [SPIKED_I16] = "i2", [SPIKED_U32] = "u4", [SPIKED_U64] = "u8", [SPIKED_F16] = "f2",
    [SPIKED_F32] = "f4", [SPIKED_F64] = "f8", [SPIKED_I32] = "i4", [SPIKED_I64] = "i8"};

typedef struct {
    const char *path;
    char kind; /* u, i or f */
    size_t size;
    bool by_column;
    const uint8_t *elements;
} npy_file;

bool is_npy(const char *path) {
    return strlen(path) > 4 && strcasecmp(path + strlen(path) - 4, ".npy") == 0;
}

static const char *after(const npy_file *file, const char *header, const char *key) {
    const char *found = strstr(header, key);
    if (!found)
        fail_usage("%s does not hold a plain array of numbers", file->path);
    return found + strlen(key);
}

static void read_header(npy_file *file, tensor *result) {
    spiked_array whole = read_file(file->path);
    const uint8_t *bytes = whole.data;
    if (whole.count < 12 || memcmp(bytes, MAGIC, strlen(MAGIC)) != 0)
        fail_usage("%s is not a .npy file", file->path);
    size_t start = bytes[6] == 1 ? 10 : 12, length = 0;
    memcpy(&length, bytes + 8, start - 8);
    if (length > whole.count - start)
        fail_usage("%s is cut short", file->path);
    const char *header = text_of("%.*s", (int)length, bytes + start),
               *type = after(file, header, "'descr': '");
    if (strlen(type) < 4 || !strchr("<|", type[0]) || !strchr("uifb", type[1]) || !strchr("1248", type[2]) ||
        type[3] != '\'')
        fail_usage("%s does not hold little-endian integers or floats", file->path);
    file->kind = type[1] == 'b' ? 'u' : type[1];
    file->size = type[2] - '0';
    result->integers = strchr("ui", type[1]);
    file->by_column = *after(file, header, "'fortran_order': ") == 'T';
    file->elements = bytes + start + length;

    size_t room = (whole.count - start - length) / file->size, count = 1;
    char *end;
    for (const char *at = after(file, header, "'shape': ("); *at != ')'; at = end + strspn(end, ", ")) {
        size_t extent = strtoull(at, &end, 10);
        if (end == at || result->dimensions == COUNT(result->shape))
            fail_usage("%s does not hold an array of at most three dimensions", file->path);
        if (__builtin_mul_overflow(count, extent, &count))
            count = SIZE_MAX;
        result->shape[result->dimensions++] = extent;
    }
    if (count > room)
        fail_usage("%s is cut short", file->path);
    result->values.count = count;
}

/* Where the file keeps the element that is `index`-th row by row. */
static const uint8_t *locate(const npy_file *file, const tensor *shaped, size_t index) {
    if (!file->by_column)
        return file->elements + index * file->size;
    size_t position = 0;
    for (size_t axis = shaped->dimensions; axis-- > 0; index /= shaped->shape[axis])
        position = position * shaped->shape[axis] + index % shaped->shape[axis];
    return file->elements + position * file->size;
}

/* `bits` is in two's complement. */
static bool whole_fits(uint64_t bits, bool negative, spiked_type type) {
    bool is_signed = DESCRIPTIONS[type][0] == 'i';
    uint64_t largest = UINT64_MAX >> (64 - 8 * element_bytes(type) + is_signed);
    return negative ? is_signed && ~bits <= largest : bits <= largest;
}

static void convert(const npy_file *file, const uint8_t *from, spiked_type type, void *to, size_t index) {
    union {
        uint64_t whole;
        float f32;
        double f64;
    } raw = {0};
    memcpy(&raw, from, file->size);
    bool negative = file->kind == 'i' && from[file->size - 1] >> 7;
    if (negative && file->size < 8)
        raw.whole |= UINT64_MAX << 8 * file->size;
    double value = file->kind == 'f' ? (file->size == 4 ? raw.f32 : raw.f64)
                   : negative        ? (double)(int64_t)raw.whole
                                     : (double)raw.whole;
    if (file->kind == 'f' && is_integer_type(type)) {
        /* From here up, a float stands for several whole numbers. */
        if (value != floor(value) || fabs(value) >= (file->size == 4 ? 0x1p24 : 0x1p53))
            fail_usage("%s holds floats where whole numbers are needed, and element %zu, %.17g, %s",
                       file->path, index, value,
                       value != floor(value) ? "is not whole" : "may have been rounded");
        negative = value < 0;
        raw.whole = (int64_t)value;
    }
    bool fits = true;
    if (type == SPIKED_F64)
        *(double *)to = value;
    else if (type == SPIKED_F32)
        *(float *)to = (fits = !(fabs(value) > FLT_MAX)) ? value : 0;
    else if ((fits = whole_fits(raw.whole, negative, type)))
        memcpy(to, &raw.whole, element_bytes(type));
    if (!fits)
        fail_usage("%s: element %zu is %.17g, which does not fit the type %s", file->path, index, value,
                   DESCRIPTIONS[type]);
}

tensor read_npy(const char *path, spiked_type type) {
    npy_file file = {.path = path + (*path == '@')};
    tensor result = {0};
    read_header(&file, &result);
    spiked_type own = 0;
    for (spiked_type each = SPIKED_U8; each <= SPIKED_I64; each++)
        if (DESCRIPTIONS[each] && DESCRIPTIONS[each][0] == file.kind && element_bytes(each) == file.size)
            own = each;
    type = type ? type : own && own <= SPIKED_F64 ? own : SPIKED_F64;
    if (type != own && ((file.kind == 'f' && file.size < 4) || type == SPIKED_F16 || type == SPIKED_BF16))
        fail_usage("%s: 16-bit floats serve only as a readout's weights", file.path);

    size_t size = element_bytes(type);
    uint8_t *values = scratch(result.values.count, size);
    if (type == own && !file.by_column)
        memcpy(values, file.elements, result.values.count * size);
    else
        for (size_t i = 0; i < result.values.count; i++)
            if (type == own)
                memcpy(values + i * size, locate(&file, &result, i), size);
            else
                convert(&file, locate(&file, &result, i), type, values + i * size, i);
    result.values.type = type;
    result.values.data = values;
    return result;
}

void write_npy(const char *path, spiked_array array) {
    enum { HEADER_BYTES = 118 }; /* with the 10 before it, a multiple of 64 */
    if (!array.type || array.type == SPIKED_BF16 || array.type > SPIKED_I64)
        array = spiked_f32(NULL, 0);
    FILE *file = create_file(path);
    fprintf(file, "%s%c%c%c%c%-*s\n", MAGIC, 1, 0, HEADER_BYTES, 0, HEADER_BYTES - 1,
            text_of("{'descr': '<%s', 'fortran_order': False, 'shape': (%zu,), }", DESCRIPTIONS[array.type],
                    array.count));
    if (array.count)
        fwrite(array.data, element_bytes(array.type), array.count, file);
    close_file(file, path);
}
