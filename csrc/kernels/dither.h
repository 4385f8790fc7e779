// Floyd-Steinberg error diffusion, with one row of pixels to a lane.
//
// A pixel needs the errors to its left and up to one column to its right in the row above, so each
// lane runs two pixels behind the one before it. Every pixel then gets the same sums in the same
// order, whatever the number of lanes.
//
// A pixel aims at its colour plus the errors, rounded to whole levels, and takes exactly the
// nearest entry, the first of equals. With levels from -128 to 127, a score times GROUP is a whole
// number below 2^24, so float32 holds it and the entry's place in its group without rounding.
#pragma once

#include "kernels/rows/types.h"
#include "simd/simd.h"

#define GROUP 64
#define LAG 2
#define MOST_SUM (3 * 255)
#define FEW_ENTRIES (4 * LANES) // are sooner all scored than narrowed down
#define OPAQUE ((int32_t)0xff000000)
#define NO_PIXEL (-1.0f) // a gain that marks what neither takes nor passes on an error

// The share of the errors that a pixel takes. The `images` benchmark judges these.
#define FINE_GAIN 0.95f   // of small errors, whose dots are unseen and whose bands are not
#define COARSE_GAIN 0.57f // of large ones, which would be specks
#define SMALL_ERROR 64    // squared levels, where the gain is halfway between
#define FLAT_SHARE 0.85f  // of that, where all four neighbours have the pixel's colour
#define EDGE 50           // squared steps to them, in mean squared errors, that halve it

typedef struct {
    int64_t k, solid; // entries from `solid` on are opaque
    float words[256]; // as bits, for `lookup`
    float factors[256][4], bases[256];
    // Entries before `firsts[s]` have a sum of colours under s, and those from `ends[s]` one over
    // it.
    int16_t firsts[MOST_SUM + 1], ends[MOST_SUM + 1];
} dither_palette;

// What each lane's row carries from one pixel to the next.
typedef struct {
    vfloat errors[3][4]; // of its last three pixels
    vfloat passed[4];    // for the next pixel of the row below
    vint word, aim, label, entry;
    uint32_t is_entry;
    int64_t scored; // pairs of a pixel and an entry
} dither_rows;

INLINE vfloat level(vint words, int channel) {
    return __builtin_convertvector(words >> 8 * channel & 255, vfloat);
}

INLINE vint rounded(vfloat levels) { return __builtin_convertvector(levels + 0.5f, vint); }

INLINE vint with_alpha(vint colors, vint alpha_of) { return colors | (alpha_of & OPAQUE); }

INLINE vint times_alpha(vint words, int channels) {
    if (channels == 3)
        return words | OPAQUE;
    vint colors = {0};
    UNROLL for (int c = 0; c < 3; c++) {
        colors |= rounded(level(words, c) * level(words, 3) / 255) << 8 * c;
    }
    return with_alpha(colors, words);
}

// LANES pixels of a row from column x. Past an edge, the last pixel repeats.
INLINE vint pixels_at(const fk_picture *picture, int64_t x, int64_t y, int channels) {
    const int64_t width = picture->width;
    const uint8_t *row = picture->pixels + 4 * width * fk_clamp(y, 0, picture->height - 1);
    if (x >= 0 && x + LANES <= width)
        return times_alpha(load_vector(row + 4 * x), channels);
    int32_t words[LANES];
    for (int lane = 0; lane < LANES; lane++)
        memcpy(words + lane, row + 4 * fk_clamp(x + lane, 0, width - 1), 4);
    return times_alpha(load_vector(words), channels);
}

INLINE uint32_t lanes_inside(int64_t x, int64_t width) {
    return first_lanes(fk_max(0, width - x)) & ~first_lanes(fk_max(0, -x));
}

// Less at edges, which hide errors and which dots would blur, and on flat areas.
INLINE vfloat gains_at(const fk_dithering *job, vint words, int64_t x, int64_t y, int channels) {
    if (job->strength == 0)
        return splat(0);
    vfloat steps = {0};
    UNROLL for (int side = 0; side < 4; side++) {
        const int64_t across = side < 2 ? 2 * side - 1 : 0, down = side < 2 ? 0 : 2 * side - 5;
        const vint other = pixels_at(&job->picture, x + across, y + down, channels);
        UNROLL for (int c = 0; c < channels; c++) {
            const vfloat step = level(other, c) - level(words, c);
            steps += step * step;
        }
    }
    const vfloat share = 1 / (1 + steps / (EDGE * (job->mean_error + 1)));
    const vfloat gains =
        job->strength * choose_float(mask_greater(steps, splat(0)), share, splat(FLAT_SHARE));
    const uint32_t is_clear = mask_equal(words & OPAQUE, splat_int(0));
    return choose_float(lanes_inside(x, job->picture.width) & ~is_clear, gains, splat(NO_PIXEL));
}

static void index_sums(const fk_dithering *job, dither_palette *palette) {
    for (int sum = 0; sum <= MOST_SUM; sum++)
        palette->firsts[sum] = (int16_t)job->k, palette->ends[sum] = 0;
    for (int16_t j = 0; j < job->k; j++) {
        const uint8_t *entry = job->palette + 4 * j;
        const int sum = entry[0] + entry[1] + entry[2];
        palette->firsts[sum] = (int16_t)fk_min(palette->firsts[sum], j);
        palette->ends[sum] = (int16_t)(j + 1);
    }
    for (int up = 1, down = MOST_SUM - 1; down >= 0; up++, down--) {
        palette->firsts[down] = (int16_t)fk_min(palette->firsts[down], palette->firsts[down + 1]);
        palette->ends[up] = (int16_t)fk_max(palette->ends[up], palette->ends[up - 1]);
    }
}

static void prepare_palette(const fk_dithering *job, dither_palette *palette) {
    palette->k = palette->solid = job->k;
    for (int64_t j = job->k - 1; j >= 0; j--) {
        int32_t word;
        memcpy(&word, job->palette + 4 * j, 4);
        const vint words = times_alpha(splat_int(word), job->channels);
        memcpy(palette->words + j, &words, 4);
        palette->solid -= palette->solid == j + 1 && level(words, 3)[0] == 255;
        palette->bases[j] = (float)(j % GROUP);
        for (int c = 0; c < job->channels; c++) {
            const float centred = level(words, c)[0] - 128;
            palette->factors[j][c] = -2 * GROUP * centred;
            palette->bases[j] += GROUP * centred * centred;
        }
    }
}

INLINE vint lower_key(vint a, vint b) { return (a & (a < b)) | (b & (a >= b)); }

// The lowest 256 x score + index among entries first..end.
INLINE vint lowest_key(const dither_palette *palette, const vfloat *aim, int64_t first, int64_t end,
                       int channels) {
    vint lowest = splat_int(INT32_MAX);
    for (int64_t j = first; j < end;) {
        const int32_t group = (int32_t)(j - j % GROUP);
        vfloat least[2] = {splat(0x1p24f), splat(0x1p24f)};
        const int64_t stop = fk_min(end, group + GROUP);
        _Pragma("GCC unroll 4") for (; j < stop; j++) {
            vfloat score = splat(palette->bases[j]);
            UNROLL for (int c = 0; c < channels; c++) {
                score = vfma(aim[c], splat(palette->factors[j][c]), score);
            }
            const vfloat lower = vmin(least[0], score); // two minima in turn halve the wait
            least[0] = least[1], least[1] = lower;
        }
        const vint key = __builtin_convertvector(vmin(least[0], least[1]), vint);
        const vint full = (key & -GROUP) * (256 / GROUP) + (key & (GROUP - 1)) + group;
        lowest = lower_key(lowest, full);
    }
    return lowest;
}

// The entries that may be as near to an aim as the `known` one is. Sums of colours differ by at
// most sqrt(3) times the distance, and a palette runs from dark to light, so these are few.
INLINE fk_span entries_in_reach(const dither_palette *palette, vint aim, vint known) {
    vfloat sum = {0}, squared = {0};
    UNROLL for (int c = 0; c < 3; c++) {
        const vfloat gap = level(aim, c) - level(known, c);
        sum += level(aim, c), squared += gap * gap;
    }
    const vfloat reach = vsqrt(3 * squared) + 1;
    const int64_t first = palette->firsts[fk_max(0, -(int64_t)max_lane(reach - sum))];
    const int64_t end = palette->ends[fk_min(MOST_SUM, (int64_t)max_lane(sum + reach))];
    return (fk_span){NULL, first, end - first};
}

// An opaque aim takes an opaque entry, if there is one.
INLINE vint nearest_entries(const dither_palette *palette, dither_rows *rows, uint32_t is_opaque,
                            int channels) {
    vfloat centred[4];
    UNROLL for (int c = 0; c < channels; c++) centred[c] = level(rows->aim, c) - 128;
    const fk_span near = channels == 3 && palette->k > FEW_ENTRIES
                             ? entries_in_reach(palette, rows->aim, rows->entry)
                             : (fk_span){NULL, 0, palette->k};
    rows->scored += near.count * LANES;
    if (channels == 3)
        return lowest_key(palette, centred, near.first, near.first + near.count, channels) & 255;
    const vint solid = lowest_key(palette, centred, palette->solid, palette->k, channels);
    const vint any = lower_key(solid, lowest_key(palette, centred, 0, palette->solid, channels));
    return choose(palette->solid < palette->k ? is_opaque : 0, solid, any) & 255;
}

// Each lane's next pixel, with `above` as the error that the first lane gets from the row above it.
INLINE void dither_step(const dither_palette *palette, dither_rows *rows, vint words, vfloat gains,
                        const float *above, int channels) {
    if (mask_greater(gains, splat(0)) && mask_equal(words, rows->word) != ALL_LANES) {
        rows->word = words, rows->is_entry = 0;
        for (int64_t j = 0; j < palette->k; j++)
            rows->is_entry |= mask_equal(words, (vint)splat(palette->words[j]));
    }
    const uint32_t is_pixel = mask_greater(gains, splat(NO_PIXEL));
    const uint32_t is_opaque = mask_equal(words & OPAQUE, splat_int(OPAQUE));
    vfloat owed[4], wanted[4], squared = {0};
    UNROLL for (int c = 0; c < channels; c++) {
        const vfloat from_above = (vfloat)rotate((vint)rows->passed[c], LANES - 1);
        owed[c] = choose_float(1, splat(above[c]), from_above) + 7.0f / 16 * rows->errors[0][c];
        squared += owed[c] * owed[c];
    }
    gains *= COARSE_GAIN + (FINE_GAIN - COARSE_GAIN) * SMALL_ERROR / (SMALL_ERROR + squared);
    gains =
        choose_float(is_pixel & ~rows->is_entry, gains, splat(0)); // an entry's own colour stays
    vint aim = splat_int(channels == 3 ? OPAQUE : 0);
    UNROLL for (int c = 0; c < channels; c++) {
        const vfloat share = c < 3 ? gains : choose_float(is_opaque, splat(0), gains);
        wanted[c] = vmin(vmax(level(words, c) + share * owed[c], splat(0)), splat(255));
        aim |= (vint)((vuint)rounded(wanted[c]) << 8 * c);
    }
    if (channels == 4 || mask_equal(aim, rows->aim) != ALL_LANES)
        rows->aim = aim, rows->label = nearest_entries(palette, rows, is_opaque, channels);
    const vint entries = rows->entry = (vint)lookup(palette->words, palette->k, rows->label);
    UNROLL for (int c = 0; c < channels; c++) {
        rows->errors[2][c] = rows->errors[1][c], rows->errors[1][c] = rows->errors[0][c];
        rows->errors[0][c] = choose_float(is_pixel, wanted[c] - level(entries, c), splat(0));
        rows->passed[c] = 3.0f / 16 * rows->errors[0][c] + 5.0f / 16 * rows->errors[1][c] +
                          1.0f / 16 * rows->errors[2][c];
    }
}

// LANES rows from `top`, of which those from `first` to `end` are written.
INLINE int64_t dither_stripe(const fk_dithering *job, const dither_palette *palette, int64_t top,
                             fk_span written, float (*carried)[4], int channels) {
    static const float nothing[4];
    const int64_t width = job->picture.width, last_lag = LAG * (LANES - 1);
    dither_rows rows = {0};
    rows.word = rows.aim = splat_int(1); // which no pixel times its alpha is
    rows.entry = (vint)splat(palette->words[0]);
    for (int64_t start = 0; start <= width + last_lag; start += LANES) {
        vint words[LANES], gains[LANES];
        for (int lane = 0; lane < LANES; lane++) {
            const int64_t x = start - LAG * lane, y = top + lane;
            words[lane] = pixels_at(&job->picture, x, y, channels);
            gains[lane] = (vint)gains_at(job, words[lane], x, y, channels);
        }
        transpose(words), transpose(gains);
        for (int step = 0; step < LANES; step++) {
            const int64_t x = start + step, below = x - last_lag - 1;
            const float *above = carried && x < width ? carried[x] : nothing;
            dither_step(palette, &rows, words[step], (vfloat)gains[step], above, channels);
            words[step] = rows.label;
            for (int c = 0; carried && c < channels && below >= 0 && below < width; c++)
                carried[below][c] = rows.passed[c][LANES - 1];
        }
        transpose(words);
        for (int lane = 0; lane < LANES; lane++) {
            const int64_t x = start - LAG * lane, y = top + lane, skip = fk_max(0, -x);
            const int64_t count = fk_min(LANES, width - x) - skip;
            if (y < written.first || y >= written.first + written.count || count <= 0)
                continue;
            int32_t *labels = job->labels + (y - job->first_row) * width + x + skip;
            if (count == LANES)
                store_vector(labels, words[lane]);
            else
                memcpy(labels, (const int32_t *)(words + lane) + skip, (size_t)(4 * count));
        }
    }
    return rows.scored;
}

static int64_t dither(const fk_dithering *job, int64_t top, fk_span written, float (*carried)[4]) {
    assert(job->k <= 256 && top <= written.first && (carried || job->picture.height <= LANES));
    dither_palette palette = {0};
    prepare_palette(job, &palette);
    index_sums(job, &palette);
    int64_t scored = 0;
    for (; top < written.first + written.count; top += LANES) {
        if (job->channels == 3)
            scored += dither_stripe(job, &palette, top, written, carried, 3);
        else
            scored += dither_stripe(job, &palette, top, written, carried, 4);
    }
    return scored;
}
