// Mini-batch steps: some rows are labelled, and pull the centres toward them.
#include <string.h>

#include "engine.h"

fk_batcher fk_batcher_for(fk_rows *rows, int64_t k, const fk_team *team) {
    return (fk_batcher){.rows = rows,
                        .needs = {.k = k, .threads = fk_plan_threads(rows, k, team->threads)}};
}

fk_status fk_batcher_step(fk_batcher *batcher, fk_span span, double prior,
                          const fk_partition *partition, fk_team *team) {
    fk_rows *rows = batcher->rows;
    batcher->needs.count = span.count;
    FK_TRY(fk_renew_plan(&batcher->plan, rows, batcher->needs, partition->centers, team));
    memset(partition->labels, 0, (size_t)span.count * sizeof(int32_t));
    fk_pass pass = {.span = span, .labels = partition->labels};
    FK_TRY(fk_planned_pass(&batcher->plan, rows, &pass, team));
    return fk_nudge_centers(rows, span, prior, partition, team);
}
