"""Each filter and shortcut is at work. No result shows that, so these read the engine's counts."""

import weakref

import numpy as np
import pytest

import fastkm
from fastkm import _engine, _starts
from fastkm._shards.local import LocalRun, prepare

from .oracles import clustered, hartigan

FILTERS = ["float", "short", "screen", "sketch", "box"]


def normal(n, d):
    return np.random.default_rng(0).normal(size=(n, d)).astype(np.float32)


def blobs(n, d, count):
    return clustered(np.random.default_rng(0), n, d, np.float32, count)


def counts_of(call, *arguments, **options):
    with _engine.counting() as counts:
        call(*arguments, **options)
    return counts | {"pairs": sum(counts[f"{name}_pairs"] for name in FILTERS)}


def steps(X, k, count=20, **options):
    """The counts of each Lloyd step from the first rows, with the labels that it changed."""
    run = prepare(X, **options).start(np.float64(X[:k]))
    found = []
    for _ in range(count):
        centers = run.totals.means(run.centers, False, 1).centers
        moved = np.count_nonzero((centers != run.centers).any(axis=1))
        found.append(counts_of(run.step, centers) | {"changed": run.changed, "moved": moved})
    return {name: np.array([each[name] for each in found]) for name in found[0]}


@pytest.fixture
def screen(isa):
    if isa == "generic":
        pytest.skip("it has no fast dot product, so it takes the screen only when forced")


@pytest.mark.parametrize("d", [8, 200])
def test_bounds_settle_most_rows(isa, d):
    assert steps(blobs(4000, d, 8), 8)["searched_rows"][-1] < 2000


def test_groups_of_near_centres_rule_most_of_them_out(isa):
    X = normal(6000, 3) @ normal(3, 60)
    found = steps(X, 600, 3)
    assert (found["pairs"] < 0.6 * 600 * found["searched_rows"]).all()


def test_centres_that_still_move_are_gathered(isa):
    found = steps(np.float32(np.random.default_rng(0).standard_t(3, (3000, 70))), 400)
    assert found["regroupings"].any()


def test_a_step_touches_only_what_changed(isa):
    found = steps(blobs(3000, 10, 8), 30, 60)
    np.testing.assert_array_equal(found["summed_rows"], found["changed"])
    np.testing.assert_array_equal(found["encoded_centers"], found["moved"])
    assert 0 < found["changed"][0] < 3000
    assert found["moved"].min() < 30


def test_trees_drop_centres_and_credit_whole_boxes(isa):
    X = normal(60_000, 2)
    found = steps(X, 6, 3)
    assert not found["float_pairs"].any()
    assert 0 < found["searched_rows"].max() < 0.7 * len(X)
    assert (found["box_pairs"] < 3 * found["searched_rows"]).all()
    np.testing.assert_array_equal(found["summed_rows"], found["changed"])


def test_leaves_shrink_where_centres_are_many(isa):
    found = steps(normal(16_000, 3), 4000, 1)
    assert found["box_pairs"] < 1000 * found["searched_rows"]


def test_wide_rows_take_the_screen_everywhere(screen, digits):
    X = np.float32(digits[:1500])
    centers, rows = np.float64(X[:100]), prepare(X)
    for found in (
        counts_of(rows.start, centers),
        counts_of(fastkm.assign, X, centers),
        counts_of(hartigan, rows, centers, 1),
        counts_of(fastkm.kmeans_plusplus, X, 100),
    ):
        assert found["screen_pairs"] > 10 * found["float_pairs"]
        assert found["refined_pairs"] < found["pairs"] / 20


def everywhere(X, k):
    """The counts of a step, a mini-batch with Hartigan's moves, and seeding, each on new rows."""
    centers = fastkm.fit(X, k, init="first", max_iter=2).centers
    yield counts_of(prepare(X).start, centers)
    yield counts_of(hartigan, prepare(X), centers, 1)
    yield counts_of(fastkm.kmeans_plusplus, X, k)


def test_rows_with_leading_axes_take_sketches_everywhere(screen, digits):
    for found in everywhere(np.float32(digits), 400):
        assert found["sketch_pairs"] > 10 * found["screen_pairs"]
        assert found["lone_pairs"] < found["sketch_pairs"] / 10
        assert len(digits) <= found["sketched_rows"] < 1.3 * len(digits)


def test_one_pass_takes_sketches_only_with_many_centres(screen, digits):
    X = np.float32(np.tile(digits, (2, 1)))
    centers = np.float64(X[:2000] + X[2000:4000]) / 2
    assert counts_of(fastkm.assign, X, centers)["screen_pairs"] == 0
    assert counts_of(fastkm.assign, X, centers[:64])["sketch_pairs"] == 0


def test_bounds_spare_sketches_and_the_screen_spares_float64(screen, digits):
    found = steps(np.float32(digits), 400, 6)
    assert found["sketch_pairs"][-1] < 0.6 * 400 * len(digits)
    assert found["lone_pairs"][-1] < 4 * len(digits)
    assert found["refined_pairs"][0] < found["changed"][0]  # a clear winner needs none


def test_rows_without_leading_axes_are_probed_once_and_left_alone(screen):
    X = normal(10_000, 784)
    rows, centers = prepare(X), np.float64(X[:400])
    first, second = (counts_of(rows.start, centers) for _ in range(2))
    assert (first["sketched_rows"], second["sketched_rows"]) == (64, 0)
    assert counts_of(fastkm.kmeans_plusplus, X, 400)["sketch_pairs"] < 400 * len(X) / 10


def test_sketches_need_enough_centres_and_memory(screen, digits):
    X = np.float32(digits)
    assert not steps(X, 5, 1)["sketch_pairs"].any()
    assert not steps(X, 400, 1, memory_limit=X.nbytes // 4)["sketch_pairs"].any()


def test_sketches_that_stop_paying_are_given_up(screen, digits):
    X = np.float32(digits)
    rows, centers = prepare(X), np.float64(X[:400])
    run = rows.start(centers)
    centers = centers + 300 * normal(400, 784)  # off the axes, and as far from every row
    pairs = [counts_of(run.step, centers * (1 + i / 9))["sketch_pairs"] for i in range(3)]
    assert (pairs[0] > 0, pairs[-1]) == (True, 0)


def test_a_very_far_centre_costs_sketches_no_full_pass(screen, digits):
    X = np.float32(digits)
    rows, centers = prepare(X), np.float64(X[:400])
    assert counts_of(rows.start, centers)["sketched_rows"] >= len(X)
    centers[0] *= 1e6
    assert counts_of(rows.start, centers)["lone_pairs"] < 70 * 400  # the probe's


def test_a_start_s_run_is_freed_before_the_next_is_made(monkeypatch):
    runs, alive, start = weakref.WeakSet(), [], LocalRun.__init__
    monkeypatch.setattr(LocalRun, "__init__", lambda run, *a: start(run, *a) or runs.add(run))
    drawn = _starts._DRAWN["auto"]
    monkeypatch.setitem(_starts._DRAWN, "auto", lambda *a: alive.append(len(runs)) or drawn(*a))
    fastkm.fit(normal(9000, 130), 5, n_init=3)
    assert alive == [0, 0, 0]


@pytest.fixture
def shorts(isa):
    if isa in ("generic", "neon"):
        pytest.skip("it has no fast 16-bit dot product")


def test_narrow_rows_take_the_short_tile_everywhere(shorts):
    for found in everywhere(blobs(4000, 48, 1), 50):
        assert found["short_pairs"] > 10 * found["float_pairs"]
        assert found["refined_pairs"] < found["pairs"] / 20


def test_codes_for_one_use_need_many_centres(shorts):
    X = normal(4000, 20)
    for call in (prepare(X).start, lambda centers: fastkm.assign(X, centers)):
        assert counts_of(call, np.float64(X[:1000]))["float_pairs"] == 0
        assert counts_of(call, np.float64(X[:30]))["short_pairs"] == 0


def test_a_weak_short_tile_is_given_up(shorts):
    X = normal(2000, 48)
    X[::2] += 30 * normal(1, 48)
    assert counts_of(prepare(X).start, np.float64(X[:100]))["short_pairs"] == 64 * 100


def test_a_weak_screen_is_given_up(screen):
    X = normal(2000, 200)
    X[::2] += 3000 * normal(1, 200)  # the codes no longer tell near rows apart
    centers, rows = np.float64(X[:100]), prepare(X)
    for found in (counts_of(rows.start, centers), counts_of(fastkm.assign, X, centers)):
        assert found["screen_pairs"] == 64 * 100  # the probe's
    few = prepare(X[:900])  # too few to probe
    assert steps(X[:900], 100, 1)["screen_pairs"][0] == 0
    assert counts_of(hartigan, few, centers, 0)["float_pairs"] > 0
    assert counts_of(fastkm.kmeans_plusplus, X, 50)["filters_given_up"] == 1


def test_codes_are_kept_and_bytes_need_none(screen, digits):
    X = digits[:1000]
    assert counts_of(prepare, np.float32(X))["encoded_rows"] == 1000
    assert not steps(np.float32(X), 20, 2)["encoded_rows"].any()
    assert steps(np.float32(X), 20, 2, memory_limit=0)["encoded_rows"].all()
    for own in (X, X.view(np.int8), X[:, 300:330]):
        assert counts_of(prepare, own)["encoded_rows"] == 0


@pytest.mark.parametrize(
    ("kind", "k", "most"),
    [
        ("few centres", 4, 200),
        ("off centre", 40, 9000),
        ("sparse", 40, 2600),
        ("heavy tails", 40, 1100),
    ],
)
def test_codes_suit_the_rows(screen, digits, kind, k, most):
    """Few centres get a second plane. Rows are centred, left as they are, or mixed."""
    X = {
        "few centres": np.float32(digits[:4000]),
        "off centre": normal(4000, 256) + 30 * normal(1, 256),
        "sparse": np.float32(digits[:4000]),
        "heavy tails": normal(4000, 256) * np.where(np.arange(256) % 100, 1, 40).astype("f4"),
    }[kind]
    _engine.force_method("screen", 1)
    centers = np.float64(X[:3200]).reshape(k, -1, X.shape[1]).mean(axis=1)
    found = counts_of(prepare(X).start, centers)
    _engine.force_method("auto", 0)
    assert found["refined_pairs"] < most * (
        3 if _engine.isa() == "avx2" else 1
    )  # its codes are coarser


@pytest.mark.parametrize(("offset", "scale"), [(1e6, 1), (0, 1e-30), (0, 1e30)])
def test_the_frame_spares_float64(isa, offset, scale):
    X = np.float64(normal(2000, 10)) * scale + offset
    assert counts_of(prepare(X).start, X[:20])["refined_pairs"] < 100


def test_only_near_ties_are_added_in_order(isa):
    X = np.float64(normal(2000, 10))
    X[::2] += 1e5
    found = counts_of(prepare(X).start, X[:20])
    assert (found["refined_pairs"] > 2000, found["ordered_pairs"]) == (True, 0)


def test_seeding_adds_up_few_candidates(isa):
    """Seven are tried in each round. The winner alone takes about n / round rows."""
    found = counts_of(fastkm.kmeans_plusplus, normal(20_000, 8), 200)
    assert found["refined_pairs"] < 12 * 20_000


def test_predict_prepares_its_centres_once():
    result = fastkm.fit(X := normal(100, 8), 9, init="first")
    assert [counts_of(result.predict, X)["encoded_centers"] for _ in range(2)] == [9, 0]


def test_the_default_start_reads_a_sample_or_fewer_columns():
    assert counts_of(fastkm.fit, blobs(400_000, 8, 4), 4, max_iter=0)["searched_rows"] < 1_200_000
    found = counts_of(fastkm.fit, normal(40, 3000), 4, max_iter=0)
    assert found["screen_pairs"] <= 40 * 4


def test_the_fit_carries_on_the_start_s_last_run():
    assert counts_of(fastkm.fit, normal(20_000, 6), 5)["summed_rows"] < 1.5 * 20_000


def test_the_silhouette_skips_columns_of_zeros(isa, digits, digit_labels):
    found = counts_of(fastkm.metrics.silhouette, digits[:1000], digit_labels[:1000])
    assert found["skipped_columns"] > 1000 / 32 * 300


def test_stopping_rules_seldom_measure_the_inertia(monkeypatch):
    calls, inertia = [], LocalRun.inertia
    monkeypatch.setattr(LocalRun, "inertia", lambda run: calls.append(1) or inertia(run))
    X = normal(5000, 8)
    n_iter = fastkm.fit(X, 20, init="first").n_iter + fastkm.KMeans(20, init=X[:20]).fit(X).n_iter_
    assert len(calls) < 10 < n_iter / 4


def test_hartigan_brackets_only_the_clusters_that_a_row_may_join(isa):
    X = normal(8000, 3)
    counts = counts_of(hartigan, prepare(X), np.float64(X[:400]), 1e-3)
    assert 0 < counts["costed_pairs"] < 0.2 * counts["pairs"]


def test_a_pixel_meets_only_the_entries_of_its_brightness(isa):
    ramp = np.tile(np.arange(1024)[:, None] // 4, (48, 1, 4)).astype(np.uint8)
    palette = ramp[0, ::8].copy()
    counts = counts_of(_engine.dither, ramp, 0, 48, palette, 3, 1, 9, 1)
    assert 0 < counts["palette_pairs"] < 0.2 * 48 * 1024 * len(palette)
