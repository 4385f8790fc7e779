// What the files of check_engine share.
#pragma once

#include "problem.h"

extern fk_team team;

void check_labels(const problem *p, const double *centers, const int32_t *labels);
void check_means(const problem *p, const int32_t *labels, const double *means, double tolerance);
double inertia_of(const problem *p, const int32_t *labels, const double *centers);

void check_start(const problem *p, fk_rows *rows, const double *centers);
void check_whole_fits(const problem *p);
void check_start_cases(void);
void check_sparse(int64_t n, int64_t d, int64_t k, int variant);
void check_solvers(void);
void check_threads(void);
