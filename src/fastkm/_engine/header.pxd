# csrc/fastkm.h, as Cython sees it.
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

cdef extern from "fastkm.h" nogil:
    ctypedef bint bool "bool"
    const int FK_MAX_COLUMNS
    const double FK_MAX_VALUE

    ctypedef enum fk_status:
        FK_OK, FK_NO_MEMORY, FK_BAD_VALUE, FK_INTERRUPTED, FK_EMPTY_CLUSTER, FK_REPEATED_INDEX,
        FK_BAD_INDEX
    ctypedef enum fk_element:
        FK_FLOAT64, FK_ELEMENT_COUNT
    ctypedef enum fk_count_kind:
        FK_COUNT_KINDS
    ctypedef enum fk_method:
        FK_AUTO, FK_FLOAT_TILE, FK_SHORT_TILE, FK_BYTE_SCREEN, FK_SKETCHES, FK_BOXES

    ctypedef struct fk_piece:
        const char *data
        int64_t first, count
        char kind
        int bytes
    ctypedef struct fk_column:
        const fk_piece *pieces
        int64_t count
    ctypedef struct fk_matrix:
        const char *data
        int64_t n, d, row_stride, column_stride
        fk_element type
        bool cosine
        const fk_column *columns
        int64_t first_row
        const void *row_starts
        const void *stored_columns
        bool has_long_indices
    ctypedef struct fk_team:
        int threads
        bool (*interrupted)() noexcept nogil
        double last_poll
        void *cancelled
    ctypedef struct fk_range:
        double largest, quantum
    ctypedef struct fk_sum_format:
        int64_t d, width, limb_stride, weights_at, count_at
        int bits, value_top, value_limbs, weight_top, weight_limbs
        bool weighted
    ctypedef struct fk_update:
        double shift, gain
        int64_t empty
    ctypedef struct fk_start:
        int64_t k, all_rows
        uint64_t seed
        double *centers
        double least_gain
    ctypedef struct fk_layout:
        int64_t k
        double *centers
        int32_t *labels
        double *costs
        double *gains
        double *losses
    ctypedef struct fk_stopping_rule:
        bool by_shift
        double tol, scale
        fk_status (*measure)(void *, fk_team *, double *) noexcept nogil
        void *context
    ctypedef struct fk_descent:
        fk_stopping_rule rule
        int64_t max_iter, n_iter
        fk_update update
        bool keeps_empty, converged, relocated, stopped, is_settled, has_empty
    ctypedef struct fk_stepper:
        fk_status (*update)(void *, fk_descent *, fk_team *) noexcept nogil
        fk_status (*step)(void *, fk_descent *, fk_team *) noexcept nogil
        void *context
    ctypedef struct fk_fit_options:
        bool plusplus, keeps_empty
        int64_t max_iter
        double tol
        int64_t memory_limit
        fk_method method
    ctypedef struct fk_problem:
        fk_matrix matrix
        const double *weights
        int64_t k, n_iter
        uint64_t seed
        fk_status status
        double *centers
        int32_t *labels
        int64_t *sizes
        double inertia, largest
        bool converged
    ctypedef struct fk_partition:
        int64_t k
        int32_t *labels
        double *centers
        double *masses
    ctypedef struct fk_rows
    ctypedef struct fk_element_facts:
        const char *name
        int bytes, fraction_bits
    ctypedef struct fk_run_state:
        int64_t k
        double *centers
        int32_t *labels
        double *totals
    ctypedef struct fk_run
    ctypedef struct fk_model

    bool fk_select_isa(const char *)
    const char *fk_isa()
    const char *fk_available_isa(int)
    const char *fk_thread_runtime()
    int fk_default_threads()
    fk_element_facts fk_facts_of(fk_element)
    const char *fk_count_name(fk_count_kind)
    int64_t fk_count_of(fk_count_kind)

    fk_range fk_weight_range(const double *, int64_t)
    void fk_sum_rounders(const fk_sum_format *, double *, double *)
    fk_sum_format fk_sum_format_for(int64_t, int64_t, fk_range, const fk_range *)
    fk_status fk_move_rows(const fk_sum_format *, double *, int64_t, const fk_matrix *, const double *,
                           const int32_t *, const int32_t *, fk_team *)
    fk_status fk_means(const fk_sum_format *, const double *, int64_t, bool, const double *,
                       fk_team *, double *, double *, fk_update *)

    fk_status fk_rows_create(const fk_matrix *, const double *, int64_t, fk_method, fk_team *,
                             fk_rows **)
    void fk_rows_destroy(fk_rows *)
    void fk_rows_ranges(const fk_rows *, fk_range *, fk_range *)
    const fk_matrix *fk_rows_matrix(const fk_rows *)
    fk_status fk_seed(fk_rows *, int64_t, uint64_t, bool, fk_team *, double *, int64_t *)
    fk_status fk_means_of(const fk_rows *, const int32_t *, int64_t, fk_team *, double *)

    const int FK_START_STEPS
    fk_status fk_auto_start(fk_rows *, fk_start *, fk_team *)
    fk_status fk_rearrange(fk_rows *, int64_t, uint64_t, fk_team *, fk_layout *)
    fk_status fk_breathe(fk_rows *, int64_t, int64_t, uint64_t, fk_team *, double *)
    fk_status fk_hartigan(fk_rows *, const fk_partition *, double, fk_team *, double *)

    fk_status fk_run_create(fk_rows *, const fk_sum_format *, fk_run_state, int64_t, int, fk_run **)
    void fk_run_destroy(fk_run *)
    fk_status fk_run_step(fk_run *, const double *, fk_team *)
    int64_t fk_run_changed(const fk_run *)
    fk_status fk_run_inertia(fk_run *, fk_team *, double *)
    fk_status fk_lloyd(const fk_stepper *, fk_descent *, fk_team *)
    fk_status fk_run_lloyd(fk_run *, fk_descent *, fk_team *)
    fk_status fk_fit_many(fk_problem *, int64_t, const fk_fit_options *, fk_team *)

    fk_status fk_model_create(const double *, int64_t, const fk_matrix *, fk_method, fk_team *,
                              fk_model **)
    void fk_model_destroy(fk_model *)
    fk_status fk_model_assign(const fk_model *, const fk_matrix *, fk_team *, int32_t *, double *)
    ctypedef struct fk_top:
        int64_t count
        int32_t *labels
        double *distances
    fk_status fk_model_top(const fk_model *, const fk_matrix *, const fk_top *, fk_team *)
    fk_status fk_inertia(const fk_matrix *, const double *, const double *, const int32_t *,
                         fk_team *, double *, double *)
    fk_status fk_deciding_distances(const fk_matrix *, const double *, const int32_t *, double *)
    void fk_read_rows(const fk_matrix *, double *)
    fk_status fk_find_blanks(const fk_matrix *, fk_team *, void *)
    fk_status fk_count_labels(const int32_t *, int64_t, int64_t, fk_team *, int64_t *)
    fk_status fk_transform(const fk_matrix *, const double *, int64_t, fk_team *, void *)

    ctypedef struct fk_sparse
    ctypedef struct fk_points
    ctypedef struct fk_pairs_wanted:
        bool halves, is_single
        const int64_t *run_ends
        int64_t runs
        void *out
    ctypedef struct fk_sparse_partition:
        int64_t k
        int32_t *labels
        double *costs
        int32_t *others
        double *margins
        double inertia
    fk_status fk_sparse_create(const fk_matrix *, double *, fk_team *, fk_sparse **)
    void fk_sparse_destroy(fk_sparse *)
    fk_range fk_sparse_range(const fk_sparse *)
    fk_status fk_points_create(fk_sparse *, fk_team *, fk_points **)
    void fk_points_destroy(fk_points *)
    int64_t fk_points_list(const fk_points *, int64_t *, int32_t *, double *)
    fk_status fk_sparse_assign(const fk_sparse *, const fk_points *, bool, fk_team *, int32_t *,
                               double *)
    fk_status fk_sparse_top(const fk_sparse *, const fk_points *, const fk_top *, fk_team *)
    fk_status fk_sparse_means_of(fk_sparse *, const fk_sum_format *, const double *, const int32_t *,
                                 const fk_points *, fk_team *, fk_points **, double *, fk_update *)
    fk_status fk_sparse_transform(const fk_sparse *, const int64_t *, int64_t, const fk_points *,
                                  const fk_pairs_wanted *, fk_team *)
    fk_status fk_sparse_hartigan(fk_sparse *, const double *, fk_sparse_partition *, double, int64_t,
                                 fk_team *)
    double fk_draw(uint64_t *)

    ctypedef struct fk_classes:
        int64_t count
        int64_t *edges
        double inertia
    fk_status fk_cut_line(const double *, const double *, int64_t, double, fk_team *, fk_classes *)

    ctypedef struct fk_transport:
        fk_matrix matrix
        const double *centers
        int64_t k, fewest, most
        double *prices
        fk_top listed
        int32_t *labels
    fk_status fk_keep_limits(const fk_transport *, fk_team *)

    ctypedef struct fk_row_sums
    ctypedef struct fk_silhouette:
        const int64_t *order
        const int32_t *labels
        const int64_t *sizes
        const int64_t *scored
        const int32_t *scored_labels
        fk_row_sums *sums
    fk_status fk_silhouette_sums(const fk_matrix *, const fk_silhouette *, int64_t, int64_t,
                                 fk_team *)

    const int FK_BAND_ROWS, FK_LEAD_ROWS
    ctypedef struct fk_picture:
        const uint8_t *pixels
        int64_t width, height
    ctypedef struct fk_dithering:
        fk_picture picture
        int64_t first_row, rows
        const uint8_t *palette
        int64_t k
        int channels
        float strength, mean_error
        int32_t *labels
    fk_status fk_dither(const fk_dithering *, fk_team *)
