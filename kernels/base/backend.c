#include "kernels/base/backend.h"

#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

static bool begins_with(const char *folder, const char *name, const char *wanted) {
    char path[256], text[16] = "";
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    bool matches = file && fgets(text, sizeof text, file) && strncmp(text, wanted, strlen(wanted)) == 0;
    if (file)
        fclose(file);
    return matches;
}

sk_status sk_status_without_cuda(void) {
    static const char nvidia[] = "0x10de", display_controller[] = "0x03";
    glob_t found = {0};
    bool present = false;
    glob("/sys/bus/pci/devices/*", GLOB_NOSORT, NULL, &found); // NOLINT(concurrency-mt-unsafe): no tilde
    for (size_t k = 0; k < found.gl_pathc; k++)
        present |= begins_with(found.gl_pathv[k], "vendor", nvidia) &&
                   begins_with(found.gl_pathv[k], "class", display_controller);
    globfree(&found);
    return present ? SK_DEVICE_UNUSABLE : SK_NO_DEVICE;
}

uint64_t sk_now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

sk_status sk_buffer_create(sk_device *device, sk_account *account, const void *from, size_t bytes,
                           sk_buffer *buffer, sk_error *error) {
    SK_TRY(sk_account_charge(account, bytes, error));
    *buffer = (sk_buffer){.bytes = bytes, .device = device, .account = account};
    sk_status status = bytes ? device->backend->allocate(device, bytes, &buffer->data, error) : SK_OK;
    if (status == SK_OK)
        status = sk_buffer_write(buffer, from, error);
    if (status != SK_OK)
        sk_buffer_free(buffer);
    return status;
}

sk_status sk_buffer_mirror(sk_device *device, sk_account *account, void *from, size_t bytes,
                           sk_buffer *buffer, sk_error *error) {
    if (device->info.backend != SK_CPU)
        return sk_buffer_create(device, account, from, bytes, buffer, error);
    SK_TRY(sk_account_charge(account, bytes, error));
    *buffer =
        (sk_buffer){.data = from, .bytes = bytes, .device = device, .account = account, .borrowed = true};
    return SK_OK;
}

void sk_buffer_free(sk_buffer *buffer) {
    if (buffer->data && !buffer->borrowed)
        buffer->device->backend->release(buffer->device, buffer->data);
    sk_account_refund(buffer->account, buffer->bytes);
    *buffer = (sk_buffer){0};
}

sk_status sk_buffer_read(const sk_buffer *buffer, void *to, sk_error *error) {
    if (buffer->bytes == 0)
        return SK_OK;
    return buffer->device->backend->copy(buffer->device, to, buffer->data, buffer->bytes, error);
}

sk_status sk_buffer_write(sk_buffer *buffer, const void *from, sk_error *error) {
    sk_device *device = buffer->device;
    if (buffer->bytes == 0)
        return SK_OK;
    return from ? device->backend->copy(device, buffer->data, from, buffer->bytes, error)
                : device->backend->clear(device, buffer, 1, error);
}
