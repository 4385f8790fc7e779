// The register tile: a panel of rows against a few centres, as intervals around each distance.
//
// In the frame, D = |x|^2 + |c|^2 - 2 x.c, with both norms cached. A *score* is the part that
// depends on the centre, less its margin, so that the lowest score has the lowest lower bound.
//
// Float tile. With u = 2^-24, rounding x and c costs 4u |x||c|. Each of the three sums of d terms
// is added in blocks or lanes, so that no term meets more than h = min(d, 64 + d / LANES)
// additions, and costs (h + 1) u times its magnitude; joining them costs 2u (|x| + |c|)^2. The
// deciding distance's own error is far below u. All of it is under (h + 8) u (|x| + |c|)^2, and so
//     R (|x|^2 + |c|^2),  R = frame.rounding = 2 (h + 8) u / (1 - (h + 8) u).
// The short tile adds to R, as shorts.h derives.
//
// Screen. With x = x' + r and c = c' + e, where x' and c' are what the codes stand for,
//     x.c = x'.c' + r.c + x'.e,  so  |x.c - x'.c'| <= |r| |c| + (|x| + |r|) |e|
// by Cauchy-Schwarz. The integer part of x'.c' is exact, and the float margin covers the rest.
#pragma once

#include "pack.h"

typedef enum { NARROW_FLOAT, WIDE_FLOAT, SHORTS, SCREEN } tile_kind;

// One copy of `body` for each kind of tile and height of panel.
#define BY_TILE(book, vectors, body, ...)                                                          \
    ((book)->screen                    ? BY_HEIGHT(vectors, body, SCREEN, __VA_ARGS__)             \
     : (book)->filter == FK_SHORT_TILE ? BY_HEIGHT(vectors, body, SHORTS, __VA_ARGS__)             \
     : (book)->words > FK_SUM_COLUMNS  ? BY_HEIGHT(vectors, body, WIDE_FLOAT, __VA_ARGS__)         \
                                       : BY_HEIGHT(vectors, body, NARROW_FLOAT, __VA_ARGS__))
#define BY_HEIGHT(vectors, body, kind, ...)                                                        \
    ((vectors) == 1 ? body(kind, 1, __VA_ARGS__) : body(kind, PANEL_VECTORS, __VA_ARGS__))

INLINE void add_products(int vectors, int width, const int32_t *packed, int64_t words, int64_t word,
                         const panel *rows, vfloat sums[][PANEL_VECTORS]) {
    const int64_t end = fk_min(word + FK_SUM_COLUMNS, words);
    do {
        vint row[PANEL_VECTORS];
        UNROLL for (int v = 0; v < vectors; v++) row[v] = in_register(rows->words[word][v]);
        UNROLL for (int c = 0; c < width; c++) {
            const vfloat center = (vfloat)splat_int(packed[c / 4 * 4 * words + 4 * word + c % 4]);
            UNROLL for (int v = 0; v < vectors; v++) {
                sums[c][v] = vfma((vfloat)row[v], center, sums[c][v]);
            }
        }
    } while (++word < end);
}

INLINE void float_scores(bool wide, int vectors, int width, const fk_codebook *book, int64_t slot,
                         const panel *rows, vfloat scores[][PANEL_VECTORS]) {
    const int64_t words = book->words;
    const int32_t *packed = book->packed + slot * words;
    UNROLL for (int c = 0; c < width; c++) {
        UNROLL for (int v = 0; v < vectors; v++) scores[c][v] = splat(book->terms[slot + c].bias);
    }
    if (!wide)
        add_products(vectors, width, packed, words, 0, rows, scores);
    for (int64_t word = 0; wide && word < words; word += FK_SUM_COLUMNS) {
        vfloat block[TILE_CENTERS][PANEL_VECTORS] = {0};
        add_products(vectors, width, packed, words, word, rows, block);
        UNROLL for (int c = 0; c < width; c++) {
            UNROLL for (int v = 0; v < vectors; v++) scores[c][v] += block[c][v];
        }
    }
}

INLINE void short_scores(int vectors, int width, const fk_codebook *book, int64_t slot,
                         const panel *rows, vfloat scores[][PANEL_VECTORS]) {
    const int64_t words = book->words;
    const int32_t *packed = book->packed + slot * words;
    vint dots[TILE_CENTERS][PANEL_VECTORS] = {0};
    int64_t word = 0;
    do {
        UNROLL for (int c = 0; c < width; c++) {
            const vint center = splat_int(packed[c / 4 * 4 * words + 4 * word + c % 4]);
            UNROLL for (int v = 0; v < vectors; v++) {
                dots[c][v] = dot2(dots[c][v], rows->words[word][v], center);
            }
        }
    } while (++word < words);
    UNROLL for (int c = 0; c < width; c++) {
        const fk_center_terms *terms = book->terms + slot + c;
        UNROLL for (int v = 0; v < vectors; v++) {
            const vfloat dot = __builtin_convertvector(dots[c][v], vfloat) * rows->terms[v].step;
            scores[c][v] = vfma(dot, splat(terms->step), splat(terms->bias));
        }
    }
}

INLINE void add_bundle(int vectors, int width, int count, const int32_t *packed, int64_t stride,
                       int64_t word, const panel *rows, vint dots[][PANEL_VECTORS]) {
    UNROLL for (int c = 0; c < width; c++) {
        UNROLL for (int v = 0; v < vectors; v++) {
            vint row[DOT_BUNDLE], center[DOT_BUNDLE];
            UNROLL for (int i = 0; i < count; i++) {
                row[i] = rows->words[word + i][v];
                center[i] = splat_int(packed[c / 4 * stride + 4 * (word + i) + c % 4]);
            }
            dots[c][v] = dot_bundle(dots[c][v], row, center, count);
        }
    }
}

INLINE void add_dots(int vectors, int width, const int32_t *packed, int64_t stride, int64_t words,
                     const panel *rows, vint dots[][PANEL_VECTORS]) {
    int64_t word = 0;
    for (; DOT_BUNDLE > 1 && word + DOT_BUNDLE <= words; word += DOT_BUNDLE)
        add_bundle(vectors, width, DOT_BUNDLE, packed, stride, word, rows, dots);
    if (DOT_BUNDLE > 1 && word == words)
        return;
    do
        add_bundle(vectors, width, 1, packed, stride, word, rows, dots);
    while (++word < words);
}

// Some centres' terms, one to a lane.
typedef struct {
    vfloat bias, step, sum, norm, loss;
} center_factors;

INLINE vfloat screen_score(vint dot, const lane_terms *row, center_factors center) {
    vfloat score = vfma(__builtin_convertvector(dot, vfloat) * row->step, center.step, center.bias);
    score = vfma(row->middle, center.sum, score);
    score = vfma(row->loss, center.norm, score);
    return vfma(row->length, center.loss, score);
}

INLINE void screen_scores(int vectors, int width, const fk_codebook *book, int64_t slot,
                          const panel *rows, vfloat scores[][PANEL_VECTORS]) {
    const int64_t words = book->words, stride = 4 * book->planes * words;
    const int32_t *packed = book->packed + slot / 4 * stride;
    const fk_center_terms *terms = book->terms + slot;
    vint dots[TILE_CENTERS][PANEL_VECTORS];
    UNROLL for (int c = 0; c < width; c++) {
        UNROLL for (int v = 0; v < vectors; v++) dots[c][v] = splat_int(terms[c].first_dot);
    }
    add_dots(vectors, width, packed, stride, words, rows, dots);
    if (width <= 4 && book->planes > 1) {
        UNROLL for (int c = 0; c < width; c++) {
            UNROLL for (int v = 0; v < vectors; v++) dots[c][v] *= FK_PLANE_RATIO;
        }
        add_dots(vectors, width, packed + 4 * words, stride, words, rows, dots);
    }
    UNROLL for (int c = 0; c < width; c++) {
        const center_factors center = {splat(terms[c].bias), splat(terms[c].step),
                                       splat(terms[c].sum), splat(terms[c].norm),
                                       splat(terms[c].loss)};
        UNROLL for (int v = 0; v < vectors; v++) {
            scores[c][v] = screen_score(dots[c][v], &rows->terms[v], center);
        }
    }
}

// The two lowest scores so far, and whose the lowest is.
typedef struct {
    vfloat first, second;
    vint label;
} podium;

// Scores `width` centres, then either ranks them into `best` or stores them in `all`.
INLINE void run_tile(tile_kind kind, int vectors, int width, const fk_codebook *book, int64_t slot,
                     const panel *rows, podium *best, vfloat all[][PANEL_VECTORS]) {
    vfloat scores[TILE_CENTERS][PANEL_VECTORS];
    if (kind == SCREEN)
        screen_scores(vectors, width, book, slot, rows, scores);
    else if (kind == SHORTS)
        short_scores(vectors, width, book, slot, rows, scores);
    else
        float_scores(kind == WIDE_FLOAT, vectors, width, book, slot, rows, scores);
    UNROLL for (int c = 0; c < width; c++) {
        UNROLL for (int v = 0; v < vectors; v++) {
            const vfloat score = scores[c][v];
            if (best) {
                const vint label = splat_int(book->terms[slot + c].label);
                best[v].label = choose_less(score, best[v].first, label, best[v].label);
                best[v].second = vmin(vmax(score, best[v].first), best[v].second);
                best[v].first = vmin(score, best[v].first);
            } else {
                all[c][v] = score;
            }
        }
    }
}

INLINE void run_tiles(tile_kind kind, int vectors, const fk_codebook *book, int64_t first,
                      int64_t end, const panel *rows, podium *best, vfloat all[][PANEL_VECTORS]) {
    assert(first % 4 == 0 && !book->sketches && (book->screen || book->planes == 1));
    int64_t slot = first;
    for (; TILE_CENTERS > 4 && book->planes == 1 && slot + TILE_CENTERS - 4 < end;
         slot += TILE_CENTERS)
        run_tile(kind, vectors, TILE_CENTERS, book, slot, rows, best,
                 best ? NULL : all + (slot - first));
    for (; slot + 2 < end; slot += 4)
        run_tile(kind, vectors, 4, book, slot, rows, best, best ? NULL : all + (slot - first));
    if (slot < end)
        run_tile(kind, vectors, 2, book, slot, rows, best, best ? NULL : all + (slot - first));
}

INLINE void rank_as(tile_kind kind, int vectors, const fk_codebook *book, int64_t first,
                    int64_t end, const panel *rows, podium *out) {
    podium best[PANEL_VECTORS];
    UNROLL for (int v = 0; v < vectors; v++) {
        best[v] = (podium){splat(INFINITY), splat(INFINITY), {0}};
    }
    run_tiles(kind, vectors, book, first, end, rows, best, NULL);
    UNROLL for (int v = 0; v < vectors; v++) out[v] = best[v];
}

// The fused distance and argmin over slots first..end.
static void rank_centers(const fk_codebook *book, int64_t first, int64_t end, const panel *rows,
                         int vectors, podium *out) {
    BY_TILE(book, vectors, rank_as, book, first, end, rows, out);
}

// Every score of slots first..end.
static void score_centers(const fk_codebook *book, int64_t first, int64_t end, const panel *rows,
                          int vectors, vfloat all[][PANEL_VECTORS]) {
    BY_TILE(book, vectors, run_tiles, book, first, end, rows, NULL, all);
}

INLINE uint32_t tame_lanes(const lane_terms *row) {
    return mask_greater(splat(WILD_ROW), row->squared_norm);
}

// The least that the squared distance with this score can be.
INLINE vfloat lower_bound(const fk_frame *frame, const lane_terms *row, vfloat score) {
    const vfloat lower =
        score + vfma(row->squared_norm, splat(1 - frame->rounding), splat(-frame->floor));
    return choose_float(tame_lanes(row), vmax(lower, splat(0)), splat(0));
}

// The most that it can be: two margins above the lower bound. The float tile is spared looking up
// the centre's norm: since |c|^2 <= 2 |x|^2 + 2 D, its margin is under R (3 |x|^2 + 2 D).
INLINE vfloat upper_bound(bool screen, const fk_frame *frame, const lane_terms *row, vfloat lower,
                          vfloat center_norm, vfloat center_loss) {
    const float rounding = frame->rounding;
    vfloat upper = lower + 2 * frame->floor;
    if (screen) {
        upper += 2 * rounding * vfma(center_norm, center_norm, row->squared_norm) +
                 4 * vfma(row->loss, center_norm, row->length * center_loss);
        upper *= 1 + 0x1p-21f;
    } else {
        upper = vfma(row->squared_norm, splat(6 * rounding), upper) * (1 / (1 - 4 * rounding));
    }
    const uint32_t tame = tame_lanes(row) & mask_greater(splat(WILD_CENTER_BOUND / 4), lower);
    return choose_float(tame, upper, splat(INFINITY));
}
