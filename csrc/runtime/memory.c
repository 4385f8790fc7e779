// Checked allocation. Large blocks ask for huge pages, whose first touch is many times cheaper.
#include <stdlib.h>
#include <string.h>
#ifdef __linux__
#include <sys/mman.h>
#endif

#include "runtime.h"

enum { CACHE_LINE = 64, HUGE_PAGE = 2 << 20 };

// Small allocations share a block, unless the address sanitizer is to watch each one's ends.
#ifdef __SANITIZE_ADDRESS__
enum { SHARED_BYTES = 0 };
#else
enum { SHARED_BYTES = 16 << 10 };
#endif

struct fk_allocation {
    struct fk_allocation *earlier;
};

static char *allocate_block(fk_arena *arena, size_t bytes) {
    const size_t alignment = bytes >= HUGE_PAGE / 2 ? HUGE_PAGE : CACHE_LINE;
    bytes = (bytes + alignment - 1) & ~(alignment - 1);
    struct fk_allocation *block = malloc(sizeof *block + alignment + bytes);
    if (!block) {
        arena->failed = true;
        return NULL;
    }
    block->earlier = arena->last;
    arena->last = block;
    char *start = (char *)(block + 1);
    start += -(uintptr_t)start & (alignment - 1);
#ifdef MADV_HUGEPAGE
    if (alignment == HUGE_PAGE)
        madvise(start, bytes, MADV_HUGEPAGE); // only advice, so a refusal is fine
#endif
    return start;
}

void *fk_allocate(fk_arena *arena, int64_t count, size_t size) {
    size_t bytes;
    if (count < 0 || __builtin_mul_overflow((size_t)count, size, &bytes) || bytes > SIZE_MAX / 2) {
        arena->failed = true;
        return NULL;
    }
    bytes = (bytes + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
    if (bytes >= arena->spare_bytes) {
        if (bytes + 1 > SHARED_BYTES / 2)
            return allocate_block(arena, bytes);
        arena->spare = allocate_block(arena, SHARED_BYTES);
        arena->spare_bytes = arena->spare ? SHARED_BYTES : 0;
        if (!arena->spare)
            return NULL;
    }
    arena->spare += bytes, arena->spare_bytes -= bytes;
    return arena->spare - bytes;
}

void *fk_allocate_zeros(fk_arena *arena, int64_t count, size_t size) {
    void *start = fk_allocate(arena, count, size);
    return start ? memset(start, 0, (size_t)count * size) : NULL;
}

void fk_release(fk_arena *arena) {
    // The arena may live inside one of its own blocks.
    struct fk_allocation *block = arena->last;
    *arena = (fk_arena){0};
    while (block) {
        struct fk_allocation *earlier = block->earlier;
        free(block);
        block = earlier;
    }
}
