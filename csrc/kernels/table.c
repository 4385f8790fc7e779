// One instruction set's kernels. CMake compiles this file once for each, with FK_ISA as its name.
#include "dither.h"
#include "kernels.h"
#include "kernels/search/search.h"
#include "kernels/search/transfer.h"
#include "kernels/search/trial.h"
#include "kernels/sums/bisect.h"
#include "kernels/sums/pull.h"
#include "kernels/sums/totals.h"
#include "kernels/tree/boxes.h"

extern const fk_pair_kernels FK_FOR_ISA(fk_pairs32), FK_FOR_ISA(fk_pairs64);

const fk_kernels FK_FOR_ISA(fk_kernels) = {
    .name = FK_ISA_NAME,
    .lanes = LANES,
    .tile_centers = TILE_CENTERS,
    .screen_speedup = SCREEN_SPEEDUP,
    .read_rows = read_rows,
    .scan = scan,
    .distances = distances,
    .deciding_distance = deciding_distance,
    .encode_rows = encode_rows,
    .encode_center = encode_center,
    .scratch_bytes = scratch_bytes,
    .search = search_chunk,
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
    .pairs32 = &FK_FOR_ISA(fk_pairs32),
    .pairs64 = &FK_FOR_ISA(fk_pairs64),
};
