// The one parallel loop, and the only file that knows the thread runtime.
//
// It is OpenMP, but on macOS. There a second libomp beside scikit-learn's or torch's crashes the
// process, so the loop runs on the system's own libdispatch and the wheel bundles no runtime.
#include <stdatomic.h>
#include <time.h>

#ifdef _WIN32
#include <windows.h>
#define sched_yield SwitchToThread
#else
#include <pthread.h>
#include <sched.h>
#include <unistd.h>
#endif

#include "runtime.h"

#define POLL_SECONDS 0.05
#define CYCLES_PER_THREAD 20e3 // about four times the cost of waking one
#define MOST_STRETCHES 64
// On a busy machine, in seconds. A thread without a core holds a loop up for a time slice.
#define MOST_CREDIT 4e-3  // that gains can set against later waits, so that one does no harm
#define LONG_LOOP 10e-3   // from here on, a loop repays such a wait
#define PAUSE_PER_LOSS 50 // so that trying again costs a few percent
#define LONGEST_PAUSE 1.0

// Consecutive tasks.
typedef struct {
    _Alignas(64) _Atomic int64_t next;
    int64_t end;
} stretch;

typedef struct {
    fk_team *team;
    fk_task *run;
    void *context;
    int64_t threads, count;
    stretch *stretches;
    _Atomic bool stopped;
    double until;         // when the threads leave the rest of the tasks
    _Atomic int64_t busy; // nanoseconds that the threads spent on tasks, while they had a core
} loop;

static double clock_seconds(void) {
    struct timespec clock;
    timespec_get(&clock, TIME_UTC);
    return (double)clock.tv_sec + 1e-9 * (double)clock.tv_nsec;
}

static double busy_seconds(void) {
#ifdef CLOCK_THREAD_CPUTIME_ID
    struct timespec clock;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &clock);
    return (double)clock.tv_sec + 1e-9 * (double)clock.tv_nsec;
#else
    return clock_seconds();
#endif
}

static bool interrupted(fk_team *team, double now) {
    if (team->last_poll == 0 || now < team->last_poll)
        team->last_poll = now;
    if (!team->interrupted || now - team->last_poll < POLL_SECONDS)
        return false;
    team->last_poll = now;
    return team->interrupted();
}

// A thread takes its own stretch, whose rows are in its caches from the last pass, and then helps
// with the others.
static void work(loop *shared, int thread, bool is_caller) {
    _Atomic bool *stopped = shared->team->cancelled ? shared->team->cancelled : &shared->stopped;
    const double began = shared->threads > 1 ? busy_seconds() : 0;
    double now = 0;
    for (int64_t turn = 0; turn < shared->count && now < shared->until; turn++) {
        stretch *tasks = shared->stretches + (thread + turn) % shared->count;
        while (atomic_load(&tasks->next) < tasks->end && !atomic_load(stopped) &&
               now < shared->until) {
            const int64_t task = atomic_fetch_add(&tasks->next, 1);
            if (task >= tasks->end)
                break;
            shared->run(shared->context, task, thread);
            now = clock_seconds();
            if (is_caller && interrupted(shared->team, now))
                atomic_store(stopped, true);
        }
    }
    if (shared->threads > 1)
        shared->busy += (int64_t)(1e9 * (busy_seconds() - began));
}

#ifdef __APPLE__
#include <dispatch/dispatch.h>
#include <stdlib.h>

static bool forked; // libdispatch cannot be used in a forked child

static void note_fork(void) { forked = true; }

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, note_fork);
}

static void work_on_queue(void *shared, size_t thread) {
    work(shared, (int)thread, pthread_main_np());
}

static void work_together(loop *shared) {
    if (forked)
        work(shared, 0, true);
    else
        dispatch_apply_f((size_t)shared->threads, DISPATCH_APPLY_AUTO, shared, work_on_queue);
}

const char *fk_thread_runtime(void) { return "libdispatch"; }

int fk_default_threads(void) {
    const char *asked = getenv("OMP_NUM_THREADS");
    return asked && atoi(asked) > 0 ? atoi(asked) : (int)sysconf(_SC_NPROCESSORS_ONLN);
}
#else
#include <omp.h>

#ifndef _WIN32
// libgomp's threads do not survive a fork, and the child would wait for them for ever. Pausing
// ends them first; both processes start new ones on demand. Older runtimes lack the call.
#pragma weak omp_pause_resource_all

static void end_threads(void) {
    if (omp_pause_resource_all)
        omp_pause_resource_all(omp_pause_soft);
}

__attribute__((constructor)) static void watch_forks(void) {
#ifndef KMP_VERSION_MAJOR // LLVM's runtime handles forks by itself
    pthread_atfork(end_threads, NULL, NULL);
#else
    (void)end_threads;
#endif
}
#endif

static void work_together(loop *shared) {
#pragma omp parallel num_threads((int)shared->threads)
    work(shared, omp_get_thread_num(), omp_get_thread_num() == 0);
}

const char *fk_thread_runtime(void) { return "openmp"; }
int fk_default_threads(void) { return omp_get_max_threads(); }
#endif

// What threads have lately gained over one of them alone. Once they have lost more, by waiting for
// one that had no core, short loops take half as many for a while. Races only blur these figures.
static _Atomic double credit = MOST_CREDIT / 4, pause_end;
static _Atomic int paused_threads;

static void work_and_reckon(loop *shared, int threads, double start) {
    shared->threads = threads, shared->busy = 0;
    if (threads == 1) {
        work(shared, 0, true);
        return;
    }
    work_together(shared);
    const double end = clock_seconds(), loss = end - start - 1e-9 * (double)shared->busy;
    const double left = fmin(credit - loss, MOST_CREDIT);
    credit = left < 0 ? MOST_CREDIT / 16 : left;
    if (left < 0) {
        paused_threads = threads / 2;
        pause_end = end + fmin(PAUSE_PER_LOSS * loss, LONGEST_PAUSE);
    }
}

fk_status fk_parallel(fk_team *team, int threads, int64_t tasks, fk_task *run, void *context) {
    stretch stretches[MOST_STRETCHES];
    threads = (int)fk_clamp(tasks, 1, threads);
    loop shared = {.team = team,
                   .run = run,
                   .context = context,
                   .count = fk_min(threads, MOST_STRETCHES),
                   .stretches = stretches};
    for (int64_t i = 0; i < shared.count; i++) {
        atomic_init(&stretches[i].next, tasks * i / shared.count);
        stretches[i].end = tasks * (i + 1) / shared.count;
    }
    double now = threads > 1 ? clock_seconds() : 0;
    const double paused = pause_end - now; // the clock may have been set back
    const int few = paused_threads;
    if (threads > fk_max(few, 1) && 0 < paused && paused <= LONGEST_PAUSE) {
        fk_count(FK_COUNT_paused_loops, 1);
        shared.until = now + LONG_LOOP;
        work_and_reckon(&shared, few, now);
        now = clock_seconds(), tasks = 0;
        for (int64_t i = 0; i < shared.count; i++)
            tasks += fk_max(0, stretches[i].end - stretches[i].next);
    }
    shared.until = INFINITY;
    if (tasks > 0)
        work_and_reckon(&shared, threads, now);
    return (team->cancelled ? *team->cancelled : shared.stopped) ? FK_INTERRUPTED : FK_OK;
}

int fk_threads_for(const fk_team *team, double cycles) {
    const double wanted = 1 + cycles / CYCLES_PER_THREAD / 2;
    return wanted < team->threads ? (int)wanted : team->threads;
}

void fk_acquire(fk_lock *lock) {
    for (int spins = 0; atomic_exchange_explicit(lock, 1, memory_order_acquire);) {
        while (atomic_load_explicit(lock, memory_order_relaxed)) {
            if (++spins % 4096 == 0)
                sched_yield(); // the holder may be waiting for this core
        }
    }
}

void fk_unlock(fk_lock *lock) { atomic_store_explicit(lock, 0, memory_order_release); }
