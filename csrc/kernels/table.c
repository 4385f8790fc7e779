// One instruction set's kernels. CMake compiles this file once for each, with FK_ISA as its name.
#include "dither.h"
#include "kernels.h"
#include "kernels/draft/moves.h"
#include "kernels/rows/all_pairs.h"
#include "kernels/rows/transpose.h"
#include "kernels/search/search.h"
#include "kernels/search/top.h"
#include "kernels/search/transfer.h"
#include "kernels/search/trial.h"
#include "kernels/sparse/means.h"
#include "kernels/sparse/moves.h"
#include "kernels/sparse/screen.h"
#include "kernels/sparse/top.h"
#include "kernels/sums/bisect.h"
#include "kernels/sums/pull.h"
#include "kernels/sums/totals.h"
#include "kernels/tree/boxes.h"

_Static_assert(FK_PANEL_ROWS % PANEL_ROWS == 0 && FK_PAD % PANEL_ROWS == 0, "padding fits panels");
_Static_assert(TILE_CENTERS % 4 == 0 && SURVIVOR_BATCH % TILE_CENTERS == 0, "tiles fit batches");
_Static_assert(DOT_BUNDLE == 1 || (DOT_BUNDLE == 4 && LANES == 8), "center_step knows no other");

extern const fk_pair_kernels FK_FOR_ISA(fk_pairs32), FK_FOR_ISA(fk_pairs64);

const fk_kernels FK_FOR_ISA(fk_kernels) = {
    .name = FK_ISA_NAME,
    .needs = {CPU_NEEDS},
    .lanes = LANES,
    .tile_centers = TILE_CENTERS,
    .screen_speedup = SCREEN_SPEEDUP,
    .short_speedup = SHORT_SPEEDUP,
    .read_rows = read_rows,
    .copy_rows = copy_rows,
    .scan = scan,
    .distances = distances,
    .deciding_distance = deciding_distance,
    .add_all_pairs = add_all_pairs,
    .encode_rows = encode_rows,
    .encode_center = encode_center,
    .project = project,
    .sketch_rows = sketch_rows,
    .sketch_centers = sketch_centers,
    .scratch_bytes = scratch_bytes,
    .search = search_chunk,
    .find_top = find_top,
    .try_candidates = try_candidates,
    .list_flagged = list_flagged,
    .build_tree = build_tree,
    .search_tree = search_tree,
    .bisect = bisect,
    .propose_transfers = propose_transfers,
    .pull = pull,
    .move_rows = move_rows,
    .mean = mean,
    .dither = dither,
    .draft = {fill_draft, step_draft, transfer_draft, measure_draft, halve_draft},
    .sparse = {sparse_nearest, sparse_top, sparse_transform, sparse_distances, sparse_average,
               sparse_propose, sparse_move},
    .pairs32 = &FK_FOR_ISA(fk_pairs32),
    .pairs64 = &FK_FOR_ISA(fk_pairs64),
};
