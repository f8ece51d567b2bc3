"""The selection of cases, the timing and the ratios of scripts/benchmark_asteca.py."""

from importlib import import_module
from pathlib import Path

import numba
import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def benchmark(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "scripts")
    return import_module("benchmark_asteca")


def test_lists_are_held_out_and_evenly_spaced_in_size(benchmark):
    names = [f"c{index}" for index in range(18)]
    sizes = {name: 100 - index for index, name in enumerate(names)}
    assert benchmark.select_held_out_names(names, sizes, 3) == ["c15", "c9", "c3"]
    with pytest.raises(SystemExit, match="between 1 and 9, got 10"):
        benchmark.select_held_out_names(names, sizes, 10)


def test_both_programs_get_only_complete_rows(benchmark):
    table = pd.DataFrame({"J": [12.0, 13.0, np.nan, 15.0], "Ks": [11.5, np.nan, 13.0, 14.25]})
    case = benchmark.Case("a", benchmark.select_complete_rows(table, ["J", "Ks"]), ["J", "Ks"], {})
    stars = benchmark.create_asteca_job(case, Path("grid.dat"))["stars"]
    assert (len(case.catalog), stars["mag"], stars["color"]) == (2, [12, 15], [0.5, 0.75])


def test_call_that_compiles_is_repeated(benchmark):
    increment, results = numba.njit(lambda value: value + 1), []
    benchmark.measure_cpu_time(lambda: results.append(increment(len(results))))
    assert results == [1, 2]


def test_report_gives_median_ratio_and_throughput(benchmark):
    ours = pd.DataFrame({"cpu_s": [1.0, 2.0, 3.0], "ess": [400, 400, 300]})
    theirs = pd.DataFrame({"cpu_s": [1.0, 1.0, 1.0], "ess": [500, 800, 200]})
    report = benchmark.format_report(pd.concat({"clusterfit": ours, "ASteCA": theirs}, axis=1))
    assert "median ratio 0.50 (range 0.25 to 0.80)" in report
    assert "clusterfit 1800, ASteCA 3600; ratio 0.50" in report
