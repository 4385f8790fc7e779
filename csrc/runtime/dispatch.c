// Chooses the kernels at run time. This file is compiled for the oldest CPU of its architecture.
#include <string.h>

#include "runtime.h"

extern const fk_kernels fk_kernels_generic, fk_kernels_avx2, fk_kernels_avx512, fk_kernels_neon;

#if defined(__x86_64__)
#include <cpuid.h>

static bool has_all(unsigned found, unsigned wanted) { return (found & wanted) == wanted; }

// Leaf 7 counts only if the operating system also saves the registers in `saved_state`.
static bool has_x86(unsigned saved_state, unsigned leaf7_b, unsigned leaf7_c) {
    unsigned a, b, c, d;
    if (!__get_cpuid(1, &a, &b, &c, &d) ||
        !has_all(c, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C | bit_POPCNT))
        return false;
    __asm__("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
    return has_all(a, saved_state) && __get_cpuid_count(7, 0, &a, &b, &c, &d) &&
           has_all(b, bit_AVX2 | bit_BMI | bit_BMI2 | leaf7_b) && has_all(c, leaf7_c);
}

static int list_kernels(const fk_kernels **list) {
    int count = 0;
    if (has_x86(0xe6, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL, bit_AVX512VNNI))
        list[count++] = &fk_kernels_avx512;
    if (has_x86(0x06, 0, 0))
        list[count++] = &fk_kernels_avx2;
    return count;
}
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>

static int list_kernels(const fk_kernels **list) {
    list[0] = &fk_kernels_neon;
    return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
}
#elif defined(__aarch64__) && defined(__APPLE__)
static int list_kernels(const fk_kernels **list) {
    list[0] = &fk_kernels_neon; // every Arm Mac has the dot product
    return 1;
}
#else
static int list_kernels(const fk_kernels **list) {
    (void)list;
    return 0;
}
#endif

static const fk_kernels *selected = &fk_kernels_generic;

static const fk_kernels *available(int index) {
    const fk_kernels *list[3];
    const int count = list_kernels(list);
    list[count] = &fk_kernels_generic;
    return index <= count ? list[index] : NULL;
}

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
