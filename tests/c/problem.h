// What both checkers share: random rows whose values are known without the engine, and a verdict.
#pragma once

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fastkm.h"

#define CHECK(condition) check(condition, #condition, __FILE__, __LINE__)

typedef struct {
    fk_matrix matrix;
    double *values, *weights; // the rows in float64; under `cosine`, their directions
    int64_t n, d, k;
} problem;

typedef struct {
    bool by_column, weighted, cosine;
} variety;

extern char current[200]; // what is being checked, for the message of a failure

void check(bool holds, const char *what, const char *file, int line);
// Prints the counts, and returns the exit status.
int report(void);

double uniform(void);
void *array(int64_t count, size_t size);
double squared(const double *a, const double *b, int64_t d);
bool is_close(double a, double b, double tolerance);

// The data has no slack, so that a sanitizer sees any read past its end.
problem make_problem(int64_t n, int64_t d, int64_t k, fk_element type, variety kind);
void free_problem(problem *p);
// Of k centres, the first of equals.
int32_t nearest(const problem *p, int64_t row, const double *centers);
