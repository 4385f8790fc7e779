// Two ways to settle centres that free the rows which Lloyd holds in place.
//
// A row pulls on its own centre, and so looks nearer to it than it is. Mini-batches forget that
// pull, and Hartigan's moves count it.
#include "start.h"

#define BATCH_ROWS 8 // for each centre; with fewer, updating the centres takes most of the time
#define LEAST_BATCH 48
#define MOST_BATCHES 64  // in a pass, unless
#define LARGE_BATCH 4096 // they stay this large

fk_status fk_take_batches(const fk_starter *s, fk_span span, int64_t batches, double prior,
                          const fk_partition *partition) {
    if (fk_is_drafted(s, partition->k)) {
        fk_draft_batches(s->draft, span, batches, prior, partition);
        return FK_OK;
    }
    fk_batcher batcher = fk_batcher_for(s->rows, partition->k, s->team);
    fk_status status = FK_OK;
    for (int64_t batch = 0; status == FK_OK && batch < batches; batch++) {
        const fk_span some = fk_batch_of(span, batches, batch);
        fk_partition part = *partition;
        part.labels += some.first - span.first;
        status = fk_batcher_step(&batcher, some, prior, &part, s->team);
    }
    fk_release(&batcher.plan.arena);
    return status;
}

// Small batches shake the centres out of shallow optima, but would drown faint clusters: the more
// `noise`, the larger they are. Every old centre counts as `memory` batches of an average cluster.
// Were it to count by its own size, a small cluster's centre would be noisier, and starve.
fk_status fk_shake(const fk_starter *s, double *centers, int64_t k, int64_t count, double memory,
                   double noise, int64_t *dealt, int32_t *labels) {
    const double size = fmax(LEAST_BATCH, (double)k * fmax(BATCH_ROWS, noise / 3));
    const int64_t most = k == 1 ? 1 : fk_max(MOST_BATCHES, count / LARGE_BATCH);
    const int64_t batches = fk_min(fk_max(2, (int64_t)((double)count / size)), fk_min(most, count));
    FK_SCOPED fk_arena arena = {0};
    int64_t *order = fk_allocate(&arena, batches, sizeof *order);
    FK_TRY(fk_status_of(&arena));
    fk_deal(s->n, count, batches, s->random, order, dealt);
    double weight = s->rows->weights ? 0 : (double)count;
    for (int64_t i = 0; s->rows->weights && i < count; i++)
        weight += s->rows->weights[dealt[i]];
    const double prior = k == 1 ? 0 : memory * weight / (double)(batches * k);
    return fk_take_batches(s, (fk_span){dealt, 0, count}, batches, prior,
                           &(fk_partition){k, labels, centers, NULL});
}

fk_status fk_settle(const fk_starter *s, const fk_partition *partition, double tolerance,
                    double *inertia) {
    if (fk_is_drafted(s, partition->k))
        return fk_draft_hartigan(s, partition, tolerance, inertia);
    FK_TRY(fk_take_batches(s, (fk_span){NULL, 0, s->n}, 1, 0, partition));
    return fk_transfer_rows(s->rows, partition, tolerance, s->team,
                            inertia ? inertia : &(double){0});
}

fk_status fk_hartigan(fk_rows *rows, const fk_partition *partition, double tolerance, fk_team *team,
                      double *inertia) {
    const fk_starter s = fk_starter_on(rows, team, NULL);
    return fk_settle(&s, partition, tolerance, inertia);
}
