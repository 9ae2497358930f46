"""How right `assess_trust` is, on families and seeds that it was not calibrated on, and what it costs."""

import os
import time
from functools import cache, partial

import numpy as np

from benchmarks import mixtures, scenes
from benchmarks.harness import THREADS, Row, measure, versus
from unicone import assess_trust, compare_factors, find_endmembers

#: Scenes in each family. Shares this near their targets need 20 or more to settle.
SCENES = int(os.environ.get("UNICONE_SCENES", "10"))
SEED = 1000
CALL = "assess_trust"


def judged(X, rank):
    start = time.process_time()
    found = find_endmembers(X, rank, n_jobs=THREADS)
    middle = time.process_time()
    trust = assess_trust(X, found.W, noise=found.noise, n_jobs=THREADS)
    return found.W, trust, (time.process_time() - middle) / (middle - start)


@cache
def runs(family, count=SCENES, seed=SEED, most=100_000):
    """For each scene: the error of each component, its trust, and the cost of that beside the search."""
    results = []
    for _, scene in mixtures.sweep(family, count, seed, most=most):
        W, trust, cost = judged(scene.X, scene.W.shape[1])
        results.append((compare_factors(scene.W, W).angles, trust, cost))
    return results


def share(case, flags, target, *, at_most=False):
    found = float(np.mean(flags)) if len(flags) else float(not at_most)
    wanted = f"under {target:.0%}" if at_most else f"{target:.0%}"
    met = found < target if at_most else found >= target
    return Row(CALL, case, target=wanted, met=met, note=f"{found:.1%} of {len(flags)}")


def summary(by_family):
    results = [run for runs in by_family.values() for run in runs]
    for family, own in {**by_family, "all families": results}.items():
        errors, radii = np.hstack([[errors, trust.radius] for errors, trust, _ in own])
        yield share(f"radius covers the error: {family}", errors <= radii, 0.9 if own is results else 0.8)
    ratio = float(np.median(radii / errors))
    yield Row(CALL, "median radius over error", target="2.5", met=ratio <= 2.5, note=f"{ratio:.2f}")
    worst = np.array([errors.max() for errors, _, _ in results])
    firm = np.array([trust.grade == "firm" for _, trust, _ in results])
    yield share("firm scenes within 0.05 rad in every component", worst[firm] <= 0.05, 0.9)
    yield share("firm, of the scenes within 0.01 rad in every component", firm[worst <= 0.01], 0.8)
    yield share(
        "firm, of those within 0.01 rad on average", firm[[e.mean() <= 0.01 for e, _, _ in results]], 0.8
    )
    lower = np.array([trust.supported_rank < len(errors) for errors, trust, _ in results])
    yield share("a lower rank advised at the true rank", lower, 0.05, at_most=True)
    yield share("the same, of the scenes within 0.05 rad", lower[worst <= 0.05], 0.05, at_most=True)
    costs = [cost for _, _, cost in results]
    note = f"median {np.median(costs):.1f}x, most {max(costs):.1f}x"
    yield Row(CALL, "time beside find_endmembers", target="4x", met=max(costs) <= 4, note=note)


def bench_coverage():
    yield from summary({family: runs(family) for family in mixtures.CALIBRATION + mixtures.FRESH})


def bench_wrong_ranks():
    cases = [
        scene
        for family in mixtures.FRESH
        for _, scene in mixtures.sweep(family, SCENES // 2, SEED, most=20_000)
    ]
    for change, name in ((1, "high"), (-1, "low")):
        firm = [judged(scene.X, scene.W.shape[1] + change)[1].grade == "firm" for scene in cases]
        yield share(f"firm at a rank one too {name}", firm, 0.1, at_most=True)


def bench_noise():
    rng, grades = np.random.default_rng(SEED), []
    for index in range(4 * SCENES):
        m, n, rank = rng.integers(20, 200), round(200 * 50 ** rng.random()), rng.integers(2, 7)
        one = np.outer(rng.uniform(0.2, 1, m), rng.uniform(0.5, 1.5, n))
        kinds = [rng.random((m, n)), rng.normal(one, 0.03), rng.poisson(40 * one)]
        kinds.append(rng.normal(one, 0.03 * rng.lognormal(0, 0.5, (m, 1))))
        grades.append(judged(kinds[index % 4], rank)[1].grade)
    yield share(
        "unsupported, of noise alone or with one spectrum", [grade == "unsupported" for grade in grades], 1
    )


def bench_measured():
    for case, scene in {
        "Samson": scenes.samson(),
        "Jasper": scenes.jasper(),
        "Urban": scenes.urban(4),
    }.items():
        search = measure(partial(find_endmembers, scene.X, scene.W.shape[1], n_jobs=THREADS))
        W, noise = search.value.W, search.value.noise
        ours = measure(partial(assess_trust, scene.X, W, noise=noise, n_jobs=THREADS))
        errors, trust = compare_factors(scene.W, W).angles, ours.value
        note = f"{trust.grade}; radii {trust.radius.round(3)}, errors {errors.round(3)}"
        yield versus(CALL, case, ours, "find_endmembers", search, ratio=1 / 4, note=note)
        yield Row(CALL, f"{case} is not unsupported", target="so", met=trust.grade != "unsupported")
