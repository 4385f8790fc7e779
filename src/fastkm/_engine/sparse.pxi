# Sparse rows, and points that are indexed by column. Part of _core.pyx.

cdef class Points:
    cdef fk_points *points
    cdef readonly tuple shape

    def __dealloc__(self):
        fk_points_destroy(self.points)

    def by_columns(self):
        starts = empty(self.shape[1] + 1, int64)
        cdef int64_t count = fk_points_list(self.points, longs(starts, 0), NULL, NULL)
        labels, values = empty(count + 1, int32), empty(count + 1)
        count = fk_points_list(self.points, longs(starts, 0), ints(labels, 0), doubles(values, 0))
        return values[:count], labels[:count], starts


cdef class Sparse:
    cdef fk_sparse *rows
    cdef int64_t n
    cdef int threads
    cdef bint cosine
    cdef readonly object view, values

    def __init__(self, view, bint cosine, int threads, name="X"):
        self.n, self.threads, self.cosine = len(view), threads, cosine
        cdef fk_status status = self.read(view)
        if status == FK_REPEATED_INDEX:
            status = self.read(view.summed())
        if status == FK_BAD_INDEX:
            raise view.damage(name)
        if status == FK_BAD_VALUE:
            raise bad_value_error(self.view, name, cosine)
        check(status)

    cdef fk_status read(self, view) except *:
        self.view = view
        self.values = view.with_data(empty(len(view.data))) if self.cosine else view
        cdef fk_matrix matrix = matrix_of(view, self.cosine)
        cdef double *directions = doubles(self.values.data, 0)
        cdef fk_team team = team_of(self.threads)
        with nogil:
            status = fk_sparse_create(&matrix, directions, &team, &self.rows)
        return status

    def __dealloc__(self):
        fk_sparse_destroy(self.rows)

    def range(self):
        cdef fk_range found = fk_sparse_range(self.rows)
        return found.largest, found.quantum

    def points(self):
        cdef Points made = Points.__new__(Points)
        made.shape = self.view.shape
        cdef fk_team team = team_of(self.threads)
        with nogil:
            status = fk_points_create(self.rows, &team, &made.points)
        check(status)
        return made

    cdef assign(self, Points points, bint searches, labels, distances):
        cdef int32_t *nearest = ints(labels, self.n)
        cdef double *squared = doubles(distances, self.n)
        cdef fk_team team = team_of(self.threads)
        with nogil:
            status = fk_sparse_assign(self.rows, points.points, searches, &team, nearest, squared)
        check(status)

    def nearest(self, Points points, distances=None):
        labels = empty(self.n, int32)
        self.assign(points, True, labels, distances)
        return labels

    def top(self, Points points, int64_t count):
        labels, distances = empty((self.n, count), int32), empty((self.n, count))
        cdef fk_top top = fk_top(count, ints(labels, 0), doubles(distances, 0))
        cdef fk_team team = team_of(self.threads)
        with nogil:
            status = fk_sparse_top(self.rows, points.points, &top, &team)
        check(status)
        return labels, distances

    def distances(self, Points points, labels):
        distances = empty(self.n)
        self.assign(points, False, labels, distances)
        return distances

    def means(self, SumFormat format, weights, labels, Points previous):
        cdef Points made = Points.__new__(Points)
        made.shape, totals = previous.shape, empty(previous.shape[0])
        cdef double *masses = doubles(weights, self.n)
        cdef int32_t *given = ints(labels, self.n)
        cdef double *out = doubles(totals, 0)
        cdef fk_team team = team_of(self.threads)
        cdef fk_update update
        with nogil:
            status = fk_sparse_means_of(self.rows, &format.format, masses, given, previous.points,
                                        &team, &made.points, out, &update)
        check(status)
        return made, totals, update.shift, update.gain, update.empty

    def transform(self, Points points, indices=None, bint is_single=False, run_ends=None):
        cdef int64_t count = self.n if indices is None else len(indices)
        cdef int64_t width = points.shape[0] if run_ends is None else len(run_ends)
        distances = empty((count, width), float32 if is_single else float64)
        cdef int64_t *listed = longs(indices, count)
        cdef fk_pairs_wanted wanted = fk_pairs_wanted(
            self.cosine, is_single, longs(run_ends, width), width, address(distances, 0))
        cdef fk_team team = team_of(self.threads)
        with nogil:
            status = fk_sparse_transform(self.rows, listed, count, points.points, &wanted, &team)
        check(status)
        return distances

    def hartigan(self, weights, labels, int64_t k, double tolerance, int64_t most_passes):
        costs, others, margins = empty(self.n), empty(self.n, int32), empty(self.n)
        cdef double *masses = doubles(weights, self.n)
        cdef fk_sparse_partition partition = fk_sparse_partition(
            k, ints(labels, self.n), doubles(costs, 0), ints(others, 0), doubles(margins, 0), 0)
        cdef fk_team team = team_of(self.threads)
        with nogil:
            status = fk_sparse_hartigan(self.rows, masses, &partition, tolerance, most_passes, &team)
        check(status)
        return costs, others, margins, partition.inertia


def uniform_draws(uint64_t seed, int64_t count):
    draws = empty(count)
    cdef double *out = doubles(draws, count)
    for index in range(count):
        out[index] = fk_draw(&seed)
    return draws
