# The solvers for one column and for size limits. Part of _core.pyx.

def cut_line(values, weights, double penalty, int threads):
    cdef int64_t n = len(values)
    edges = empty(n + 1, int64)
    cdef fk_classes classes = fk_classes(0, longs(edges, 0), 0)
    cdef double *points = doubles(values, n)
    cdef double *masses = doubles(weights, n)
    cdef fk_team team = team_of(threads)
    with nogil:
        status = fk_cut_line(points, masses, n, penalty, &team, &classes)
    check(status)
    return edges[: classes.count + 1].copy(), classes.inertia


def keep_limits(data, centers, int64_t fewest, int64_t most, prices, near, costs):
    cdef fk_matrix matrix = matrix_of(data, False)
    cdef int64_t k = len(centers), count = near.shape[1]
    labels = empty(matrix.n, int32)
    cdef fk_top listed = fk_top(count, ints(near, matrix.n * count), doubles(costs, matrix.n * count))
    cdef fk_transport problem = fk_transport(
        matrix, doubles(centers, k * matrix.d), k, fewest, most, doubles(prices, k), listed,
        ints(labels, 0))
    cdef fk_team team = team_of(1)
    with nogil:
        status = fk_keep_limits(&problem, &team)
    check(status)
    return labels
