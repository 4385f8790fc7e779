// Trees hold each row once, inside its boxes, and give it the nearest centre.
#include "checker.h"

void check_tree(const bench *b) {
    const int64_t n = b->p->n, d = b->p->d, stride = fk_round_up(n, FK_PAD) + FK_PAD;
    const fk_frame *frame = fk_choose_frame(b->arena, b->matrix, fk_read_element(b->matrix), false);
    fk_tree tree = {b->all, room(b, stride * (d + 1), 4), stride, room(b, 9, sizeof(fk_node)), 0, 9,
                    64};
    void *scratch = room(b, fk_max(4 * stride, 8 * d * FK_CHUNK_ROWS), 1);
    CALL("build_tree", b->cpu->build_tree(b->matrix, frame, &tree, scratch));
    const int32_t *order = (const int32_t *)(tree.columns + d * stride);
    for (const fk_node *node = tree.nodes; node < tree.nodes + tree.node_count; node++) {
        for (int64_t i = node->first * d; i < (node->first + node->count) * d; i++) {
            const double value =
                (row_of(b, order[i / d])[i % d] - frame->origin.doubles[i % d]) * frame->scale;
            const float held = tree.columns[i % d * stride + i / d];
            CHECK(fabs(held - value) < 1e-5 && node->low[i % d] <= held &&
                  held <= node->high[i % d]);
        }
    }

    int32_t *memory = room(b, stride + 9, 4), *seen = room(b, n, 4);
    fk_box_search search = {.centers = b->centers,
                            .k = b->p->k,
                            .sorted_labels = memory,
                            .owners = memory + stride,
                            .moved_position = room(b, stride, 4),
                            .moved_to = room(b, stride, 4)};
    void *stack = room(b, fk_stack_entries(search.k) * (d + 1), 4);
    CALL("search_tree", memset(memory, -1, (size_t)(4 * (stride + 9))),
         b->cpu->search_tree(b->matrix, frame, &tree, &search, stack));
    CHECK(search.moved == n);
    for (int64_t i = 0; i < search.moved; i++) {
        const int32_t row = search.moved_position[i];
        CHECK(!seen[row]++ && search.moved_to[i] == nearest(b->p, row, b->centers));
    }
}
