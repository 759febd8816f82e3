/* Whole files in, and checked files out. */
#include "arrays.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

spiked_array read_file(const char *path) {
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rb");
    struct stat found;
    if (!file || fstat(fileno(file), &found))
        fail(FILE_ERROR, "cannot open %s: %m", path);
    /* A pipe has no size, so its buffer grows. */
    size_t capacity = found.st_size + 4096, bytes = 0;
    uint8_t *data = scratch(capacity, 1);
    while ((bytes += fread(data + bytes, 1, capacity - bytes, file)) == capacity)
        data = memcpy(scratch(capacity *= 2, 1), data, bytes);
    if (ferror(file))
        fail(FILE_ERROR, "cannot read %s: %m", path);
    fclose(file);
    return spiked_u8(data, bytes);
}

char *read_text(const char *path) {
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    spiked_array file = read_file(path);
    char *text = (char *)file.data;
    if (strlen(text) != file.count)
        fail_usage("%s is not UTF-8 text: save it as that", path);
    return text + (strncmp(text, byte_order_mark, 3) == 0 ? 3 : 0);
}

FILE *create_file(const char *path) {
    static const char *previous;
    if (previous && strcmp(path, previous) == 0)
        fail_usage("two outputs cannot both go to '%s'", path);
    previous = path;
    FILE *file = strcmp(path, "-") == 0 ? stdout : fopen(path, "wb");
    if (!file)
        fail(FILE_ERROR, "cannot create %s: %m", path);
    return file;
}

void close_file(FILE *file, const char *path) {
    if (file && (fflush(file) || ferror(file) || (file != stdout && fclose(file))))
        fail(FILE_ERROR, "cannot write %s: %m", path);
}

void make_folder(const char *path) {
    if (mkdir(path, 0777) && errno != EEXIST)
        fail(FILE_ERROR, "cannot create %s: %m", path);
}
