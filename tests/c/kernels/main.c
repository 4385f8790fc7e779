// check_kernels          checks every kernel for each instruction set, element, layout and metric
// check_kernels --bench  times each on one shape, too
#include <time.h>

#include "checker.h"

#define BENCH_SECONDS 0.01

static bool is_timing;
static double started;
static int64_t runs;

static double now(void) {
    struct timespec clock;
    timespec_get(&clock, TIME_UTC);
    return (double)clock.tv_sec + 1e-9 * (double)clock.tv_nsec;
}

void start_clock(void) { runs = 0, started = now(); }

bool runs_again(const char *name) {
    const double spent = now() - started;
    if (runs == 0 || (is_timing && spent < BENCH_SECONDS))
        return ++runs;
    if (is_timing)
        printf("%-22s %10.1f us  %s\n", name, 1e6 * spent / (double)runs, current);
    return false;
}

static void check_problem(const int64_t shape[3], fk_element type, variety kind) {
    problem p = make_problem(shape[0], shape[1], shape[2], type, kind);
    snprintf(current, sizeof current, "%s, %s, %d x %d, k = %d%s%s%s", fk_isa(),
             fk_facts_of(type).name, (int)p.n, (int)p.d, (int)p.k,
             kind.by_column ? ", by column" : "", kind.cosine ? ", cosine" : "",
             kind.weighted ? ", weighted" : "");
    fk_arena arena = {0};
    bench b = {.cpu = fk_cpu(), .p = &p, .matrix = &p.matrix, .arena = &arena};
    double *centers = room(&b, p.k * p.d, 8);
    for (int64_t i = 0; i < p.k * p.d; i++) // near rows, but with no ties
        centers[i] = p.values[i / p.d * 7 % p.n * p.d + i % p.d] * (1 + 0.1 * uniform());
    int64_t *list = room(&b, p.n, 8);
    for (int64_t i = 0; 2 * i < p.n; i++)
        list[i] = p.n - 1 - 2 * i;
    b.centers = centers;
    b.all = fk_all_rows(&p.matrix), b.listed = (fk_span){list, 0, (p.n + 1) / 2};
    b.buffer = room(&b, FK_BUNCH * fk_buffer_bytes(p.d), 1);
    check_rows(&b), check_search(&b), check_sums(&b), check_pairs(&b);
    if (p.d <= FK_DRAFT_COLUMNS)
        check_draft(&b);
    if (p.d <= FK_BOX_COLUMNS)
        check_tree(&b);
    if (type == FK_UINT8 && !kind.cosine && !kind.by_column)
        check_dither(&b);
    fk_release(&arena);
    free_problem(&p);
}

// A CPU gets the best set that it runs: avxvnni only where AVX-512 is missing.
static void check_choice(void) {
#ifdef __x86_64__
    snprintf(current, sizeof current, "the choice of kernels");
    fk_cpu_needs has = {~0u, ~0u, ~0u, ~0u, ~0u, 0};
    CHECK(strcmp(fk_kernels_for(has, 0)->name, "avx512") == 0);
    has.saved_state = 0x07, has.leaf7_b = 0x239ca7eb, has.leaf7_c = 0; // AVX2 and BMI, no AVX-512
    CHECK(strcmp(fk_kernels_for(has, 0)->name, "avxvnni") == 0);
    has.leaf7_1_a = ~(1u << 4);
    CHECK(strcmp(fk_kernels_for(has, 0)->name, "avx2") == 0);
    has.saved_state = 0x03; // a system that does not save 256-bit registers
    CHECK(strcmp(fk_kernels_for(has, 0)->name, "generic") == 0 && !fk_kernels_for(has, 1));
#endif
}

int main(int count, char **words) {
    static const int64_t checked[][3] = {{1, 1, 1},    {700, 2, 9}, {37, 3, 5},   {65, 4, 30},
                                         {33, 7, 13},  {50, 19, 4}, {47, 64, 25}, {35, 131, 7},
                                         {101, 67, 2}, {0}};
    static const int64_t timed[][3] = {{1024, 3, 32}, {1024, 384, 32}, {0}};
    is_timing = count > 1 && strcmp(words[1], "--bench") == 0;
    check_choice();
    for (int isa = 0; fk_available_isa(isa); isa++) {
        fk_select_isa(fk_available_isa(isa));
        printf("checking %s\n", fk_isa());
        for (const int64_t (*shape)[3] = is_timing ? timed : checked; **shape; shape++) {
            for (int variant = 0; variant < (is_timing ? 1 : 4) * FK_ELEMENT_COUNT; variant++) {
                const int form = variant / FK_ELEMENT_COUNT;
                // One column has only two directions, and so only ties.
                const variety kind = {form & 1, form == 1 || form == 2,
                                      form & 2 && (*shape)[1] > 1};
                check_problem(*shape, (fk_element)(variant % FK_ELEMENT_COUNT), kind);
            }
        }
    }
    return report();
}
