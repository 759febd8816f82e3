/* From an image to a drive's values. docs/models.md defines the arithmetic to the bit. */
#include "daemon/objects/change.h"

#include <math.h>
#include <sys/param.h>

#define MAX_PIXEL 1.001F /* white, with room for a filter's rounding */

static bool check_count(struct values values, size_t neurons, const char *what, struct fault *why) {
    return values.count == neurons ||
           fail(why, FAULT_INVALID, "%s has %zu values for %zu neurons", what, values.count, neurons);
}

static bool check_coordinates(struct values coordinates, size_t neurons, const char *what,
                              struct fault *why) {
    const float *values = coordinates.data;
    if (!check_count(coordinates, neurons, what, why))
        return false;
    for (size_t i = 0; i < neurons; i++)
        if (!(values[i] >= 0 && values[i] <= 1))
            return fail(why, FAULT_INVALID, "%s must lie from 0 to 1, but value %zu is %g", what, i,
                        values[i]);
    return true;
}

bool vision_check(const struct vision *vision, size_t neurons, struct fault *why) {
    return check_coordinates(vision->x, neurons, "x", why) &&
           check_coordinates(vision->y, neurons, "y", why) &&
           (!vision->left_eye.count || check_count(vision->left_eye, neurons, "left_eye", why)) &&
           (fabs(vision->gain) <= SK_MAX_MAGNITUDE ||
            fail(why, FAULT_INVALID, "the gain is %g, and must be finite and at most %g in size",
                 vision->gain, SK_MAX_MAGNITUDE));
}

static bool check_image(const struct image *image, bool stored, struct fault *why) {
    if (image->channels != 1 && image->channels != 3 && image->channels != 4)
        return fail(why, FAULT_INVALID, "an image has 1, 3 or 4 channels, not %u", image->channels);
    size_t count = image->pixels.count;
    if (!count || count % image->channels ||
        count / image->channels != (uint64_t)image->width * image->height)
        return fail(why, FAULT_INVALID, "the image is %u x %u x %u, but has %zu values", image->width,
                    image->height, image->channels, count);
    const float *values = image->pixels.data;
    for (size_t i = 0; !stored && image->pixels.type == SK_F32 && i < count; i++)
        if (values[i] > MAX_PIXEL && (image->channels != 4 || i % 4 != 3))
            return fail(
                why, FAULT_INVALID,
                "an F32 image has 1 for white, but this one has %g: divide it by 255, or send it as U8",
                values[i]);
    return true;
}

static double channel(const struct values *pixels, size_t index) {
    return pixels->type == SK_U8 ? ((const uint8_t *)pixels->data)[index] / 255.0
                                 : ((const float *)pixels->data)[index];
}

static size_t nearest(double position, uint32_t size) {
    return MIN((size_t)(position * size), size - 1);
}

static double luminance(const struct image *image, double x, double y) {
    size_t at = (nearest(y, image->height) * image->width + nearest(x, image->width)) * image->channels;
    if (image->channels == 1)
        return channel(&image->pixels, at);
    return 0.2126 * channel(&image->pixels, at) + 0.7152 * channel(&image->pixels, at + 1) +
           0.0722 * channel(&image->pixels, at + 2);
}

bool vision_sample(struct arena *arena, const struct vision *vision, const struct image *image, bool stored,
                   struct values *values, struct fault *why) {
    size_t neurons = vision->x.count;
    float *sampled =
        !image || check_image(image, stored, why) ? arena_array(arena, neurons, sizeof *sampled, why) : NULL;
    if (!sampled)
        return false;
    const float *x = vision->x.data, *y = vision->y.data;
    const uint8_t *left = vision->left_eye.count ? vision->left_eye.data : NULL;
    for (size_t i = 0; i < neurons; i++)
        sampled[i] =
            image ? (float)(luminance(image, left && left[i] ? 1.0 - x[i] : x[i], y[i]) * vision->gain) : 0;
    *values = (struct values){sampled, neurons, SK_F32};
    return true;
}
