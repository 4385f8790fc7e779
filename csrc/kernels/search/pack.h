// Gathers rows into a panel, one row to a lane, so that the tile never reduces across lanes.
//
// A short panel repeats its last row; there is no remainder kernel.
#pragma once

#include "sketch.h"

#define PANEL_VECTORS 2
#define PANEL_ROWS (PANEL_VECTORS * LANES)

typedef struct {
    vfloat squared_norm, step, middle, loss, length; // the last four only for codes
} lane_terms;

typedef struct {
    lane_terms terms[PANEL_VECTORS];
    vint words[][PANEL_VECTORS];
} panel;

INLINE int64_t panel_bytes(int64_t words) {
    return (int64_t)sizeof(panel) + fk_round_up(words, LANES) * PANEL_VECTORS * VECTOR_BYTES;
}

// One item for each position of a call.
typedef struct {
    const char *base;
    int64_t stride;
    fk_span span;
} item_table;

// The rows of one kernel call, and room for those that cannot be read where they are.
typedef struct {
    const fk_source *source;
    fk_method filter;
    int64_t code_bytes; // of a row
    fk_span span;
    void *buffer;
    double *gathered;          // LANES rows
    uint8_t *spare_codes;      // by position
    fk_row_terms *spare_terms; // by position
    uint8_t *spare_sketches;   // by position
    item_table codes, terms, sketches;
} row_reader;

// Hands out consecutive pieces of scratch memory. Without a base it only measures.
typedef struct {
    char *base;
    int64_t used;
} carver;

INLINE void *carve(carver *memory, int64_t bytes) {
    void *piece = memory->base ? memory->base + memory->used : NULL;
    memory->used += fk_round_up(bytes, 64);
    return piece;
}

INLINE void carve_reader(carver *memory, row_reader *reader, const fk_codebook *book,
                         int64_t rows) {
    const int64_t d = book->d;
    reader->filter = book->filter;
    reader->code_bytes = fk_code_bytes(d, book->filter);
    const bool coded = reader->code_bytes > 0;
    reader->buffer = carve(memory, book->sketches ? fk_projection_bytes(d) : fk_buffer_bytes(d));
    reader->spare_sketches = carve(memory, book->sketches ? rows * FK_SKETCH_BYTES : 0);
    reader->gathered = carve(memory, coded ? 0 : 8 * d * LANES);
    reader->spare_codes = carve(memory, rows * reader->code_bytes);
    reader->spare_terms = carve(memory, coded ? rows * (int64_t)sizeof(fk_row_terms) : 0);
}

INLINE item_table rows_of(const row_reader *reader) {
    const fk_matrix *matrix = &reader->source->matrix;
    return (item_table){matrix->data, matrix->row_stride, reader->span};
}

INLINE void find_items(item_table table, const int32_t *positions, const char *items[LANES]) {
    if (table.span.list) {
        for (int lane = 0; lane < LANES; lane++)
            items[lane] = table.base + table.span.list[positions[lane]] * table.stride;
    } else {
        for (int lane = 0; lane < LANES; lane++)
            items[lane] = table.base + (table.span.first + positions[lane]) * table.stride;
    }
}

// Call before packing codes. Unless all of the call's codes are kept, it makes those of
// the listed positions. Returns how many it made.
static int64_t find_codes(row_reader *reader, const int32_t *positions, int64_t count) {
    const fk_source *source = reader->source;
    const fk_span span = reader->span;
    const int64_t bytes = reader->code_bytes;
    const bool kept = source->coded >= (span.list ? source->matrix.n : span.first + span.count);
    const fk_span order = kept ? span : (fk_span){NULL, 0, span.count};
    reader->codes =
        (item_table){(char *)(kept ? source->codes : reader->spare_codes), bytes, order};
    reader->terms = (item_table){(char *)(kept ? source->terms : reader->spare_terms),
                                 sizeof(fk_row_terms), order};
    if (reader->filter != FK_SHORT_TILE && fk_is_own_code(&source->matrix))
        reader->codes = rows_of(reader);
    if (kept)
        return 0;
    const bool all = 2 * count > span.count; // one call for all is then the faster
    for (int64_t i = 0; i < (all ? 1 : count); i++) {
        const int64_t at = all ? 0 : positions[i];
        encode_rows(reader->filter, &source->matrix, source->frame,
                    all ? span : fk_subspan(span, at, 1), reader->buffer,
                    reader->spare_codes + at * bytes, reader->spare_terms + at);
    }
    return all ? span.count : count;
}

// Unless the sketches are kept, it makes all of the call's. Returns how many it made.
static int64_t find_sketches(row_reader *reader) {
    const fk_source *source = reader->source;
    const fk_span span = reader->span;
    reader->sketches = (item_table){(char *)source->sketches, FK_SKETCH_BYTES, span};
    if (source->sketches)
        return 0;
    sketch_rows(&source->matrix, source->frame, span, reader->buffer, reader->spare_sketches);
    reader->sketches =
        (item_table){(char *)reader->spare_sketches, FK_SKETCH_BYTES, {NULL, 0, span.count}};
    return span.count;
}

// The first `count` words of each item, one item to a lane. `words` is padded to whole vectors.
INLINE void gather_words(const char *const items[LANES], int count, vint *words) {
    UNROLL for (int first = 0; first < count; first += LANES) {
        UNROLL for (int lane = 0; lane < LANES; lane++) {
            words[first + lane] =
                load_bytes(items[lane] + 4 * first, 4 * fk_min(LANES, count - first));
        }
        transpose(words + first);
    }
}

INLINE lane_terms gather_terms(const row_reader *reader, const int32_t *positions) {
    const char *terms[LANES];
    vint words[LANES];
    find_items(reader->terms, positions, terms);
    gather_words(terms, sizeof(fk_row_terms) / 4, words);
    const vfloat loss = (vfloat)words[2], squared_norm = (vfloat)words[3];
    if (reader->filter == FK_SHORT_TILE)
        return (lane_terms){.squared_norm = squared_norm, .step = (vfloat)words[0]};
    const vfloat length =
        vsqrt(squared_norm) * (1 + reader->source->frame->rounding) + TINY_LENGTH + loss;
    return (lane_terms){squared_norm, (vfloat)words[0], (vfloat)words[1], loss, length};
}

// Bytes past the last column are flipped too, but meet centre codes of 0.
INLINE int32_t code_flip(const row_reader *reader) {
    const bool is_signed = fk_read_element(&reader->source->matrix) == FK_INT8;
    return is_signed && reader->filter != FK_SHORT_TILE ? (int32_t)0x80808080 : 0;
}

// `kept` is a constant number of words, so that the unused part of the transpose folds away.
INLINE void pack_code_block(const char *const rows[LANES], const char *const *ahead, panel *out,
                            int vector, int32_t flip, int64_t offset, int64_t count, int kept) {
    vint block[LANES];
    UNROLL for (int lane = 0; lane < LANES; lane++) {
        block[lane] = load_bytes(rows[lane] + offset, count);
        __builtin_prefetch(ahead[lane] + offset);
    }
    transpose(block);
    UNROLL for (int i = 0; i < kept; i++) out->words[offset / 4 + i][vector] = block[i] ^ flip;
}

// A row seldom starts with a cache line, so it may end in one more than its blocks ask for.
INLINE void prefetch_byte(const char *const items[LANES], int64_t offset) {
    UNROLL for (int lane = 0; lane < LANES; lane++) __builtin_prefetch(items[lane] + offset);
}

static void pack_codes(const row_reader *reader, const int32_t *positions, panel *out, int vector) {
    const char *rows[LANES], *ahead[LANES];
    find_items(reader->terms, positions + PANEL_ROWS, ahead);
    prefetch_byte(ahead, 0);
    find_items(reader->codes, positions, rows);
    find_items(reader->codes, positions + PANEL_ROWS, ahead);
    out->terms[vector] = gather_terms(reader, positions);
    const int64_t bytes = reader->code_bytes;
    prefetch_byte(ahead, bytes - 1);
    const int32_t flip = code_flip(reader);
    int64_t offset = 0;
    for (; offset + VECTOR_BYTES <= bytes; offset += VECTOR_BYTES)
        pack_code_block(rows, ahead, out, vector, flip, offset, VECTOR_BYTES, LANES);
    const int64_t rest = bytes - offset;
    if (rest > VECTOR_BYTES / 2)
        pack_code_block(rows, ahead, out, vector, flip, offset, rest, LANES);
    else if (rest > VECTOR_BYTES / 4)
        pack_code_block(rows, ahead, out, vector, flip, offset, rest, LANES / 2);
    else if (rest > 0)
        pack_code_block(rows, ahead, out, vector, flip, offset, rest, LANES / 4);
}

INLINE vfloat pack_float_block(fk_element type, const char *const rows[LANES],
                               const char *const *ahead, const fk_frame *frame, panel *out,
                               int vector, int64_t column, int64_t count, int kept) {
    vint block[LANES];
    UNROLL for (int lane = 0; lane < LANES; lane++) {
        block[lane] =
            (vint)load_in_frame(type, rows[lane], frame->origin, frame->scale, column, count);
        for (int64_t byte = 0; byte < kept * fk_element_size(type); byte += 64)
            __builtin_prefetch(ahead[lane] + column * fk_element_size(type) + byte);
    }
    transpose(block);
    vfloat squares[2] = {{0}, {0}};
    UNROLL for (int i = 0; i < kept; i++) {
        out->words[column + i][vector] = block[i];
        squares[i % 2] = vfma((vfloat)block[i], (vfloat)block[i], squares[i % 2]);
    }
    return squares[0] + squares[1];
}

INLINE void pack_floats_as(fk_element type, const char *const rows[LANES], const char *const *ahead,
                           int64_t d, const fk_frame *shared, panel *out, int vector) {
    const fk_frame frame = *shared;
    vfloat squares = {0};
    int64_t column = 0;
    for (; column + LANES <= d; column += LANES)
        squares += pack_float_block(type, rows, ahead, &frame, out, vector, column, LANES, LANES);
    // One branch for each width of load, so that none is left inside the block.
    const int64_t rest = d - column;
    if (rest > 8 && LANES > 8)
        squares += pack_float_block(type, rows, ahead, &frame, out, vector, column, rest, LANES);
    else if (rest > 4 && LANES > 4)
        squares += pack_float_block(type, rows, ahead, &frame, out, vector, column, rest,
                                    fk_min(8, LANES));
    else if (rest > 2)
        squares += pack_float_block(type, rows, ahead, &frame, out, vector, column, rest, 4);
    else if (rest > 0)
        squares += pack_float_block(type, rows, ahead, &frame, out, vector, column, rest, 2);
    out->terms[vector].squared_norm = squares;
}

static void pack_floats(const row_reader *reader, const int32_t *positions, panel *out,
                        int vector) {
    const fk_matrix *matrix = &reader->source->matrix;
    const char *rows[LANES], *ahead[LANES];
    find_items(rows_of(reader), positions, rows);
    find_items(rows_of(reader), positions + PANEL_ROWS, ahead);
    prefetch_byte(ahead, (matrix->d - 1) * matrix->column_stride);
    for (int lane = 0; fk_is_gathered(matrix) && lane < LANES; lane++)
        rows[lane] = view_row(FK_FLOAT64, matrix, fk_row_at(reader->span, positions[lane]),
                              reader->gathered + lane * matrix->d);
    BY_ELEMENT(fk_read_element(matrix), pack_floats_as, rows, ahead, matrix->d,
               reader->source->frame, out, vector);
}

// A list of positions is padded for packing: the rows of the next panel are prefetched.
#define POSITION_PADDING (2 * PANEL_ROWS)

INLINE void pad_positions(int32_t *positions, int64_t count) {
    for (int i = 0; i < POSITION_PADDING; i += LANES)
        store_vector(positions + count + i, splat_int(positions[count - 1]));
}

static void pack_panel(const row_reader *reader, const int32_t *positions, int vectors,
                       panel *out) {
    assert(1 <= vectors && vectors <= PANEL_VECTORS && (uintptr_t)out % VECTOR_BYTES == 0);
    for (int vector = 0; vector < vectors; vector++, positions += LANES) {
        if (reader->code_bytes)
            pack_codes(reader, positions, out, vector);
        else
            pack_floats(reader, positions, out, vector);
    }
}

INLINE int vectors_for(int64_t rows) { return rows > LANES ? PANEL_VECTORS : 1; }
