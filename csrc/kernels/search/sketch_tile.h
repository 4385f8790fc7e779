// The tile for sketches. Rows and centres share one grid, so a score is a bare integer dot product.
//
// With x and c as codes, |x - c|^2 >= |x|^2 - 2 (score - ROUNDER): the highest score is the
// nearest. A group's last tile may reach into the next group, whose scores can only lower this
// one's bound.
#pragma once

#include "tile.h"

typedef struct {
    _Alignas(VECTOR_BYTES) char bytes[sizeof(panel) + FK_SKETCH_BYTES * PANEL_ROWS];
} sketch_panel;

// A row's `loss` here is in steps of the grid, and includes the most that any centre's is.
static const panel *pack_sketches(const row_reader *reader, const fk_codebook *book,
                                  const int32_t *positions, sketch_panel *room) {
    panel *out = (panel *)room;
    for (int v = 0; v < PANEL_VECTORS; v++, positions += LANES) {
        const char *rows[LANES], *ahead[LANES];
        find_items(reader->sketches, positions, rows);
        find_items(reader->sketches, positions + PANEL_ROWS, ahead);
        for (int offset = 0; offset < FK_SKETCH_BYTES; offset += VECTOR_BYTES)
            pack_code_block(rows, ahead, out, v, 0, offset, VECTOR_BYTES, LANES);
        const vint terms = out->words[TERMS_WORD][v];
        out->terms[v].squared_norm = __builtin_convertvector(terms % (1 << LENGTH_BITS), vfloat);
        out->terms[v].loss = sketch_loss(terms) + book->sketch_loss;
    }
    return out;
}

INLINE void sketch_scores(const fk_codebook *book, int64_t slot, const panel *rows,
                          vint scores[TILE_CENTERS][PANEL_VECTORS]) {
    assert(slot % 4 == 0);
    const int32_t *packed = book->sketches + slot * SKETCH_WORDS;
    UNROLL for (int c = 0; c < TILE_CENTERS; c++) {
        UNROLL for (int v = 0; v < PANEL_VECTORS; v++) {
            scores[c][v] = splat_int(packed[c / 4 * 4 * SKETCH_WORDS + 4 * TERMS_WORD + c % 4]);
        }
    }
    int word = 0;
    _Pragma("GCC unroll 1") for (; word + SKETCH_BUNDLE <= TERMS_WORD; word += SKETCH_BUNDLE)
        add_bundle(PANEL_VECTORS, TILE_CENTERS, SKETCH_BUNDLE, packed, 4 * SKETCH_WORDS, word, rows,
                   scores);
    if (word < TERMS_WORD)
        add_bundle(PANEL_VECTORS, TILE_CENTERS, 1, packed, 4 * SKETCH_WORDS, word, rows, scores);
}

// The highest score among some slots, and whose it is. Blanks score zero, below every other.
static void nearest_sketches(const fk_codebook *book, fk_group slots, const panel *rows,
                             podium *out) {
    podium best[PANEL_VECTORS] = {0};
    for (int64_t slot = slots.first; slot < slots.end; slot += TILE_CENTERS) {
        vint scores[TILE_CENTERS][PANEL_VECTORS];
        sketch_scores(book, slot, rows, scores);
        UNROLL for (int c = 0; c < TILE_CENTERS; c++) {
            UNROLL for (int v = 0; v < PANEL_VECTORS; v++) {
                const vfloat score = (vfloat)scores[c][v];
                best[v].label = choose_less(best[v].first, score,
                                            splat_int(book->terms[slot + c].label), best[v].label);
                best[v].first = vmax(score, best[v].first);
            }
        }
    }
    UNROLL for (int v = 0; v < PANEL_VECTORS; v++) out[v] = best[v];
}

// Any centre that scores less is farther than `distance`. The last term covers rounding.
INLINE vfloat least_score(const fk_frame *frame, const lane_terms *row, vfloat distance) {
    const vfloat reach = vfma(distance, splat(SKETCH_REACH / frame->sketch_reach), row->loss);
    return (row->squared_norm - reach * reach) / 2 + (ROUNDER - 4);
}

// The least that the distance with this score can be.
INLINE vfloat sketched_distance(const fk_frame *frame, const lane_terms *row, vfloat score) {
    const vfloat steps = vsqrt(vmax(row->squared_norm - 2 * (score - ROUNDER), splat(0)));
    return vmax(steps - (row->loss + 0x1p-8f), splat(0)) * (frame->sketch_reach / SKETCH_REACH);
}

// What a panel has found among some centres.
typedef struct {
    vfloat least[PANEL_VECTORS];     // the score that survives
    vfloat ruled_out[PANEL_VECTORS]; // the highest that did not
    vint survivors[PANEL_VECTORS];   // out: a bit for each slot
} sieve;

static void sift_sketches(const fk_codebook *book, int64_t first, int count, const panel *rows,
                          sieve *s) {
    assert(0 < count && count <= 30);
    for (int v = 0; v < PANEL_VECTORS; v++)
        s->survivors[v] = splat_int(0);
    for (int done = 0; done < count; done += TILE_CENTERS) {
        vint scores[TILE_CENTERS][PANEL_VECTORS];
        sketch_scores(book, first + done, rows, scores);
        UNROLL for (int v = 0; v < PANEL_VECTORS; v++) {
            vfloat highest = s->ruled_out[v];
            vint out_bits = {0};
            UNROLL for (int c = 0; c < TILE_CENTERS; c++) {
                const vfloat score = (vfloat)scores[c][v];
                out_bits = choose_less(score, s->least[v], out_bits | 1 << c, out_bits);
                highest = (vfloat)choose_less(score, s->least[v], (vint)vmax(score, highest),
                                              (vint)highest);
            }
            s->ruled_out[v] = highest;
            s->survivors[v] |= (out_bits ^ ((1 << TILE_CENTERS) - 1)) << done;
        }
    }
    for (int v = 0; v < PANEL_VECTORS; v++)
        s->survivors[v] &= (1 << count) - 1;
}
