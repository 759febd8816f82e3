/* From an image to a drive's values. docs/protocol.md defines the arithmetic to the bit. */
#include "daemon/simulation/inputs.h"

#include <math.h>
#include <sys/param.h>

static bool check_coordinates(const PB(Array) *array, size_t neurons, const char *what, struct fault *why) {
    if (!array_check(array, TYPE_BIT(F32), what, why))
        return false;
    if (array_count(array) != neurons)
        return fail(why, FAULT(INVALID), "%s has %zu values for %zu neurons", what, array_count(array),
                    neurons);
    const float *values = array_data(array);
    for (size_t i = 0; i < neurons; i++)
        if (!(values[i] >= 0 && values[i] <= 1))
            return fail(why, FAULT(INVALID), "%s must lie from 0 to 1, but value %zu is %g", what, i,
                        values[i]);
    return true;
}

bool vision_check(const PB(Vision) *vision, size_t neurons, struct fault *why) {
    if (!check_coordinates(vision->x, neurons, "x", why) ||
        !check_coordinates(vision->y, neurons, "y", why) ||
        !array_check(vision->left_eye, TYPE_BIT(U8), "left_eye", why))
        return false;
    if (array_data(vision->left_eye) && array_count(vision->left_eye) != neurons)
        return fail(why, FAULT(INVALID), "left_eye has %zu values for %zu neurons",
                    array_count(vision->left_eye), neurons);
    return fabs(vision->gain) <= SK_MAX_MAGNITUDE ||
           fail(why, FAULT(INVALID), "the gain is %g, and must be finite and at most %g in size",
                vision->gain, SK_MAX_MAGNITUDE);
}

static bool check_image(const PB(Image) *image, struct fault *why) {
    if (image->channels != 1 && image->channels != 3 && image->channels != 4)
        return fail(why, FAULT(INVALID), "an image has 1, 3 or 4 channels, not %u", image->channels);
    if (!array_check(image->pixels, TYPE_BIT(U8) | TYPE_BIT(F32), "the pixels", why))
        return false;
    size_t values = array_count(image->pixels);
    if (!values || values % image->channels ||
        values / image->channels != (uint64_t)image->width * image->height)
        return fail(why, FAULT(INVALID), "the image is %u x %u x %u, but has %zu values", image->width,
                    image->height, image->channels, values);
    return true;
}

static double channel(const PB(Array) *pixels, size_t index) {
    return pixels->type == PB_TYPE(U8) ? pixels->data.data[index] / 255.0
                                       : ((const float *)array_data(pixels))[index];
}

static size_t nearest(double position, uint32_t size) {
    return MIN((size_t)(position * size), size - 1);
}

static double luminance(const PB(Image) *image, double x, double y) {
    size_t at = (nearest(y, image->height) * image->width + nearest(x, image->width)) * image->channels;
    if (image->channels == 1)
        return channel(image->pixels, at);
    return 0.2126 * channel(image->pixels, at) + 0.7152 * channel(image->pixels, at + 1) +
           0.0722 * channel(image->pixels, at + 2);
}

PB(Array) *vision_sample(struct arena *arena, const PB(Vision) *vision, const PB(Image) *image,
                         struct fault *why) {
    size_t neurons = array_count(vision->x);
    float *values =
        !image || check_image(image, why) ? arena_array(arena, neurons, sizeof *values, why) : NULL;
    if (!values)
        return NULL;
    const float *x = array_data(vision->x), *y = array_data(vision->y);
    const uint8_t *left = array_data(vision->left_eye);
    for (size_t i = 0; i < neurons; i++)
        values[i] =
            image ? (float)(luminance(image, left && left[i] ? 1.0 - x[i] : x[i], y[i]) * vision->gain) : 0;
    return array_wrap(arena, PB_TYPE(F32), values, neurons);
}
