// Without strength each pixel takes its nearest entry; with it, a grey between two entries mixes.
// tests/test_dithering.py follows every error.
#include "checker.h"

#define ENTRIES 70

static int64_t nearest_entry(const uint8_t *pixel, const uint8_t *palette) {
    int64_t least = INT64_MAX;
    for (int64_t j = 0; j < ENTRIES; j++) {
        int64_t distance = 0;
        for (int c = 0; c < 3; c++)
            distance += (pixel[c] - palette[4 * j + c]) * (pixel[c] - palette[4 * j + c]);
        least = fk_min(least, distance * ENTRIES + j);
    }
    return least % ENTRIES;
}

void check_dither(const bench *b) {
    const int64_t width = b->p->n, height = b->p->k, count = width * height;
    uint8_t *pixels = array(count, 4), palette[4 * ENTRIES];
    int32_t *labels = array(count, 4);
    float (*carried)[4] = array(width, sizeof *carried);
    for (int64_t i = 0; i < 4 * (count + ENTRIES); i++)
        *(i < 4 * count ? pixels + i : palette + i - 4 * count) =
            i % 4 == 3 ? 255 : (uint8_t)(256 * uniform());
    fk_dithering job = {{pixels, width, height}, 0, height, palette, ENTRIES,
                        3 + (int)(width % 2),    0, 1e4f,   labels};
    const fk_span every_row = {NULL, 0, height};
    b->cpu->dither(&job, 0, every_row, carried);
    for (int64_t i = 0; i < count; i++)
        CHECK(labels[i] == nearest_entry(pixels + 4 * i, palette));

    for (int64_t i = 0; i < count; i++)
        memcpy(pixels + 4 * i, "\x0a\x0a\x0a\xff", 4);
    memcpy(palette, "\x08\x08\x08\xff\x0c\x0c\x0c\xff", 8);
    job.k = 2, job.strength = 1;
    CALL("dither", memset(carried, 0, (size_t)width * sizeof *carried),
         b->cpu->dither(&job, 0, every_row, carried));
    double light = 0;
    for (int64_t i = 0; i < count; i++)
        light += labels[i];
    CHECK(count < 100 || fabs(light / (double)count - 0.5) < 0.1);
    free(pixels), free(labels), free(carried);
}
