// The table of kernels, of which each instruction set has its own.
#pragma once

#include "kernels/draft/types.h"
#include "kernels/pairs/types.h"
#include "kernels/search/types.h"
#include "kernels/sparse/types.h"
#include "kernels/sums/types.h"
#include "kernels/tree/types.h"

// The bits that a CPU must report for a set of kernels to run on it.
typedef struct {
    unsigned saved_state, leaf1_c, leaf7_b, leaf7_c, leaf7_1_a; // x86: XCR0, and CPUID's registers
    unsigned long hwcap;                                        // Arm: AT_HWCAP
} fk_cpu_needs;

#define FK_X86_AVX2(more_state, more_leaf7_b)                                                      \
    .saved_state = 0x06 | (more_state),                                                            \
    .leaf1_c = bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C | bit_POPCNT,                            \
    .leaf7_b = bit_AVX2 | bit_BMI | bit_BMI2 | (more_leaf7_b)

// `buffer` is fk_buffer_bytes(d) of scratch; `scratch` is scratch_bytes(...) of it.
typedef struct {
    const char *name;
    fk_cpu_needs needs;
    int lanes, tile_centers, screen_speedup, short_speedup;

    void (*read_rows)(const fk_matrix *, fk_span, double *rows);
    // A run of rows in their own type, whatever the metric.
    void (*copy_rows)(const fk_matrix *, fk_span, char *rows);
    // The largest and the smallest non-zero magnitude; the largest is NaN if any value is not
    // finite.
    void (*scan)(const fk_matrix *, fk_span, void *buffer, double *largest, double *smallest);
    // Squared distances, with the same bits on every instruction set. NULL labels are all 0.
    void (*distances)(const fk_matrix *, fk_span, const double *centers, const int32_t *labels,
                      void *buffer, double *distances);
    double (*deciding_distance)(const fk_matrix *, int64_t row, const double *center, void *buffer);
    // Adds the inner products of dense rows to the lower triangle of n x n `sums`.
    void (*add_all_pairs)(const double *rows, int64_t n, int64_t d, double *sums);

    // Codes for the screen, or for the short tile.
    void (*encode_rows)(fk_method, const fk_matrix *, const fk_frame *, fk_span, void *buffer,
                        uint8_t *codes, fk_row_terms *terms);
    void (*encode_center)(const fk_codebook *, const fk_frame *, int64_t slot, void *buffer);

    // These three take fk_projection_bytes(d) of buffer. A row has FK_SKETCH_BYTES products.
    void (*project)(const fk_matrix *, const fk_frame *, fk_span, void *buffer, float *products);
    void (*sketch_rows)(const fk_matrix *, const fk_frame *, fk_span, void *buffer,
                        uint8_t *sketches);
    void (*sketch_centers)(const fk_codebook *, const fk_frame *, fk_span labels, void *buffer);

    int64_t (*scratch_bytes)(const fk_codebook *, int64_t rows);
    void (*search)(const fk_source *, const fk_codebook *, fk_search *, void *scratch);
    // After scratch_bytes, `scratch` holds fk_contest_bytes for each row.
    void (*find_top)(const fk_source *, const fk_codebook *, fk_span, const fk_top *, fk_tally *,
                     void *scratch);
    void (*try_candidates)(const fk_source *, const fk_codebook *, fk_trial *, void *scratch);
    // Lists the rows of a run whose flags hold `bit`, and counts them. Flags are padded.
    int64_t (*list_flagged)(const uint32_t *flags, fk_span, uint32_t bit, int64_t *rows);

    void (*build_tree)(const fk_matrix *, const fk_frame *, fk_tree *, void *scratch);
    void (*search_tree)(const fk_matrix *, const fk_frame *, const fk_tree *, fk_box_search *,
                        void *stack);

    // `scratch` holds 3 + FK_BUNCH rows of float64, each padded to FK_PAD.
    void (*bisect)(const fk_matrix *, fk_bisection *, void *scratch);
    // After scratch_bytes, `scratch` holds a panel's scores and an index for every slot.
    void (*propose_transfers)(const fk_source *, const fk_codebook *, fk_proposal *, void *scratch);
    // Adds to `sum` each row's share of the way from `center`. The two may be the same array if
    // there is one row. `buffer` holds up to FK_BUNCH rows of float64.
    void (*pull)(const fk_matrix *, fk_span, const double *shares, const double *center,
                 void *buffer, double *sum);

    void (*move_rows)(const fk_matrix *, const fk_limbs *, fk_moves, void *buffer, double *totals);
    // The mean of a cluster's rows. Returns their weight, and writes nothing if that is zero.
    double (*mean)(const fk_sum_format *, const double *totals, double *mean);

    // The rows from `top` on. `carried` has zeros for each column, or is NULL if all fit the lanes.
    // Returns the pairs of a pixel and an entry that it scored.
    int64_t (*dither)(const fk_dithering *, int64_t top, fk_span written, float (*carried)[4]);

    fk_draft_kernels draft;
    fk_sparse_kernels sparse;
    const fk_pair_kernels *pairs32, *pairs64;
} fk_kernels;

// The name of one instruction set's copy of a table.
#define FK_FOR_ISA(name) FK_JOIN(name, FK_ISA)
#define FK_JOIN(name, isa) FK_PASTE(name, isa)
#define FK_PASTE(name, isa) name##_##isa
