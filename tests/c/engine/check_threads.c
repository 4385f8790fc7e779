// The parallel loop, beside a thread that is held up as one without a core would be.
#include <stdatomic.h>
#include <time.h>

#include "check_engine.h"
#include "runtime/runtime.h"

#define TASKS 64

typedef struct {
    double seconds[2]; // that a task takes on the first thread, and on any other
    _Atomic int runs[TASKS], helped;
    bool waits; // the first thread, until another has begun
} chores;

static void pause_for(double seconds) {
    nanosleep(&(struct timespec){0, (long)(1e9 * seconds)}, NULL);
}

static void do_chore(void *context, int64_t task, int thread) {
    chores *job = context;
    job->runs[task]++;
    job->helped += thread > 0;
    while (job->waits && !job->helped)
        pause_for(1e-5);
    if (job->seconds[thread > 0] > 0)
        pause_for(job->seconds[thread > 0]);
}

// Returns how many tasks the second thread took, or -1 if the loop began without it.
static int run_chores(chores *job) {
    const int64_t paused = fk_count_of(FK_COUNT_paused_loops);
    CHECK(fk_parallel(&team, 2, TASKS, do_chore, job) == FK_OK);
    for (int task = 0; task < TASKS; task++)
        CHECK(job->runs[task] == 1);
    return fk_count_of(FK_COUNT_paused_loops) > paused && !job->helped ? -1 : job->helped;
}

void check_threads(void) {
    snprintf(current, sizeof current, "a busy machine");
    bool has_paused = false, has_recruited = false;
    // A machine that is really busy can upset any one try.
    for (int turn = 0; turn < 20 && !(has_paused && has_recruited); turn++) {
        pause_for(0.6), pause_for(0.6); // any earlier pause is over
        CHECK(run_chores(&(chores){.seconds = {0, 0.1}, .waits = true}) > 0);
        has_paused = run_chores(&(chores){0}) == -1;
        has_recruited = run_chores(&(chores){.seconds = {2e-3, 2e-3}}) > 0;
    }
    CHECK(has_paused && has_recruited);
}
