// A row's *sketch*: its coordinates on the leading axes, and the length of what they leave out.
//
// Let B hold the axes, and stretch no vector. Then rest(x) = sqrt(|x|^2 - |Bx|^2) is a seminorm, so
//     |x - c|^2 = |Bx - Bc|^2 + rest(x - c)^2 >= |Bx - Bc|^2 + (rest(x) - rest(c))^2.
// That is the squared distance between two sketches. Clamping both to a box cannot raise it, and
// rounding them to one grid raises its root by their two losses at most.
//
// Float32 puts each coordinate off by R |x| / 2, with R as in tile.h; so Bx is off by 4 R |x|, and
// rest(x)^2 by under 10 R |x|^2. Both count as loss.
#pragma once

#include "encode.h"

#define PROJECTED_ROWS (TILE_CENTERS < 6 ? 6 : TILE_CENTERS) // two registers each
#define SKETCH_WORDS (FK_SKETCH_BYTES / 4)
#define TERMS_WORD (SKETCH_WORDS - 1)
// Where products share a 16-bit sum, those of two words must fit it.
#define SKETCH_BUNDLE (DOT_BUNDLE > 1 ? 2 : 1)
#define SKETCH_REACH (DOT_BUNDLE > 1 ? 63 : 127)
// A row's last word: the squared length of its codes, and above that its loss in parts of a step.
#define LENGTH_BITS 20
#define LOSS_PARTS 16
#define ENDLESS_LOSS 2047

_Static_assert(FK_AXES + 1 == 4 * TERMS_WORD && PROJECTED_ROWS <= FK_PROJECTED_ROWS, "sizes agree");

// A few rows in the frame, and their products with the axes.
typedef struct {
    float products[PROJECTED_ROWS][FK_SKETCH_BYTES];
    float squared_norms[16];
    float blocks[][PROJECTED_ROWS][LANES];
} projection;

INLINE void stage_columns(fk_element type, const char *row, const char *ahead,
                          const fk_frame *frame, projection *p, int index, vfloat squares[2],
                          int64_t column, int64_t count) {
    __builtin_prefetch(ahead + column * fk_element_size(type), 0, 2);
    const vfloat x = load_in_frame(type, row, frame->origin, frame->scale, column, count);
    add_square(squares, x);
    store_vector(p->blocks[column / LANES][index], (vint)x);
}

INLINE void stage_rows(fk_element type, const fk_matrix *matrix, const fk_frame *shared,
                       fk_span span, void *buffer, projection *p) {
    const fk_frame frame = *shared;
    for (int i = 0; i < PROJECTED_ROWS; i++) {
        const int64_t last = span.count - 1;
        const char *row = view_row(type, matrix, fk_row_at(span, fk_min(i, last)), buffer);
        const char *ahead = fk_row_address(matrix, fk_row_at(span, fk_min(i + 2, last)));
        vfloat squares[2] = {{0}, {0}};
        BY_COLUMNS(matrix->d, stage_columns, type, row, ahead, &frame, p, i, squares);
        p->squared_norms[i] = sum_lanes(squares[0] + squares[1]);
    }
}

INLINE void multiply_block(projection *p, const float *axes, int axis, size_t first, size_t end) {
    vfloat sums[PROJECTED_ROWS][2] = {0};
    size_t column = first;
    do {
        const float *values = &p->blocks[column / LANES][0][column % LANES];
        const vfloat *factors = (const vfloat *)(axes + column * FK_SKETCH_BYTES + axis);
        UNROLL for (int i = 0; i < PROJECTED_ROWS; i++) {
            UNROLL for (int v = 0; v < 2; v++) {
                sums[i][v] = vfma(splat(values[i * LANES]), factors[v], sums[i][v]);
            }
        }
    } while (++column < end);
    UNROLL for (int i = 0; i < PROJECTED_ROWS; i++) {
        UNROLL for (int v = 0; v < 2; v++)((vfloat *)(p->products[i] + axis))[v] += sums[i][v];
    }
}

// Projects the first PROJECTED_ROWS rows of the span, within the buffer.
static const projection *project_tile(const fk_matrix *matrix, const fk_frame *frame, fk_span span,
                                      void *buffer) {
    assert(span.count > 0 && fk_is_aligned(buffer) && fk_is_aligned(frame->axes));
    const int64_t d = matrix->d;
    projection *p = (projection *)((char *)buffer + fk_buffer_bytes(d));
    BY_ELEMENT(fk_read_element(matrix), stage_rows, matrix, frame, span, buffer, p);
    memset(p->products, 0, sizeof p->products);
    for (int64_t column = 0; column < d; column += FK_SUM_COLUMNS) {
        for (int axis = 0; axis < FK_SKETCH_BYTES; axis += 2 * LANES)
            multiply_block(p, frame->axes, axis, (size_t)column,
                           (size_t)fk_min(column + FK_SUM_COLUMNS, d));
    }
    return p;
}

static void project(const fk_matrix *matrix, const fk_frame *frame, fk_span span, void *buffer,
                    float *products) {
    for (int64_t i = 0; i < span.count; i += PROJECTED_ROWS) {
        const projection *p = project_tile(matrix, frame, fk_subspan(span, i, span.count), buffer);
        memcpy(products + i * FK_SKETCH_BYTES, p->products,
               (size_t)fk_min(PROJECTED_ROWS, span.count - i) * sizeof *p->products);
    }
}

INLINE float root_within(float x, float most) {
    const float root = sqrtf(x > 0 ? x : 0);
    return root < most ? root : most;
}

INLINE void round_sketch(const fk_frame *frame, const float *products, float squared_norm,
                         uint8_t *sketch) {
    const vfloat *coordinates = (const vfloat *)products;
    vfloat squares = {0}, lost = {0}, lengths = {0};
    for (int v = 0; v < FK_SKETCH_BYTES / LANES; v++)
        squares = vfma(coordinates[v], coordinates[v], squares);
    const float left = squared_norm - sum_lanes(squares),
                steps = SKETCH_REACH / frame->sketch_reach;
    const float doubt = 10 * frame->rounding * squared_norm + frame->floor;
    const float side = 2 * frame->sketch_reach, rest = root_within(left - doubt, side);
    for (int v = 0; v < FK_SKETCH_BYTES / LANES; v++) {
        const uint32_t is_rest = mask_equal(lane_numbers() + v * LANES, splat_int(FK_AXES));
        vfloat y = choose_float(is_rest, splat(rest - frame->sketch_reach), coordinates[v]) * steps;
        y = vmin(vmax(y, splat(-SKETCH_REACH)), splat(SKETCH_REACH));
        const vfloat shifted = y + ROUNDER, code = shifted - ROUNDER;
        lost = vfma(y - code, y - code, lost);
        lengths = vfma(code, code, lengths);
        store_low_bytes(sketch + v * LANES, (vint)shifted + SKETCH_REACH);
    }
    const float error =
        5 * frame->rounding * sqrtf(squared_norm) + root_within(left + doubt, side) - rest;
    // One part rounds up, and the other covers the arithmetic here.
    const float parts = (sqrtf(sum_lanes(lost)) + error * steps) * LOSS_PARTS + 2;
    const int32_t loss = parts < ENDLESS_LOSS ? (int32_t)parts : ENDLESS_LOSS;
    const int32_t terms = loss << LENGTH_BITS | (int32_t)sum_lanes(lengths);
    memcpy(sketch + 4 * TERMS_WORD, &terms, sizeof terms);
}

static void sketch_rows(const fk_matrix *matrix, const fk_frame *frame, fk_span span, void *buffer,
                        uint8_t *sketches) {
    for (int64_t first = 0; first < span.count; first += PROJECTED_ROWS) {
        const projection *p =
            project_tile(matrix, frame, fk_subspan(span, first, span.count), buffer);
        for (int64_t i = 0; i < fk_min(PROJECTED_ROWS, span.count - first); i++)
            round_sketch(frame, p->products[i], p->squared_norms[i],
                         sketches + (first + i) * FK_SKETCH_BYTES);
    }
}

// In steps of the grid.
INLINE vfloat sketch_loss(vint terms) {
    const vint parts = terms >> LENGTH_BITS;
    return choose_float(mask_equal(parts, splat_int(ENDLESS_LOSS)), splat(INFINITY),
                        __builtin_convertvector(parts, vfloat) / LOSS_PARTS);
}

// A centre's codes are signed, and its last word starts the dot product with a row's. That sum then
// has the bits of the float ROUNDER + x.c - floor(|c|^2 / 2).
static void sketch_centers(const fk_codebook *book, const fk_frame *frame, fk_span labels,
                           void *buffer) {
    const fk_matrix centers = fk_dense_matrix(book->centers, book->k, book->d);
    int32_t sketches[PROJECTED_ROWS][SKETCH_WORDS];
    for (int64_t i = 0; i < labels.count; i++) {
        if (i % PROJECTED_ROWS == 0)
            sketch_rows(&centers, frame, fk_subspan(labels, i, PROJECTED_ROWS), buffer,
                        (uint8_t *)sketches);
        const int64_t label = fk_row_at(labels, i), slot = book->slot_of[label];
        int32_t *words = sketches[i % PROJECTED_ROWS], sum = 0;
        for (int byte = 0; byte <= FK_AXES; byte++)
            sum += ((int8_t *)words)[byte] = (int8_t)(((uint8_t *)words)[byte] - SKETCH_REACH);
        book->sketch_losses[label] = sketch_loss(splat_int(words[TERMS_WORD]))[0];
        words[TERMS_WORD] = ((vint)splat(ROUNDER))[0] + sum * (DOT_ZERO_POINT - SKETCH_REACH) -
                            words[TERMS_WORD] % (1 << LENGTH_BITS) / 2;
        for (int word = 0; word < SKETCH_WORDS; word++)
            book->sketches[slot / 4 * 4 * SKETCH_WORDS + 4 * word + slot % 4] = words[word];
    }
}
