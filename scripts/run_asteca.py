"""ASteCA 0.8 fits for benchmark_asteca.py, which runs this with ASteCA's own interpreter.

It reads one JSON job per line from stdin, and writes one JSON result per line to stdout.
"""

import json
import sys
import warnings
from contextlib import redirect_stdout
from functools import cache, partial
from typing import Any

import asteca
import numpy as np
from cpu_timing import measure_cpu_time

TARGET_ESS = 512  # as in ASteCA's tutorial; the sampler's other settings are its defaults


@cache
def load_isochrones(options_json: str, seed: int) -> Any:
    return asteca.Synthetic(isochs_model="parsec", seed=seed, verbose=0, **json.loads(options_json))


def fit_cluster(synthetic: Any, job: dict[str, Any]) -> dict[str, Any]:
    columns = {name: np.array(values) for name, values in job["stars"].items()}
    synthetic.calibrate(asteca.Cluster(**columns, verbose=0))
    priors = {name: tuple(bounds) for name, bounds in job["priors"].items()}
    sampler = asteca.Sampler(synthetic, priors, n_threads=1, verbose=0)
    sampler.run(n_total=TARGET_ESS)
    return sampler.summary()


def run_job(job: dict[str, Any]) -> dict[str, float]:
    """Run one fit. Its CPU time covers calibration, sampling and the summary, but not reading the grid."""
    synthetic = load_isochrones(json.dumps(job["isochrones"]), job["seed"])
    summary, cpu_s = measure_cpu_time(partial(fit_cluster, synthetic, job))
    return {"cpu_s": cpu_s, "ess": float(summary["ess_unique"]), "logage": float(summary["median"]["loga"])}


if __name__ == "__main__":
    if not asteca.__version__.startswith("0.8."):
        sys.exit(f"{sys.executable} has ASteCA {asteca.__version__}, but this benchmark needs 0.8.")
    warnings.filterwarnings("ignore", r"\s*The posterior is multimodal")
    for line in sys.stdin:
        with redirect_stdout(sys.stderr):
            result = run_job(json.loads(line))
        print(json.dumps(result), flush=True)
