# cython: language_level=3, auto_pickle=False
"""The binding: buffers in, status out, GIL released. `_core.pyi` has the signatures."""

from cpython.buffer cimport (
    PyBUF_C_CONTIGUOUS, PyBUF_STRIDES, PyBuffer_FillInfo, PyBuffer_Release, PyObject_GetBuffer
)
from libc.math cimport INFINITY
from libc.string cimport memset

from fastkm._engine.header cimport *

from numpy import empty, float32, float64, frombuffer, int32, int64, uint8, zeros

from fastkm._base import elements, types
from fastkm._base.inputs import MIN_MAGNITUDE, bad_value_error
from fastkm._base.sparse import SparseView
from fastkm._base.table_view import TableView

cdef extern from *:
    """
    /* Runs signal handlers, and leaves what they raise for the caller of the engine to find. */
    static bool signal_raised(void) {
        PyGILState_STATE state = PyGILState_Ensure();
        const bool raised = PyErr_CheckSignals() != 0;
        PyGILState_Release(state);
        return raised;
    }
    """
    bool signal_raised() noexcept nogil

assert (types.MAX_COLUMNS, types.MAX_VALUE) == (FK_MAX_COLUMNS, FK_MAX_VALUE)
BAND_ROWS, LEAD_ROWS, START_STEPS = FK_BAND_ROWS, FK_LEAD_ROWS, FK_START_STEPS

cdef list names = [fk_facts_of(<fk_element> i).name.decode() for i in range(<int> FK_ELEMENT_COUNT)]
cdef dict element_of = {dtype: names.index(name) for dtype, name in elements.IN_PLACE.items()}
FRACTION_BITS = {name: fk_facts_of(<fk_element> names.index(name)).fraction_bits for name in names}

cdef dict kind_of = {"f": ord("f"), "i": ord("i"), "u": ord("u"), "b": ord("u")}
cdef fk_method forced_method = FK_AUTO
cdef int64_t forced_groups = 0


cdef int check(fk_status status, data=None, bint cosine=False, int64_t first_row=0) except -1:
    """The engine does not say where it met a bad value, so that is looked for in `data`."""
    if status == FK_NO_MEMORY:
        raise MemoryError("fastkm could not allocate its working memory")
    if status == FK_BAD_VALUE:
        raise ValueError("a distance overflows") if data is None else bad_value_error(
            data, "X", cosine, first_row)
    return -1 if status == FK_INTERRUPTED else 0


cdef fk_team team_of(int threads) noexcept:
    return fk_team(threads, signal_raised, 0, NULL)


cdef void *address(object array, int64_t size) except? NULL:
    """The memory of a contiguous NumPy array of at least `size` bytes, or NULL for None."""
    cdef Py_buffer view
    if array is None:
        return NULL
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS)
    cdef void *start = view.buf
    cdef bint enough = view.len >= size
    PyBuffer_Release(&view)
    if not enough:
        raise ValueError("an array is too short for the engine")
    return start


cdef double *doubles(object array, int64_t count) except? NULL:
    return <double *> address(array, 8 * count)


cdef int32_t *ints(object array, int64_t count) except? NULL:
    return <int32_t *> address(array, 4 * count)


cdef int64_t *longs(object array, int64_t count) except? NULL:
    return <int64_t *> address(array, 8 * count)


cdef object aligned(object allocate, int64_t rows, int64_t columns):
    """A float64 array that starts on a cache line, so that no vector straddles two."""
    spare = allocate(rows * columns + 8)
    cdef int64_t skip = (-<size_t> address(spare, 0) & 63) // 8
    return spare[skip : skip + rows * columns].reshape(rows, columns)


cdef const fk_column *columns_of(object table) except NULL:
    if table.bound:
        return <fk_column *> address(table.bound[0], 0)
    cdef int64_t d = len(table.pieces), first
    memory = empty(d * sizeof(fk_column) + sum(map(len, table.pieces)) * sizeof(fk_piece), uint8)
    cdef fk_column *columns = <fk_column *> address(memory, 0)
    cdef fk_piece *piece = <fk_piece *> (columns + d)
    for index, parts in enumerate(table.pieces):
        columns[<int64_t> index], first = fk_column(piece, len(parts)), 0
        for part in parts:
            dtype = part.dtype
            piece[0] = fk_piece(<char *> address(part, 0), first, len(part), kind_of[dtype.kind],
                                dtype.itemsize)
            first += piece.count
            piece += 1
    table.bound.append(memory)
    return columns


cdef fk_matrix matrix_of(object array, bint cosine) except *:
    cdef fk_matrix matrix
    cdef Py_buffer view
    memset(&matrix, 0, sizeof(matrix))
    matrix.type, matrix.cosine = <fk_element> <int> element_of[array.dtype], cosine
    if type(array) is TableView:
        matrix.n, matrix.d = array.shape
        matrix.columns, matrix.first_row = columns_of(array), array.first
        matrix.data = matrix.columns.pieces.data
    elif type(array) is SparseView:
        matrix.n, matrix.d = array.shape
        matrix.data, matrix.has_long_indices = <char *> address(array.data, 0), array.is_long
        matrix.row_starts, matrix.stored_columns = address(array.indptr, 0), address(array.indices, 0)
    else:
        PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
        matrix.data, matrix.n, matrix.d = <const char *> view.buf, view.shape[0], view.shape[1]
        matrix.row_stride, matrix.column_stride = view.strides[0], view.strides[1]
        PyBuffer_Release(&view)
    return matrix


def select_isa(name):
    if name is None:
        return fk_select_isa(NULL)
    return fk_select_isa(name.encode())


def isa():
    return fk_isa().decode()


def available_isas():
    names = []
    while fk_available_isa(len(names)):
        names.append(fk_available_isa(len(names)).decode())
    return names


def thread_runtime():
    return fk_thread_runtime().decode()


def default_threads():
    return fk_default_threads()


def counts():
    return {fk_count_name(<fk_count_kind> i).decode(): fk_count_of(<fk_count_kind> i)
            for i in range(<int> FK_COUNT_KINDS)}


def force_method(method, groups):
    global forced_method, forced_groups
    forced_method = {
        "auto": FK_AUTO, "float": FK_FLOAT_TILE, "shorts": FK_SHORT_TILE, "screen": FK_BYTE_SCREEN,
        "sketches": FK_SKETCHES, "boxes": FK_BOXES,
    }[method]
    forced_groups = groups


def weight_range(weights):
    if weights is None:
        return None
    cdef fk_range found = fk_weight_range(doubles(weights, len(weights)), len(weights))
    return found.largest, found.quantum


cdef class SumFormat:
    cdef fk_sum_format format
    cdef tuple arguments
    cdef readonly int64_t width, limb_stride, weights_at, count_at

    def __init__(self, n, d, values, weights):
        cdef fk_range weight_range
        if weights is not None:
            weight_range = fk_range(weights[0], weights[1])
        self.format = fk_sum_format_for(n, d, fk_range(values[0], values[1]),
                                NULL if weights is None else &weight_range)
        self.arguments = (n, d, values, weights)
        self.width, self.limb_stride = self.format.width, self.format.limb_stride
        self.weights_at, self.count_at = self.format.weights_at, self.format.count_at

    def __reduce__(self):
        return SumFormat, self.arguments

    def rounders(self):
        values, weights = empty(self.format.value_limbs), empty(self.format.weight_limbs)
        fk_sum_rounders(&self.format, doubles(values, 0), doubles(weights, 0))
        return values, weights

    def move_rows(self, totals, rows, bint cosine, weights, sources, targets, int threads):
        cdef fk_matrix matrix = matrix_of(rows, cosine)
        cdef int64_t k = len(totals)
        cdef double *sums = doubles(totals, k * self.format.width)
        cdef double *masses = doubles(weights, matrix.n)
        cdef int32_t *old = ints(sources, matrix.n)
        cdef int32_t *new = ints(targets, matrix.n)
        cdef fk_team team = team_of(threads)
        with nogil:
            status = fk_move_rows(&self.format, sums, k, &matrix, masses, old, new, &team)
        check(status)

    def means(self, totals, previous, bint cosine, int threads):
        cdef int64_t k = len(previous), d = self.format.d
        centers, weights = aligned(empty, k, d), empty(k)
        cdef double *sums = doubles(totals, k * self.format.width)
        cdef double *before = doubles(previous, k * d)
        cdef double *after = doubles(centers, k * d)
        cdef double *masses = doubles(weights, k)
        cdef fk_team team = team_of(threads)
        cdef fk_update update
        with nogil:
            status = fk_means(&self.format, sums, k, cosine, before, &team, after, masses, &update)
        check(status)
        return centers, weights, update.shift, update.gain, update.empty


cdef class Prepared:
    cdef fk_rows *rows
    cdef fk_matrix matrix
    cdef object data, weights

    def __init__(self, data, weights, bint cosine, int64_t memory_limit, int threads,
                 int64_t first_row=0, bint keeps_codes=True):
        self.data, self.weights = data, weights
        self.matrix = matrix_of(data, cosine)
        cdef double *masses = doubles(weights, self.matrix.n)
        cdef fk_team team = team_of(threads)
        cdef fk_method method = forced_method if keeps_codes else FK_FLOAT_TILE
        with nogil:
            status = fk_rows_create(&self.matrix, masses, memory_limit, method, &team, &self.rows)
        check(status, data, cosine, first_row)

    def __dealloc__(self):
        fk_rows_destroy(self.rows)

    def __getbuffer__(self, Py_buffer *view, int flags):
        cdef const fk_matrix *copy = fk_rows_matrix(self.rows)
        PyBuffer_FillInfo(view, self, <void *> copy.data, copy.n * copy.row_stride, True, flags)

    def values(self):
        if fk_rows_matrix(self.rows).data == self.matrix.data:
            return self.data
        return frombuffer(self, self.data.dtype).reshape(self.data.shape)

    def ranges(self):
        cdef fk_range values, weights
        fk_rows_ranges(self.rows, &values, &weights)
        return ((values.largest, values.quantum),
                None if self.weights is None else (weights.largest, weights.quantum))

    def seed(self, int64_t count, uint64_t seed, closest, int threads):
        cdef bint first = closest is None
        if first:
            closest = empty(self.matrix.n)
        chosen = empty(count, int64)
        cdef double *distances = doubles(closest, self.matrix.n)
        cdef int64_t *rows = longs(chosen, count)
        cdef fk_team team = team_of(threads)
        with nogil:
            status = fk_seed(self.rows, count, seed, first, &team, distances, rows)
        check(status)
        return chosen

    def means_of(self, labels, int64_t k, int threads):
        centers = empty((k, self.matrix.d))
        cdef int32_t *given = ints(labels, self.matrix.n)
        cdef double *out = doubles(centers, 0)
        cdef fk_team team = team_of(threads)
        with nogil:
            status = fk_means_of(self.rows, given, k, &team, out)
        check(status)
        return centers

    def auto_start(self, int64_t k, int64_t all_rows, uint64_t seed, int threads):
        centers = aligned(empty, k, self.matrix.d)
        cdef fk_start start = fk_start(k, all_rows, seed, doubles(centers, 0), 0)
        cdef fk_team team = team_of(threads)
        with nogil:
            status = fk_auto_start(self.rows, &start, &team)
        check(status)
        return centers, start.least_gain

    def breathe(self, centers, int64_t breaths, uint64_t seed, int threads):
        cdef int64_t k = len(centers)
        better = centers.copy()
        cdef double *points = doubles(better, k * self.matrix.d)
        cdef fk_team team = team_of(threads)
        with nogil:
            status = fk_breathe(self.rows, k, breaths, seed, &team, points)
        check(status)
        return better

    def rearrange(self, given, int64_t k, uint64_t seed, int threads):
        cdef int64_t have = len(given)
        centers, labels = empty((max(have, k), self.matrix.d)), empty(self.matrix.n, int32)
        centers[:have], costs, gains, losses = given, empty(self.matrix.n), empty(k), empty(k)
        cdef fk_layout layout = fk_layout(k, doubles(centers, 0), ints(labels, 0),
                                          doubles(costs, 0), doubles(gains, 0), doubles(losses, 0))
        cdef fk_team team = team_of(threads)
        with nogil:
            status = fk_rearrange(self.rows, have, seed, &team, &layout)
        check(status)
        return centers[:k], labels, costs, gains, losses

    def hartigan(self, centers, double tolerance, int threads):
        cdef int64_t k = len(centers)
        means, labels, masses = centers.copy(), empty(self.matrix.n, int32), empty(k)
        cdef fk_partition partition = fk_partition(
            k, ints(labels, 0), doubles(means, k * self.matrix.d), doubles(masses, 0))
        cdef fk_team team = team_of(threads)
        cdef double total
        with nogil:
            status = fk_hartigan(self.rows, &partition, tolerance, &team, &total)
        check(status)
        return means, labels, masses, total


cdef class Steps:
    cdef fk_run *run
    cdef Prepared prepared
    cdef object labels
    cdef int64_t size
    cdef int threads
    cdef readonly object centers, totals

    def __init__(self, Prepared prepared, int64_t k, SumFormat format, labels, int threads):
        self.prepared, self.labels, self.threads = prepared, labels, threads
        self.size = k * prepared.matrix.d
        self.centers = aligned(empty, k, prepared.matrix.d)
        self.totals = aligned(zeros, k, format.width)
        cdef fk_run_state state = fk_run_state(
            k, doubles(self.centers, 0), ints(labels, prepared.matrix.n), doubles(self.totals, 0))
        self.centers.flags.writeable = False
        check(fk_run_create(prepared.rows, &format.format, state, forced_groups, threads, &self.run))

    def __dealloc__(self):
        fk_run_destroy(self.run)

    def step(self, centers):
        cdef double *points = doubles(centers, self.size)
        cdef fk_team team = team_of(self.threads)
        with nogil:
            status = fk_run_step(self.run, points, &team)
        check(status)

    def changed(self):
        return fk_run_changed(self.run)

    def inertia(self):
        cdef fk_team team = team_of(self.threads)
        cdef double total
        with nogil:
            status = fk_run_inertia(self.run, &team, &total)
        check(status)
        return total


include "fits.pxi"
include "solvers.pxi"
include "sparse.pxi"


cdef class Model:
    cdef fk_model *model
    cdef object centers
    cdef bint cosine

    def __init__(self, centers, like, bint cosine, int threads):
        self.centers, self.cosine = centers, cosine
        cdef fk_matrix matrix = matrix_of(like, cosine)
        cdef int64_t k = len(centers)
        cdef double *points = doubles(centers, k * matrix.d)
        cdef fk_team team = team_of(threads)
        with nogil:
            status = fk_model_create(points, k, &matrix, forced_method, &team, &self.model)
        check(status)

    def __dealloc__(self):
        fk_model_destroy(self.model)

    def assign(self, data, int threads, distances, int64_t first_row):
        cdef fk_matrix matrix = matrix_of(data, self.cosine)
        labels = zeros(matrix.n, int32)
        cdef int32_t *nearest = ints(labels, matrix.n)
        cdef double *squared = doubles(distances, matrix.n)
        cdef fk_team team = team_of(threads)
        with nogil:
            status = fk_model_assign(self.model, &matrix, &team, nearest, squared)
        check(status, data, self.cosine, first_row)
        return labels

    def top(self, data, int64_t count, int threads, int64_t first_row):
        cdef fk_matrix matrix = matrix_of(data, self.cosine)
        labels, distances = empty((matrix.n, count), int32), empty((matrix.n, count))
        cdef fk_top top = fk_top(count, ints(labels, 0), doubles(distances, 0))
        cdef fk_team team = team_of(threads)
        with nogil:
            status = fk_model_top(self.model, &matrix, &top, &team)
        check(status, data, self.cosine, first_row)
        return labels, distances


def inertia(data, weights, bint cosine, centers, labels, int threads, distances=None):
    cdef fk_matrix matrix = matrix_of(data, cosine)
    cdef double *masses = doubles(weights, matrix.n)
    cdef double *points = doubles(centers, len(centers) * matrix.d)
    cdef int32_t *nearest = ints(labels, matrix.n)
    cdef double *squared = doubles(distances, matrix.n)
    cdef fk_team team = team_of(threads)
    cdef double total
    with nogil:
        status = fk_inertia(&matrix, masses, points, nearest, &team, squared, &total)
    check(status)
    return total


def deciding_distances(rows, centers, labels):
    cdef fk_matrix matrix = matrix_of(rows, False)
    distances = empty(matrix.n)
    check(fk_deciding_distances(&matrix, doubles(centers, len(centers) * matrix.d),
                                ints(labels, matrix.n), doubles(distances, matrix.n)))
    return distances


def read_rows(data, bint cosine):
    cdef fk_matrix matrix = matrix_of(data, cosine)
    rows = empty((matrix.n, matrix.d))
    fk_read_rows(&matrix, doubles(rows, matrix.n * matrix.d))
    return rows


def blank_rows(data, int threads):
    cdef fk_matrix matrix = matrix_of(data, False)
    is_blank = empty(matrix.n, "?")
    cdef void *flags = address(is_blank, 0)
    cdef fk_team team = team_of(threads)
    with nogil:
        status = fk_find_blanks(&matrix, &team, flags)
    check(status)
    return is_blank.nonzero()[0]


def count_labels(labels, int64_t k, int threads):
    cdef int64_t n = len(labels)
    counts = empty(k, int64)
    cdef int32_t *values = ints(labels, n)
    cdef int64_t *out = longs(counts, k)
    cdef fk_team team = team_of(threads)
    with nogil:
        status = fk_count_labels(values, n, k, &team, out)
    check(status)
    return counts


def transform(data, bint cosine, centers, int threads):
    cdef fk_matrix matrix = matrix_of(data, cosine)
    cdef int64_t k = len(centers)
    distances = empty((matrix.n, k), float64 if matrix.type == FK_FLOAT64 else float32)
    cdef double *points = doubles(centers, k * matrix.d)
    cdef void *out = address(distances, 0)
    cdef fk_team team = team_of(threads)
    with nogil:
        status = fk_transform(&matrix, points, k, &team, out)
    check(status, data, cosine)
    return distances


def silhouette_sums(data, order, labels, sizes, scored, scored_labels, sums,
                    int64_t first, int64_t end, int threads):
    cdef fk_matrix matrix = matrix_of(data, False)
    cdef int64_t count = matrix.n if scored is None else end
    cdef fk_silhouette job = fk_silhouette(
        longs(order, matrix.n), ints(labels, matrix.n), longs(sizes, len(sizes)),
        longs(scored, count), ints(scored_labels, count), <fk_row_sums *> doubles(sums, 4 * count))
    cdef fk_team team = team_of(threads)
    with nogil:
        status = fk_silhouette_sums(&matrix, &job, first, end, &team)
    check(status, data)


def dither(pixels, int64_t first_row, int64_t rows, palette, int channels, float strength,
           float mean_error, int threads):
    cdef int64_t height = pixels.shape[0], width = pixels.shape[1], k = len(palette)
    if not (0 < k <= 256 and 0 <= first_row < first_row + rows <= height):
        raise ValueError("the palette or the rows do not fit")
    labels = empty(rows * width, int32)
    cdef fk_dithering job = fk_dithering(
        fk_picture(<uint8_t *> address(pixels, 4 * width * height), width, height), first_row, rows,
        <uint8_t *> address(palette, 4 * k), k, channels, strength, mean_error, ints(labels, 0))
    cdef fk_team team = team_of(threads)
    with nogil:
        status = fk_dither(&job, &team)
    check(status)
    return labels
