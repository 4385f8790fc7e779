// The register tile: a panel of rows against a few centres, as intervals around each distance.
//
// In the frame, D = |x|^2 + |c|^2 - 2 x.c, with both norms cached. A *score* is the part that
// depends on the centre, less its margin, so that the lowest score has the lowest lower bound.
//
// Float tile. With u = 2^-24, rounding x and c costs 4u |x||c|; each of the three sums of d terms
// costs (d + 1) u times its magnitude; joining them costs 2u (|x| + |c|)^2. The deciding
// distance's own error is far below u. All of it is under (d + 8) u (|x| + |c|)^2, and so under
//     R (|x|^2 + |c|^2),  R = frame.rounding = 2 (d + 8) u / (1 - (d + 8) u).
//
// Screen. With x = x' + r and c = c' + e, where x' and c' are what the codes stand for,
//     x.c = x'.c' + r.c + x'.e,  so  |x.c - x'.c'| <= |r| |c| + (|x| + |r|) |e|
// by Cauchy-Schwarz. The integer part of x'.c' is exact, and the float margin covers the rest.
#pragma once

#include "pack.h"

INLINE void float_scores(int vectors, int width, const fk_codebook *book, int64_t slot,
                         const panel *rows, vfloat scores[][PANEL_VECTORS]) {
    const int64_t words = book->words;
    const int32_t *packed = book->packed + slot * words;
    UNROLL for (int c = 0; c < width; c++) {
        UNROLL for (int v = 0; v < vectors; v++) scores[c][v] = splat(book->terms[slot + c].bias);
    }
    int64_t word = 0;
    do {
        UNROLL for (int c = 0; c < width; c++) {
            const vfloat center = (vfloat)splat_int(packed[c / 4 * 4 * words + 4 * word + c % 4]);
            UNROLL for (int v = 0; v < vectors; v++) {
                scores[c][v] = vfma((vfloat)rows->words[word][v], center, scores[c][v]);
            }
        }
    } while (++word < words);
}

INLINE void add_dots(int vectors, int width, const int32_t *packed, int64_t stride, int64_t words,
                     const panel *rows, vint dots[][PANEL_VECTORS]) {
    int64_t word = 0;
    do {
        UNROLL for (int c = 0; c < width; c++) {
            const vint center = splat_int(packed[c / 4 * stride + 4 * word + c % 4]);
            UNROLL for (int v = 0; v < vectors; v++) {
                dots[c][v] = dot4(dots[c][v], rows->words[word][v], center);
            }
        }
    } while (++word < words);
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
    if (width == 4 && book->planes > 1) {
        UNROLL for (int c = 0; c < width; c++) {
            UNROLL for (int v = 0; v < vectors; v++) dots[c][v] *= FK_PLANE_RATIO;
        }
        add_dots(vectors, width, packed + 4 * words, stride, words, rows, dots);
    }
    UNROLL for (int c = 0; c < width; c++) {
        UNROLL for (int v = 0; v < vectors; v++) {
            const lane_terms *row = &rows->terms[v];
            const vfloat dot = __builtin_convertvector(dots[c][v], vfloat) * row->step;
            vfloat score = vfma(dot, splat(terms[c].step), splat(terms[c].bias));
            score = vfma(row->middle, splat(terms[c].sum), score);
            score = vfma(row->loss, splat(terms[c].norm), score);
            scores[c][v] = vfma(row->length, splat(terms[c].loss), score);
        }
    }
}

// The two lowest scores so far, and whose the lowest is.
typedef struct {
    vfloat first, second;
    vint label;
} podium;

// Scores `width` centres, then either ranks them into `best` or stores them in `all`.
INLINE void run_tile(bool screen, int vectors, int width, const fk_codebook *book, int64_t slot,
                     const panel *rows, podium *best, vfloat all[][PANEL_VECTORS]) {
    vfloat scores[TILE_CENTERS][PANEL_VECTORS];
    if (screen)
        screen_scores(vectors, width, book, slot, rows, scores);
    else
        float_scores(vectors, width, book, slot, rows, scores);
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

INLINE void run_tiles(bool screen, int vectors, const fk_codebook *book, int64_t first, int64_t end,
                      const panel *rows, podium *best, vfloat all[][PANEL_VECTORS]) {
    int64_t slot = first;
    for (; book->planes == 1 && slot + TILE_CENTERS - 4 < end; slot += TILE_CENTERS)
        run_tile(screen, vectors, TILE_CENTERS, book, slot, rows, best,
                 best ? NULL : all + (slot - first));
    for (; slot < end; slot += 4)
        run_tile(screen, vectors, 4, book, slot, rows, best, best ? NULL : all + (slot - first));
}

INLINE void rank_as(bool screen, int vectors, const fk_codebook *book, int64_t first, int64_t end,
                    const panel *rows, podium *out) {
    podium best[PANEL_VECTORS];
    UNROLL for (int v = 0; v < vectors; v++) {
        best[v] = (podium){splat(INFINITY), splat(INFINITY), {0}};
    }
    run_tiles(screen, vectors, book, first, end, rows, best, NULL);
    UNROLL for (int v = 0; v < vectors; v++) out[v] = best[v];
}

// The fused distance and argmin over slots first..end.
static void rank_centers(const fk_codebook *book, int64_t first, int64_t end, const panel *rows,
                         int vectors, podium *out) {
    if (book->screen && vectors == 1)
        rank_as(true, 1, book, first, end, rows, out);
    else if (book->screen)
        rank_as(true, PANEL_VECTORS, book, first, end, rows, out);
    else if (vectors == 1)
        rank_as(false, 1, book, first, end, rows, out);
    else
        rank_as(false, PANEL_VECTORS, book, first, end, rows, out);
}

// Every score of slots first..end.
static void score_centers(const fk_codebook *book, int64_t first, int64_t end, const panel *rows,
                          int vectors, vfloat all[][PANEL_VECTORS]) {
    if (book->screen && vectors == 1)
        run_tiles(true, 1, book, first, end, rows, NULL, all);
    else if (book->screen)
        run_tiles(true, PANEL_VECTORS, book, first, end, rows, NULL, all);
    else if (vectors == 1)
        run_tiles(false, 1, book, first, end, rows, NULL, all);
    else
        run_tiles(false, PANEL_VECTORS, book, first, end, rows, NULL, all);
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

// The most that it can be: two margins above the lower bound. Since |c|^2 <= 2 |x|^2 + 2 D, the
// float margin is under R (3 |x|^2 + 2 D), which spares looking up the centre's norm.
INLINE vfloat upper_bound(bool screen, const fk_frame *frame, const lane_terms *row, vfloat lower,
                          vfloat center_norm, vfloat center_loss) {
    const float rounding = frame->rounding;
    vfloat upper = vfma(row->squared_norm, splat(6 * rounding), lower + 2 * frame->floor);
    if (screen)
        upper += 4 * vfma(row->loss, center_norm, row->length * center_loss);
    const uint32_t tame = tame_lanes(row) & mask_greater(splat(WILD_CENTER_BOUND / 4), lower);
    return choose_float(tame, upper * (1 / (1 - 4 * rounding)), splat(INFINITY));
}
