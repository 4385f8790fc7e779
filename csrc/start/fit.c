// Whole fits, side by side: each prepares its rows, and runs a start and then Lloyd.
//
// They take the steps that src/fastkm/_fit.py takes for one problem, and so end with the same bits.
#include <stdatomic.h>

#include "start.h"

typedef struct {
    fk_problem *problems;
    const fk_fit_options *options;
    const fk_team *team;
    _Atomic bool cancelled;
} fitting;

static fk_status measure_inertia(void *run, fk_team *team, double *inertia) {
    return fk_run_inertia(run, team, inertia);
}

static fk_status plusplus(fk_rows *rows, const fk_start *start, fk_team *team) {
    const fk_matrix *matrix = &rows->source.matrix;
    FK_SCOPED fk_arena arena = {0};
    double *closest = fk_allocate(&arena, matrix->n, sizeof *closest);
    int64_t *chosen = fk_allocate(&arena, start->k, sizeof *chosen);
    FK_TRY(fk_status_of(&arena));
    FK_TRY(fk_seed(rows, start->k, start->seed, true, team, closest, chosen));
    fk_cpu()->read_rows(matrix, (fk_span){chosen, 0, start->k}, start->centers);
    return FK_OK;
}

static fk_status descend(fk_run *run, const fk_start *start, const fk_fit_options *options,
                         fk_problem *problem, fk_team *team) {
    FK_TRY(fk_run_step(run, start->centers, team));
    fk_descent first = {.rule = {.tol = 1, .scale = start->least_gain}, .max_iter = FK_START_STEPS};
    if (start->least_gain < INFINITY)
        FK_TRY(fk_run_lloyd(run, &first, team));
    fk_descent last = {.rule = {false, options->tol, INFINITY, measure_inertia, run},
                       .max_iter = options->max_iter,
                       .keeps_empty = options->keeps_empty};
    FK_TRY(fk_run_lloyd(run, &last, team));
    problem->n_iter = last.n_iter, problem->converged = last.converged;
    FK_TRY(fk_run_inertia(run, team, &problem->inertia));
    return fk_count_labels(problem->labels, problem->matrix.n, problem->k, team, problem->sizes);
}

static fk_status fit_rows(fk_rows *rows, const fk_fit_options *options, fk_problem *problem,
                          fk_team *team) {
    const int64_t n = problem->matrix.n, k = problem->k;
    const fk_sum_format format = fk_format_of(rows);
    problem->largest = rows->value_range.largest;
    FK_SCOPED fk_arena arena = {0};
    const fk_run_state state = {k, problem->centers, problem->labels,
                                fk_allocate_zeros(&arena, k * format.width, sizeof(double))};
    fk_start start = {k, n, problem->seed, fk_allocate(&arena, k * format.d, 8), INFINITY};
    FK_TRY(fk_status_of(&arena));
    FK_TRY(options->plusplus ? plusplus(rows, &start, team) : fk_auto_start(rows, &start, team));
    memset(problem->labels, -1, (size_t)n * sizeof(int32_t));
    fk_run *run;
    FK_TRY(fk_run_create(rows, &format, state, 0, team->threads, &run));
    const fk_status status = descend(run, &start, options, problem, team);
    fk_run_destroy(run);
    return status;
}

// Under `cosine`, rows of zeros are the caller's to deal with.
static fk_status refuse_blanks(const fk_matrix *matrix, fk_team *team) {
    FK_SCOPED fk_arena arena = {0};
    bool *is_blank = fk_allocate(&arena, matrix->n, sizeof *is_blank);
    FK_TRY(fk_status_of(&arena));
    FK_TRY(fk_find_blanks(matrix, team, is_blank));
    return memchr(is_blank, true, (size_t)matrix->n) ? FK_BAD_VALUE : FK_OK;
}

static void fit_one(void *context, int64_t index, int thread) {
    (void)thread;
    fitting *job = context;
    fk_problem *problem = job->problems + index;
    fk_team alone = {1, job->team->interrupted, 0, &job->cancelled};
    fk_rows *rows;
    problem->status = fk_rows_create(&problem->matrix, problem->weights, job->options->memory_limit,
                                     job->options->method, &alone, &rows);
    if (problem->status == FK_OK && problem->matrix.cosine)
        problem->status = refuse_blanks(&problem->matrix, &alone);
    if (problem->status == FK_OK)
        problem->status = fit_rows(rows, job->options, problem, &alone);
    fk_rows_destroy(rows);
}

fk_status fk_fit_many(fk_problem *problems, int64_t count, const fk_fit_options *options,
                      fk_team *team) {
    fitting job = {problems, options, team, false};
    fk_team shared = {team->threads, team->interrupted, 0, &job.cancelled};
    return fk_parallel(&shared, team->threads, count, fit_one, &job);
}
