// 16-bit codes for narrow rows. Each row or centre has its own step, a fixed share of its length.
//
// So the short tile's margin has the form of the float tile's. Rounding moves a vector by under
// L = 0.51 sqrt(d) / SHORT_REACH of its length, and so D by under (2 L + L^2) (|x|^2 + |c|^2).
// By Cauchy-Schwarz, no sum of products overflows. Column j shares a word with column j + words.
#pragma once

#include "rounding.h"

#define SHORT_REACH 32767

// The frame with this codebook's margin.
INLINE fk_frame frame_for(const fk_codebook *book, const fk_frame *shared) {
    fk_frame frame = *shared;
    if (book->filter == FK_SHORT_TILE)
        frame.rounding += 1.1f * sqrtf((float)book->d) / SHORT_REACH;
    return frame;
}

INLINE void add_columns(fk_element type, const char *row, const fk_frame *frame, vfloat squares[2],
                        int64_t column, int64_t count) {
    __builtin_prefetch(row + column * fk_element_size(type) + READ_AHEAD_BYTES, 0, 2);
    add_square(squares, load_in_frame(type, row, frame->origin, frame->scale, column, count));
}

// Writes whole vectors where `room` allows, since a later row overwrites what is too much.
INLINE fk_row_terms round_to_shorts(fk_element type, const char *row, int64_t d,
                                    const fk_frame *frame, uint8_t *codes, int64_t room) {
    vfloat squares[2] = {{0}, {0}};
    BY_COLUMNS(d, add_columns, type, row, frame, squares);
    const float squared_norm = sum_lanes(squares[0] + squares[1]);
    const float length = length_above(squared_norm, frame), steps = SHORT_REACH / length;
    const int64_t words = fk_words(d, FK_SHORT_TILE);
    for (int64_t word = 0; word < words; word += LANES) {
        vuint halves[2];
        UNROLL for (int half = 0; half < 2; half++) {
            const int64_t column = word + half * words;
            const vfloat x =
                d - column >= LANES
                    ? load_in_frame(type, row, frame->origin, frame->scale, column, LANES)
                    : load_in_frame(type, row, frame->origin, frame->scale, column, d - column);
            halves[half] = (vuint)vfma(x, splat(steps), splat(ROUNDER));
        }
        const vint both = (vint)((halves[0] & 0xffff) | halves[1] << 16);
        if (4 * word + VECTOR_BYTES <= room)
            store_vector(codes + 4 * word, both);
        else
            store_bytes(codes + 4 * word, both, room - 4 * word);
    }
    return (fk_row_terms){.step = length * (1.f / SHORT_REACH), .squared_norm = squared_norm};
}

INLINE void encode_shorts_as(fk_element type, const fk_matrix *shared, const fk_frame *common,
                             fk_span span, void *buffer, uint8_t *codes, fk_row_terms *terms) {
    const fk_frame frame = *common;
    const fk_matrix matrix = *shared;
    const int64_t bytes = fk_code_bytes(matrix.d, FK_SHORT_TILE);
    for (int64_t i = 0; i < span.count; i++)
        terms[i] = round_to_shorts(type, view_row(type, &matrix, fk_row_at(span, i), buffer),
                                   matrix.d, &frame, codes + i * bytes, (span.count - i) * bytes);
}
