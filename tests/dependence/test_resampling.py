"""The runner's seeds and workers, and what each scheme draws."""

import time

import joblib
import numpy as np
import pytest

from statsmodels_zeta.core import progress
from statsmodels_zeta.core.errors import LimitError
from statsmodels_zeta.dependence.resampling import draws
from statsmodels_zeta.dependence.resampling.runner import replicate


def normals(**options):
    return replicate(lambda rng, count: rng.normal(size=(count, 2)), 70, batch=8, **options)


def test_seeds():
    assert len(np.unique(normals())) == 140
    np.testing.assert_array_equal(normals(rng=5), normals(rng=np.random.default_rng(5)))
    shared = np.random.default_rng(5)
    assert not np.array_equal(normals(rng=shared), normals(rng=shared))


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_workers_do_not_change_the_answer(backend):
    with joblib.parallel_config(backend=backend):
        np.testing.assert_array_equal(normals(n_jobs=2), normals(n_jobs=1))


def test_a_dask_cluster_gives_the_same_answer():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp://"}
    with (
        distributed.LocalCluster(n_workers=2, processes=False, **options) as cluster,
        distributed.Client(cluster),
        joblib.parallel_config(backend="dask"),
    ):
        remote = normals(n_jobs=-1)
        assert cluster.scheduler.n_tasks > 0
    np.testing.assert_array_equal(remote, normals(n_jobs=1))


def test_progress_appears_only_on_long_runs_and_can_be_turned_off(capsys, monkeypatch):
    def slow(rng, count):
        time.sleep(0.15)
        return np.zeros(count)

    def shown():
        replicate(slow, 2, batch=1, label="Drawing")
        return "Drawing" in capsys.readouterr().err

    monkeypatch.delenv("TQDM_DISABLE", raising=False)
    assert not shown()
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0.05)
    assert shown()
    monkeypatch.setenv("TQDM_DISABLE", "1")
    assert not shown()


def test_bad_arguments():
    for options, message in [({"rng": "a"}, "rng must"), ({"n_jobs": 0}, "n_jobs must")]:
        with pytest.raises(ValueError, match=message):
            normals(**options)
    with pytest.raises(LimitError, match="limited to"):
        replicate(lambda rng, count: np.zeros(count), 10**12)


@pytest.mark.parametrize(
    ("draw", "continuing"),
    [(draws.draw_singly, 1 / 60), (draws.draw_moving_blocks, 0.82), (draws.draw_stationary, 0.8)],
)
def test_schemes_draw_every_row_equally_in_runs(draw, continuing):
    rng = np.random.default_rng(0)
    counts = draws.Resampler(60, draw=draw, length=5).counts(rng, 5000)
    assert np.all(counts.sum(axis=1) == 60)
    np.testing.assert_allclose(counts.mean(axis=0), 1, atol=0.06)
    steps = np.diff(draw(rng, 2000, 60, 5)) % 60
    assert np.mean(steps == 1) == pytest.approx(continuing, abs=0.01)


def test_shuffled_runs_stay_whole():
    sizes = np.array([3, 1, 4, 2])
    order, starts = draws.shuffle_runs(np.random.default_rng(1), sizes)
    runs = sorted(run.tolist() for run in np.split(order, starts[1:]))
    assert runs == [[0, 1, 2], [3], [4, 5, 6, 7], [8, 9]]
