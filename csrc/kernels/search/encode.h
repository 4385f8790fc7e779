// Rounds rows and centres for the filters, and measures what the rounding lost.
//
// Invariant: each `loss` and `norm` is at least its true value. Float32 sums of squares are off
// by a relative `rounding` at most, and by TINY_LENGTH^2 through underflow.
#pragma once

#include "mix.h"
#include "shorts.h"

typedef struct {
    vfloat low, high, squares[2];
} row_summary;

INLINE void summarize(fk_element type, const char *row, const fk_frame *frame, float *values,
                      row_summary *summary, int64_t column, int64_t count) {
    __builtin_prefetch(row + column * fk_element_size(type) + READ_AHEAD_BYTES, 0, 2);
    const vfloat x = load_in_frame(type, row, frame->origin, frame->scale, column, count);
    add_square(summary->squares, x);
    const vfloat y = load_in_frame(type, row, frame->code_origin, frame->scale, column, count);
    summary->low = vmin(y, summary->low);
    summary->high = vmax(y, summary->high);
    store_vector(values + column, (vint)y);
}

INLINE void mix_and_summarize(float *values, float *spare, int64_t d, row_summary *summary) {
    mix_columns(values, spare, d);
    vfloat low = splat(INFINITY), high = splat(-INFINITY);
    for (int64_t column = 0; column < d; column += LANES) {
        low = vmin((vfloat)load_vector(values + column), low);
        high = vmax((vfloat)load_vector(values + column), high);
    }
    summary->low = low, summary->high = high;
}

// Writes round((value - low) / step) as bytes, and adds up the squared errors.
INLINE void round_columns(const float *values, float low, float step, uint8_t *codes,
                          vfloat lost[2], int64_t column, int64_t count) {
    const vfloat y = (vfloat)load_vector(values + column) - low;
    const vfloat shifted = vfma(y, splat(1 / step), splat(ROUNDER));
    vfloat error = vfma(shifted - ROUNDER, splat(-step), y);
    if (count == LANES) {
        store_low_bytes(codes + column, (vint)shifted);
    } else {
        uint8_t last[LANES];
        store_low_bytes(last, (vint)shifted);
        store_bytes(codes + column, load_bytes(last, LANES), count);
        error = choose_float(first_lanes(count), error, splat(0));
    }
    add_square(lost, error);
}

INLINE void encode_rows_as(fk_element type, const fk_matrix *matrix, const fk_frame *shared,
                           fk_span span, void *buffer, uint8_t *codes, fk_row_terms *terms) {
    const fk_frame frame = *shared;
    const int64_t d = matrix->d;
    assert(fk_is_aligned(buffer) && (fk_is_byte(type) ? !frame.mixed : codes != NULL));
    float *values = (float *)buffer + 2 * fk_round_up(d, FK_PAD);
    for (int64_t i = 0; i < span.count; i++) {
        const char *row = view_row(type, matrix, fk_row_at(span, i), buffer);
        row_summary summary = {splat(INFINITY), splat(-INFINITY), {{0}, {0}}};
        BY_COLUMNS(d, summarize, type, row, &frame, values, &summary);
        float step = (float)frame.scale, low = type == FK_INT8 ? -128 * step : 0;
        vfloat lost[2] = {{0}, {0}};
        if (!fk_is_byte(type)) {
            if (frame.mixed)
                mix_and_summarize(values, values + fk_round_up(d, FK_PAD), d, &summary);
            low = -max_lane(-summary.low);
            step = (max_lane(summary.high) - low) / 255 + TINY_STEP;
            BY_COLUMNS(d, round_columns, values, low, step, codes + i * d, lost);
        }
        // The tile adds a few float32 terms as large as |reach| |centre|. Their rounding, and that
        // of the lines above, is less than 64 u |reach| |centre|; mixing adds 18. All counts as
        // loss.
        const float reach = sqrtf((float)d) * (fabsf(low) + 255 * step);
        const float loss =
            length_above(sum_lanes(lost[0] + lost[1]), &frame) + 82 * 0x1p-24f * reach;
        const float squared_norm =
            reach * reach < WILD_ROW ? sum_lanes(summary.squares[0] + summary.squares[1]) : NAN;
        terms[i] = (fk_row_terms){step, low + 128 * step, loss, squared_norm};
    }
}

static void encode_rows(fk_method filter, const fk_matrix *matrix, const fk_frame *frame,
                        fk_span span, void *buffer, uint8_t *codes, fk_row_terms *terms) {
    if (filter == FK_SHORT_TILE)
        BY_ELEMENT(fk_read_element(matrix), encode_shorts_as, matrix, frame, span, buffer, codes,
                   terms);
    else
        BY_ELEMENT(fk_read_element(matrix), encode_rows_as, matrix, frame, span, buffer, codes,
                   terms);
}

INLINE void frame_center(const double *center, const fk_frame *frame, float *values,
                         vfloat *squares, int64_t column, int64_t count) {
    const vfloat y = load_in_frame(FK_FLOAT64, center, frame->origin, frame->scale, column, count);
    *squares = vfma(y, y, *squares);
    store_vector(values + column, (vint)y);
}

// The finest step at which a centre's codes fit a byte, and its bundles their 16-bit sums.
static float center_step(const float *values, int64_t d) {
    vfloat top = {0};
    for (int64_t first = 0; first < d; first += fk_max(LANES, 4 * DOT_BUNDLE)) {
        vfloat sums[2] = {{0}, {0}}; // of either sign
        for (int64_t at = first; at < fk_min(first + fk_max(LANES, 4 * DOT_BUNDLE), d);
             at += LANES) {
            sums[0] += vmax((vfloat)load_vector(values + at), splat(0));
            sums[1] += vmax(-(vfloat)load_vector(values + at), splat(0));
        }
        for (int sign = 0; sign < 2; sign++) {
            vfloat sum = sums[sign];
            if (DOT_BUNDLE > 1) { // a vector is two words; the even lanes get the sums
                sum += (vfloat)rotate((vint)sum, 4);
                sum = choose_float(0x55, sum + (vfloat)rotate((vint)sum, 1), splat(0));
            }
            top = vmax(sum, top);
        }
    }
    return max_lane(top) / (128 - DOT_BUNDLE) + TINY_STEP; // rounding adds a half to each code
}

// Rounds a centre to signed codes, and returns (code origin - origin) . rounded centre.
static double encode_center_bytes(const fk_codebook *book, const fk_frame *frame, float *values,
                                  uint8_t *codes, fk_center_terms *terms) {
    float step = center_step(values, book->d);
    double shift = 0, sum = 0; // in the last plane's steps
    vfloat lost = {0};
    for (int plane = 0; plane < book->planes; plane++, codes += 4 * book->words) {
        step /= plane ? FK_PLANE_RATIO : 1;
        vfloat sums = lost = splat(0);
        vdouble shifts = {0};
        for (int64_t column = 0; column < book->d; column += LANES) {
            const vfloat y = (vfloat)load_vector(values + column);
            const vfloat shifted = vfma(y, splat(1 / step), splat(ROUNDER)),
                         code = shifted - ROUNDER;
            const vfloat rest = vfma(code, splat(-step), y);
            const vdoubles gap =
                load_doubles_in_frame(FK_FLOAT64, frame->code_origin.doubles, frame->origin.doubles,
                                      frame->scale, column, LANES);
            store_low_bytes(codes + column, (vint)shifted);
            store_vector(values + column, (vint)rest);
            lost = vfma(rest, rest, lost);
            sums += code; // exact: d * 127 < 2^24
            shifts += gap.low * widen_low(code) + gap.high * widen_high(code);
        }
        sum = sum * FK_PLANE_RATIO + sum_lanes(sums);
        shift = shift * FK_PLANE_RATIO + sum_double_lanes(shifts);
    }
    terms->step = -2 * step;
    terms->sum = (float)(-2 * step * sum);
    terms->first_dot =
        (int32_t)(sum * (DOT_ZERO_POINT - 128) / (book->planes > 1 ? FK_PLANE_RATIO : 1));
    terms->loss =
        -2 * length_above(sum_lanes(lost), frame) + 26 * 0x1p-24f * terms->norm; // 8, and mixing
    return shift * step;
}

// Fills one slot from the centre that its `label` names.
static void encode_center(const fk_codebook *book, const fk_frame *frame, int64_t slot,
                          void *buffer) {
    const int64_t d = book->d, padded = fk_round_up(d, FK_PAD), words = book->planes * book->words;
    const int32_t label = book->terms[slot].label;
    assert(0 <= label && label < book->k && fk_is_aligned(buffer));
    float *values = buffer;
    char *encoded = (char *)(values + padded);
    vfloat squares = {0};
    BY_COLUMNS(d, frame_center, book->centers + label * d, frame, values, &squares);
    const float squared_norm = sum_lanes(squares);

    fk_center_terms terms = {.bias = squared_norm * (1 - frame_for(book, frame).rounding),
                             .label = label};
    if (!(squared_norm < WILD_CENTER)) {
        terms.bias = WILD_CENTER_BOUND;
        memset(encoded, 0, (size_t)(4 * words));
    } else if (book->screen) {
        terms.norm = -2 * length_above(squared_norm, frame);
        if (frame->mixed)
            mix_columns(values, (float *)encoded, d);
        memset(encoded, 0, (size_t)(4 * words));
        const double shift = encode_center_bytes(book, frame, values, (uint8_t *)encoded, &terms);
        terms.bias = (float)(terms.bias - 2 * shift);
    } else if (book->filter == FK_SHORT_TILE) {
        const char *center = (const char *)(book->centers + label * d);
        terms.step =
            -2 * round_to_shorts(FK_FLOAT64, center, d, frame, (uint8_t *)encoded, 4 * padded).step;
    } else {
        for (int64_t column = 0; column < d; column += LANES)
            store_vector(encoded + 4 * column, (vint)((vfloat)load_vector(values + column) * -2));
    }
    book->terms[slot] = terms;
    book->norms[label] = terms.norm / -2;
    book->losses[label] = terms.loss / -2;
    if (book->sketches) {
        memcpy(book->packed + slot * words, encoded, (size_t)(4 * words));
        return;
    }
    int32_t *packed = book->packed + slot / 4 * 4 * words + slot % 4;
    for (int64_t word = 0; word < words; word++)
        memcpy(packed + 4 * word, encoded + 4 * word, 4);
}
