#include "kernels/core/device.h"

#include <stdlib.h>

sk_status sk_device_open(sk_backend_kind backend, int ordinal, sk_device **device, sk_error *error) {
    const sk_backend *chosen = &sk_cpu_backend;
    if (backend == SK_CUDA) {
#ifdef SK_HAVE_CUDA
        chosen = &sk_cuda_backend;
#else
        return sk_fail(error, SK_NO_DEVICE, "this build has no CUDA back end");
#endif
    }
    sk_device *opened = malloc(sizeof *opened);
    if (!opened)
        return sk_fail_host_memory(error, "a device");
    *opened = (sk_device){.backend = chosen, .info.backend = backend, .ordinal = ordinal};
    sk_status status = chosen->open(opened, error);
    if (status == SK_OK)
        *device = opened;
    else
        free(opened);
    return status;
}

const sk_device_info *sk_device_describe(const sk_device *device) {
    return &device->info;
}

void sk_device_close(sk_device *device) {
    if (device)
        device->backend->close(device);
    free(device);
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

void sk_buffer_replace(sk_buffer *buffer, sk_buffer *replacement) {
    sk_buffer_free(buffer);
    *buffer = *replacement;
    *replacement = (sk_buffer){0};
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
