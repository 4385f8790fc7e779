// Chooses the kernels at run time. This file is compiled for the oldest CPU of its architecture.
#include <string.h>

#include "runtime.h"

// CMake lists the instruction sets, best first. The last runs anywhere.
#define FK_ISA(name) extern const fk_kernels fk_kernels_##name;
#include "isas.h"
#undef FK_ISA

static const fk_kernels *const built[] = {
#define FK_ISA(name) &fk_kernels_##name,
#include "isas.h"
    NULL};

#if defined(__x86_64__)
#include <cpuid.h>

static fk_cpu_needs what_cpu_has(void) {
    fk_cpu_needs has = {0};
    unsigned a, b, c, d, last_subleaf = 0;
    if (__get_cpuid(1, &a, &b, &has.leaf1_c, &d) && has.leaf1_c & bit_OSXSAVE)
        __asm__ volatile("xgetbv" : "=a"(has.saved_state), "=d"(d) : "c"(0)); // or it is hoisted
    if (__get_cpuid_count(7, 0, &last_subleaf, &has.leaf7_b, &has.leaf7_c, &d) && last_subleaf > 0)
        __get_cpuid_count(7, 1, &has.leaf7_1_a, &b, &c, &d);
    return has;
}
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>

static fk_cpu_needs what_cpu_has(void) { return (fk_cpu_needs){.hwcap = getauxval(AT_HWCAP)}; }
#elif defined(__aarch64__) && defined(__APPLE__)
static fk_cpu_needs what_cpu_has(void) {
    return (fk_cpu_needs){.hwcap = 1 << 20}; // every Arm Mac has the dot product
}
#else
static fk_cpu_needs what_cpu_has(void) { return (fk_cpu_needs){0}; }
#endif

const fk_kernels *fk_kernels_for(fk_cpu_needs has, int index) {
    for (const fk_kernels *const *set = built; *set; set++) {
        const fk_cpu_needs needs = (*set)->needs;
        const bool lacks = needs.saved_state & ~has.saved_state || needs.leaf1_c & ~has.leaf1_c ||
                           needs.leaf7_b & ~has.leaf7_b || needs.leaf7_c & ~has.leaf7_c ||
                           needs.leaf7_1_a & ~has.leaf7_1_a || needs.hwcap & ~has.hwcap;
        if (!lacks && index-- == 0)
            return *set;
    }
    return NULL;
}

static const fk_kernels *available(int index) { return fk_kernels_for(what_cpu_has(), index); }

static const fk_kernels *selected = &fk_kernels_generic;

bool fk_select_isa(const char *name) {
    const fk_kernels *kernels;
    for (int i = 0; (kernels = available(i)); i++) {
        if (!name || strcmp(name, kernels->name) == 0) {
            selected = kernels;
            return true;
        }
    }
    return false;
}

const char *fk_available_isa(int index) {
    const fk_kernels *kernels = available(index);
    return kernels ? kernels->name : NULL;
}

const char *fk_isa(void) { return selected->name; }
const fk_kernels *fk_cpu(void) { return selected; }
