import dask.array as da
import numpy as np
import pandas as pd
import pytest
from distributed import Client

import unicone
from unicone import InputError, NoiseModel, unmix
from unicone.synthetic import add_noise, landscape, smooth_spectra, sparse_abundances

W = smooth_spectra(80, 60, seed=3)
THERE = [4, 17, 23, 38, 51]


def on_library(H, rows=THERE):
    whole = np.zeros((W.shape[1], H.shape[1]))
    whole[rows] = H
    return whole


def mixed(n, level=0.02, k=2):
    truth = on_library(sparse_abundances(5, n, k))
    return add_noise(W @ truth, level), truth


def error(H, truth):
    return np.linalg.norm(np.asarray(H) - truth) / np.linalg.norm(truth)


@pytest.fixture(scope="module")
def patches():
    truth = on_library(landscape(36, 44, bands=3, rank=5, seed=1).H)
    return add_noise(W @ truth, 0.04).T.reshape(36, 44, -1), truth


def test_the_shortlist_is_what_is_there_and_beats_least_squares_that_is_told():
    X, truth = mixed(1500, 0.04)
    result = unmix(X, library=W)
    assert result.findings.shortlist.tolist() == THERE
    assert error(result.H, truth) < 0.7 * error(on_library(unicone.nnls(W[:, THERE], X).H), truth)
    np.testing.assert_allclose(result.findings.frequency, 0.4, atol=0.06)
    assert result.findings.brightness_spread < 0.02
    assert (result.trust.grade, result.optimal, result.method) == ("firm", False, "posterior")
    assert result.relative_error == pytest.approx(error(W @ result.H, X))
    least = unicone.nnls(W[:, THERE], X).squared_errors.sum()
    assert result.gap == pytest.approx(np.square(X - W @ result.H).sum() - least)


@pytest.mark.parametrize("counts", [False, True])
def test_probabilities_and_deviations_hold(counts):
    rng = np.random.default_rng(2)
    truth = on_library((rng.random((5, 900)) < 0.5) * rng.lognormal(-1.5, 0.8, (5, 900)))
    truth[THERE[0]] += 0.2
    truth *= 100 if counts else 1
    result = unmix(rng.poisson(W @ truth) if counts else add_noise(W @ truth, 0.1), library=W)
    presence, there = np.asarray(result.presence), truth > 0
    assert result.noise.kind == ("counts" if counts else "white")
    assert there[presence >= 0.9].mean() > 0.95
    middle = (presence > 0.2) & (presence < 0.8)
    assert middle.sum() > 100
    assert there[middle].mean() == pytest.approx(presence[middle].mean(), abs=0.15)
    within = np.abs(result.H - truth) < 2 * np.asarray(result.deviations)
    assert 0.88 < within[result.H > 0].mean() < 0.99


def test_a_component_in_five_samples_of_many_is_found():
    X, _ = mixed(40_000, 0.01)
    rare = np.arange(5) * 7001 + 13
    X[:, rare] = 0.7 * X[:, rare] + 0.3 * W[:, [9]]
    result = unmix(X.astype(np.float32), library=W)
    assert result.findings.shortlist.tolist() == sorted([9, *THERE])
    presence = np.asarray(result.presence)[9]
    assert presence[rare].min() > 0.99
    assert np.count_nonzero(presence > 0.5) < 8
    np.testing.assert_allclose(result.H[9, rare], 0.3, atol=0.03)


@pytest.mark.parametrize("every", [1, 12, 400])
def test_what_the_library_lacks_is_reported_with_its_samples(every):
    truth = on_library(sparse_abundances(5, 1600, 2))
    added = np.zeros(1600)
    added[::every] = np.random.default_rng(0).random(len(added[::every])) * (every > 1 or np.arange(1600) % 2)
    X = add_noise(W @ truth * (1 - added) + np.outer(0.4 + 0.3 * np.sin(np.arange(80) / 3), added), 0.01)
    result = unmix(X, library=W)
    flagged = np.isin(np.arange(1600), result.findings.unexplained)
    assert flagged[added > 0.1].all()
    assert flagged[added == 0].mean() < 0.01
    assert "the library lacks" in result.trust.sentence
    assert error(result.H[:, added == 0], truth[:, added == 0]) < 0.03


def test_a_twin_shares_the_presence_and_is_named():
    X, truth = mixed(300)
    result = unmix(X, library=np.column_stack([W, W[:, 17]]))
    (twin,) = result.findings.lookalikes
    assert {twin.component, twin.of} == {17, 60}
    np.testing.assert_allclose(np.asarray(result.presence)[[17, 60]][:, truth[17] > 0.3], 0.5, atol=0.02)
    assert result.trust.grade == "loose"
    assert "may be" in result.trust.sentence


def test_noise_alone_is_unsupported():
    assert unmix(np.random.default_rng(0).standard_normal((80, 300)), library=W).trust.grade == "unsupported"


@pytest.mark.parametrize("n", [1, 3, 200])
def test_exact_data_is_fitted_exactly(n):
    X, truth = mixed(n, 0.0)
    result = unmix(X, library=W)
    np.testing.assert_allclose(result.H, truth, atol=1e-8)
    assert result.optimal


def test_a_single_sample_and_a_small_library_work():
    X, truth = mixed(1, 0.002)
    assert error(unmix(X, library=W).H, truth) < 0.03
    X, truth = mixed(40, 0.002)
    assert error(unmix(X, library=W[:, THERE]).H, truth[THERE]) < 0.01
    assert error(unmix(np.outer(W[:, 0], [1, 2.5]), library=W[:, :1]).H, np.array([[1, 2.5]])) < 1e-9


def test_copies_of_one_sample_are_not_taken_for_something_lacking():
    result = unmix(np.repeat(mixed(1)[0], 60, axis=1), library=W)
    assert result.relative_error < 0.04


def test_more_components_than_bands_still_fit():
    X, _ = mixed(400, 0.01)
    result = unmix(X[::14], library=W[::14])
    assert result.relative_error < 0.04
    assert result.trust.grade != "firm"


@pytest.mark.parametrize("unit", [1e-150, 7.3, 1e150])
def test_units_and_memory_order_do_not_matter(unit):
    X, _ = mixed(300)
    plain, scaled = unmix(X, library=W), unmix(np.asfortranarray(X * unit), library=W)
    np.testing.assert_allclose(scaled.H / unit, plain.H, atol=1e-6)
    np.testing.assert_allclose(scaled.presence, plain.presence, atol=1e-6)


def test_gaps_masks_and_uncertainties():
    X, truth = mixed(500, 0.0)
    rng = np.random.default_rng(4)
    deviations = 0.005 * rng.lognormal(0, 1, X.shape)
    for noise, X_seen in ((deviations, rng.normal(X, deviations)), (None, add_noise(X, 0.01))):
        X_seen[rng.random(X.shape) < 0.15] = np.nan
        X_seen[:, 7] = np.nan
        result = unmix(X_seen, library=W, noise=noise)
        assert result.findings.shortlist.tolist() == THERE
        assert np.flatnonzero(~result.valid).tolist() == [7]
        assert np.isnan(np.asarray(result.presence)[:, 7]).all()
        assert error(np.delete(result.H, 7, 1), np.delete(truth, 7, 1)) < 0.02


def test_gaps_in_the_library_cost_only_the_bands_of_what_occurs():
    X, truth = mixed(300)
    gapped = W.copy()
    gapped[np.arange(60), np.arange(60)] = np.nan
    result = unmix(X, library=gapped)
    assert np.setdiff1d(np.arange(80), result.factors.bands).tolist() == THERE
    assert error(result.H, truth) < 0.03


@pytest.mark.parametrize("limit", [{"max_per_pixel": 1}, {"budget": 450}, {"sum_to_one": True}, {"l1": 0.1}])
def test_a_limit_is_met_exactly_on_the_shortlist(limit):
    X, _ = mixed(300)
    result, told = unmix(X, library=W, **limit), unmix(X, library=W[:, THERE], shortlist=False, **limit)
    np.testing.assert_allclose(result.H, on_library(told.H), atol=1e-9)
    assert result.optimal
    assert "shortlisted" in result.identifiability.sentence


def test_a_budget_on_a_long_shortlist_is_exact_too(small_tiles):
    library = np.random.default_rng(5).random((80, 30))
    X = add_noise(library[:, :18] @ sparse_abundances(18, 400, 3), 0.02)
    X[:, 9] = np.nan
    small_tiles()
    result, told = (
        unmix(X, library=library, mean_per_pixel=2),
        unicone.sparse_nnls(library[:, :18], X, budget=798),
    )
    np.testing.assert_allclose(result.H[:18], told.H, atol=1e-9)
    assert result.optimal
    assert result.relative_error == pytest.approx(told.relative_error)


def test_a_library_in_the_wrong_order_is_unsupported():
    peaks = W**12
    X = add_noise(peaks[:, :3] @ sparse_abundances(3, 50, 2), 0.01)
    result = unmix(X, library=np.random.default_rng(0).permutation(peaks[:, :3]))
    assert result.trust.grade == "unsupported"
    assert "does not fit" in result.trust.sentence


def test_counts_are_all_attributed_even_in_one_sample():
    signatures = W**6 / (W**6).sum(axis=0)
    X = NoiseModel.counts(0.02).draw(signatures @ mixed(30)[1] * 3000, np.random.default_rng(0))
    for cohort in (X, X[:, :1]):
        result = unmix(cohort, library=signatures)
        assert result.noise.kind == "counts"
        np.testing.assert_allclose(result.H.sum(axis=0), cohort.sum(axis=0), rtol=1e-3)


def test_a_small_library_is_shortlisted_too():
    rng = np.random.default_rng(0)
    result = unmix(rng.poisson(300 * W[:, :3] @ sparse_abundances(3, 400, 2)), library=W[:, :10])
    findings = result.findings
    assert findings.shortlist[findings.probability >= 0.9].tolist() == [0, 1, 2]


def test_cover_sums_by_class_and_leaves_out_shade():
    _, truth = mixed(300)
    library = np.column_stack([W, np.zeros(80)])
    classes = ["soil" if index < 20 else "leaf" for index in range(60)] + ["Shade"]
    X = add_noise(W @ truth * np.linspace(0.5, 1, 300), 0.02)
    for options in ({}, {"sum_to_one": True}, {"shortlist": False, "max_per_pixel": 2}):
        result = unmix(X, library=library, classes=classes, **options)
        cover = result.cover_by_class
        assert cover.classes == ("soil", "leaf")
        np.testing.assert_allclose(cover.fractions[0], result.H[:20].sum(axis=0) / result.H[:60].sum(axis=0))
        assert cover.areas.sum() == pytest.approx(300)
        if not options:
            misses = np.abs(cover.fractions[0] - truth[:20].sum(axis=0))
            assert misses.mean() < 0.02
            assert (misses <= 2 * cover.deviations[0] + 1e-3).mean() > 0.85


def test_neighbours_lower_the_error_and_keep_edges_and_small_targets():
    truth = np.zeros((5, 30, 30))
    truth[:2, :, :15], truth[2:, :, 15:] = 1 / 2, 1 / 3
    truth[:, 8, 5] = [0.35, 0.35, 0, 0, 0.3]
    truth = on_library(truth.reshape(5, -1))
    cube = add_noise(W @ truth, 0.04).T.reshape(30, 30, -1)
    alone, pooled = (unmix(cube, library=W, spatial=spatial).H for spatial in (False, True))
    edge = np.isin(np.arange(900) % 30, [14, 15])
    assert error(pooled, truth) < 0.5 * error(alone, truth)
    assert error(pooled[:, edge], truth[:, edge]) < 0.6 * error(alone[:, edge], truth[:, edge])
    assert pooled[THERE[4], 8 * 30 + 5] == pytest.approx(0.3, abs=0.06)


def test_tiles_threads_and_dask_do_not_show(patches, small_tiles):
    cube, mask = patches[0], np.arange(36 * 44).reshape(36, 44) % 11 > 0
    options = {"library": W, "spatial": True, "mask": mask}
    whole = unmix(cube, **options)
    small_tiles()
    one, two = (unmix(cube, n_jobs=n_jobs, **options) for n_jobs in (1, 2))
    np.testing.assert_array_equal(one.H, two.H)
    np.testing.assert_array_equal(one.presence, two.presence)
    with Client(processes=False, n_workers=1, dashboard_address=None) as client:
        spread = unmix(da.from_array(cube, (13, 20, -1)), scheduler=client, **options)
    for other in (one, spread):
        np.testing.assert_allclose(other.H, whole.H, atol=1e-7)
        np.testing.assert_allclose(other.deviations, whole.deviations, atol=1e-7)


@pytest.mark.parametrize("options", [{"shortlist": False}, {"max_per_pixel": 2}])
def test_spatial_is_refused_where_it_would_do_nothing(patches, options):
    with pytest.raises(InputError, match="`spatial` pools"):
        unmix(patches[0], library=W, spatial=True, **options)
    with pytest.raises(InputError, match="needs an image"):
        unmix(mixed(9)[0], library=W, spatial=True)


def test_a_blind_run_is_named_after_the_nearest_entries():
    names = [f"mineral {index}" for index in range(60)]
    result = unmix(mixed(600, 0.005)[0], rank=5, name_from=pd.DataFrame(1e4 * W, columns=names))
    assert sorted(names.index(nearest[0]) for nearest in result.nearest.names) == THERE
    found, entry = result.W[:, 0], W[:, names.index(result.nearest.names[0][1])]
    angle = np.arccos(found @ entry / np.linalg.norm(found) / np.linalg.norm(entry))
    assert result.nearest.angles[0, 1] == pytest.approx(angle)
