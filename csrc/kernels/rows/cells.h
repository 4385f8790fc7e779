// A table's columns, which lie in pieces of any numeric type.
#pragma once

#include <string.h>

#include "types.h"

static inline const fk_piece *piece_at(const fk_column *column, int64_t row) {
    const fk_piece *piece = column->pieces;
    for (int64_t count = column->count; count > 1; count -= count / 2)
        piece += piece[count / 2].first <= row ? count / 2 : 0;
    return piece;
}

// One that float64 cannot hold becomes NaN, and so is refused.
static inline void convert_longs(const char *from, bool is_signed, int64_t count, double *to) {
    const uint64_t shift = is_signed ? 1ull << 51 : 0;
    const double offset = 0x1p52 + (double)shift;
    uint64_t bits, seen = 0;
    for (int64_t i = 0; i < count; i++) { // short ones fit a fraction, and few CPUs convert vectors
        memcpy(&bits, from + 8 * i, 8);
        seen |= bits += shift;
        bits |= 0x4330000000000000;
        double value;
        memcpy(&value, &bits, 8);
        to[i] = value - offset;
    }
    for (int64_t i = 0; seen >> 52 && i < count; i++) {
        memcpy(&bits, from + 8 * i, 8);
        const bool is_negative = is_signed && bits >> 63;
        const uint64_t size = is_negative ? -bits : bits;
        const bool is_exact = !size || size >> __builtin_ctzll(size) >> 53 == 0;
        to[i] = !is_exact ? NAN : is_negative ? -(double)size : (double)size;
    }
}

#define CONVERT(source, target)                                                                    \
    for (int64_t i = 0; i < count; i++) {                                                          \
        source value;                                                                              \
        memcpy(&value, from + i * (int64_t)sizeof value, sizeof value);                            \
        ((target *)to)[i] = (target)value;                                                         \
    }
#define CONVERT_IF(kind_of_cell, source)                                                           \
    if (piece->kind == (kind_of_cell) && piece->bytes == sizeof(source)) {                         \
        if (type == FK_FLOAT64)                                                                    \
            CONVERT(source, double)                                                                \
        else                                                                                       \
            CONVERT(source, float)                                                                 \
    }

static inline bool is_of_type(const fk_piece *piece, fk_element type) {
    return piece->bytes == fk_element_size(type) && (piece->kind == 'f' || fk_is_byte(type));
}

// Some consecutive values of a table's column, as its `type`: in place, or else in `buffer`.
__attribute__((noinline, unused)) static const char *
view_cells(const fk_column *column, int64_t row, int64_t rows, fk_element type, char *buffer) {
    char *to = buffer;
    for (const fk_piece *piece = piece_at(column, row); rows > 0; piece++) {
        const int64_t count = fk_min(rows, piece->first + piece->count - row);
        const char *from = piece->data + (row - piece->first) * piece->bytes;
        if (is_of_type(piece, type) && count == rows && to == buffer)
            return from;
        if (is_of_type(piece, type)) {
            memcpy(to, from, (size_t)(count * piece->bytes));
        } else if (piece->kind != 'f' && piece->bytes == 8) {
            assert(type == FK_FLOAT64);
            convert_longs(from, piece->kind == 'i', count, (double *)to);
        } else {
            assert(type == FK_FLOAT64 || type == FK_FLOAT32);
            CONVERT_IF('f', float)
            CONVERT_IF('i', int32_t)
            CONVERT_IF('i', int16_t)
            CONVERT_IF('i', int8_t)
            CONVERT_IF('u', uint32_t)
            CONVERT_IF('u', uint16_t)
            CONVERT_IF('u', uint8_t)
        }
        to += count * fk_element_size(type), row += count, rows -= count;
    }
    return buffer;
}
