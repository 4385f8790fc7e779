# Lloyd's driver and whole fits. Part of _core.pyx.

# Calls from the driver back into Python. What they raise is left for its caller to find.
cdef fk_status call_measure(void *driver, fk_team *team, double *scale) \
        except FK_INTERRUPTED with gil:
    scale[0] = (<object> driver).measure()
    return FK_OK


cdef fk_status call_update(void *driver, fk_descent *now, fk_team *team) \
        except FK_INTERRUPTED with gil:
    found = (<object> driver).update(now.n_iter)
    now.update.shift, now.update.gain, now.relocated, now.stopped = found
    return FK_OK


cdef fk_status call_step(void *driver, fk_descent *now, fk_team *team) \
        except FK_INTERRUPTED with gil:
    now.is_settled, now.has_empty = (<object> driver).step()
    return FK_OK


ctypedef fk_status (*measure_call)(void *, fk_team *, double *) noexcept nogil
ctypedef fk_status (*stepper_call)(void *, fk_descent *, fk_team *) noexcept nogil


def lloyd(driven, Steps steps, int64_t max_iter, bint keeps_empty, bint by_shift, double tol,
          double scale):
    cdef fk_descent now
    memset(&now, 0, sizeof(now))
    now.max_iter, now.keeps_empty = max_iter, keeps_empty
    now.rule = fk_stopping_rule(
        by_shift, tol, scale, <measure_call> call_measure, <void *> driven)
    cdef fk_stepper calls = fk_stepper(
        <stepper_call> call_update, <stepper_call> call_step, <void *> driven)
    cdef fk_team team = team_of(1 if steps is None else steps.threads)
    cdef fk_status status = FK_EMPTY_CLUSTER
    if steps is not None:
        with nogil:
            status = fk_run_lloyd(steps.run, &now, &team)
    if status == FK_EMPTY_CLUSTER:
        status = fk_lloyd(&calls, &now, &team)
    check(status)
    return now.n_iter, now.converged


def fit_many(list tasks, bint cosine, bint plusplus, bint keeps_empty, int64_t max_iter, double tol,
             int64_t memory_limit, int threads):
    cdef int64_t count = len(tasks), index
    memory, arrays = empty(count * sizeof(fk_problem), uint8), []
    cdef fk_problem *problems = <fk_problem *> address(memory, 0)
    cdef fk_problem *p
    for index in range(count):
        p = problems + index
        data, weights, p.k, p.seed = tasks[index]
        p.matrix = matrix_of(data, cosine)
        p.weights = doubles(weights, p.matrix.n)
        centers, sizes = empty((p.k, p.matrix.d)), empty(p.k, int64)
        labels = empty(p.matrix.n, int32)
        p.centers, p.labels, p.sizes = doubles(centers, 0), ints(labels, 0), longs(sizes, 0)
        arrays.append((centers, labels, sizes))
    cdef fk_fit_options options = fk_fit_options(
        plusplus, keeps_empty, max_iter, tol, memory_limit, forced_method)
    cdef fk_team team = team_of(threads)
    with nogil:
        status = fk_fit_many(problems, count, &options, &team)
    check(status)
    outcomes = [None] * count
    cdef double least = MIN_MAGNITUDE
    for index in range(count):
        p = problems + index
        if p.status == FK_OK and 0 < p.inertia < INFINITY and p.largest >= least:
            centers, labels, sizes = arrays[index]
            inertia = p.inertia / (2 if cosine else 1)
            outcomes[index] = centers, labels, inertia, sizes, p.n_iter, p.converged
    return outcomes
