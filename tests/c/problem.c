#include "problem.h"

char current[200];
static int64_t passed, failed;

void check(bool holds, const char *what, const char *file, int line) {
    passed += holds;
    if (!holds && failed++ < 20)
        printf("%s:%d: %s fails for %s\n", file, line, what, current);
}

int report(void) {
    printf("%lld passed, %lld failed\n", (long long)passed, (long long)failed);
    return failed != 0 || passed == 0;
}

double uniform(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005 + 1442695040888963407;
    return (double)(state >> 11) * 0x1p-53;
}

void *array(int64_t count, size_t size) { return calloc((size_t)count, size); }

double squared(const double *a, const double *b, int64_t d) {
    double sum = 0;
    for (int64_t i = 0; i < d; i++)
        sum += (a[i] - b[i]) * (a[i] - b[i]);
    return sum;
}

bool is_close(double a, double b, double tolerance) { return fabs(a - b) <= tolerance * fabs(b); }

// Writes one random value other than zero, and returns what it is.
static double store_value(fk_element type, char *at) {
    const double x = 1 + 40 * floor(3 * uniform()) + 45 * uniform();
    const float single = (float)x;
    const int exponent = (int)(4 * uniform()), whole = (int)x;
    const uint16_t half = (uint16_t)((15 + exponent) << 10 | 7 * whole);
    const uint16_t brain = (uint16_t)((whole % 5 == 0) << 15 | (127 + exponent) << 7 | whole);
    switch (type) {
    case FK_FLOAT64:
        return memcpy(at, &x, 8), x;
    case FK_FLOAT32:
        return memcpy(at, &single, 4), single;
    case FK_FLOAT16:
        return memcpy(at, &half, 2), ldexp(1 + 7 * whole / 1024.0, exponent);
    case FK_BFLOAT16:
        return memcpy(at, &brain, 2), ldexp(1 + whole / 128.0, exponent) * (whole % 5 ? 1 : -1);
    case FK_UINT8:
        return *(uint8_t *)at = (uint8_t)(2 * whole);
    case FK_INT8:
        return *(int8_t *)at = (int8_t)(exponent ? whole : -2 - whole);
    case FK_ELEMENT_COUNT:
        break;
    }
    abort();
}

problem make_problem(int64_t n, int64_t d, int64_t k, fk_element type, variety kind) {
    const int64_t size = fk_facts_of(type).bytes;
    const int64_t row_stride = kind.by_column ? size : d * size;
    const int64_t column_stride = kind.by_column ? n * size : size;
    char *data = array(n * d, (size_t)size);
    problem p = {.matrix = {.data = data,
                            .n = n,
                            .d = d,
                            .row_stride = row_stride,
                            .column_stride = column_stride,
                            .type = type,
                            .cosine = kind.cosine},
                 .values = array(n * d, 8),
                 .weights = kind.weighted ? array(n, 8) : NULL,
                 .n = n,
                 .d = d,
                 .k = k};
    for (int64_t i = 0; i < n; i++) {
        double *row = p.values + i * d, length = 0;
        for (int64_t c = 0; c < d; c++) {
            row[c] = store_value(type, data + i * row_stride + c * column_stride);
            length = hypot(length, row[c]);
        }
        for (int64_t c = 0; kind.cosine && c < d; c++)
            row[c] /= length;
        if (kind.weighted)
            p.weights[i] = i % 5 == 4 ? 0 : uniform();
    }
    return p;
}

void free_problem(problem *p) { free((void *)p->matrix.data), free(p->values), free(p->weights); }

int32_t nearest(const problem *p, int64_t row, const double *centers) {
    int32_t best = 0;
    double least = INFINITY;
    for (int32_t j = 0; j < p->k; j++) {
        const double distance = squared(p->values + row * p->d, centers + j * p->d, p->d);
        best = distance < least ? j : best;
        least = fmin(distance, least);
    }
    return best;
}
