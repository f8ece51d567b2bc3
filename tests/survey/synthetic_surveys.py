"""Write surveys whose clusters have exact posteriors: a normal likelihood times a known prior. Nothing is fitted."""

import json

import h5py
import numpy as np
import pandas as pd

from clusterfit.inference.estimates import compute_estimate
from clusterfit.result.io.netcdf import compute_checksum
from clusterfit.result.summary import FORMAT, MAIN_PARAMETERS, GridSummary, Procedure, Summary
from clusterfit.surveys.naming import derive_directory_name
from clusterfit.surveys.store import save_survey
from clusterfit.surveys.table import build_dataframe, build_row, encode_table_files

CENTRE, ANTICENTRE = {"ra": 266.40499, "dec": -28.93617}, {"ra": 86.40499, "dec": 28.93617}
FIXED_ESTIMATE = vars(compute_estimate(np.zeros(2))) | {"fixed": True}


def draw_posterior(rng, observed, error, nodes, prior_densities):
    """Draw 1,600 values from the product of a normal likelihood and a prior that is tabulated at `nodes`."""
    cdf = np.cumsum(prior_densities * np.exp(-0.5 * ((nodes - observed) / error) ** 2))
    return np.interp(rng.random((4, 400)), cdf / cdf[-1], nodes + (nodes[1] - nodes[0]) / 2).clip(max=nodes[-1])


def write_cluster(directory, name, draws, priors, saved_names=None, estimates=None, **keys):
    """Write the summary and the draws of `saved_names`, by default all, and return the cluster's row."""
    parameters = dict.fromkeys(MAIN_PARAMETERS, FIXED_ESTIMATE)
    parameters |= {key: vars(compute_estimate(values)) | (estimates or {}) for key, values in draws.items()}
    record = {
        "format": FORMAT,
        **{"name": name, "status": "ok", "converged": True, "n_stars": 50, "n_members": 50.0, "bands": ["G"]},
        **{"kind": "members", "parameters": parameters, "warnings": [], "flags": [], "structure": {}, "timing": {}},
        **{
            "procedure": vars(Procedure()),
            "grid": vars(GridSummary("Test", "", 3.1)),
            "priors": priors,
            "excluded": {},
        },
        "catalog": dict.fromkeys(["source", "n_rows", "bands", "columns", "dropped"]),
        "settings": {"grid": "parsec", "sampler": "mh", "seed": 0, "min_ess": 400, "priors": keys.pop("requested", {})},
    }
    summary = Summary.from_dict(record | keys)
    (path := directory / "clusters" / derive_directory_name(name)).mkdir(parents=True)
    (path / "summary.json").write_text(json.dumps(record := summary.to_dict()))
    with h5py.File(path / "posterior.nc", "w") as file:
        file.attrs["fit"] = compute_checksum(summary)
        file.create_group("posterior_total")
        file.create_group("posterior").update({key: draws[key] for key in draws if key in (saved_names or draws)})
    return build_row(record, path.name)


def write_table(directory, rows, overlaps=None, **extra_columns):
    frame = build_dataframe(rows, overlaps)
    extra = pd.DataFrame(extra_columns, index=[row["cluster"] for row in rows])
    save_survey(directory, {}, encode_table_files(frame.join(extra, "cluster"), ["ecsv"]))
    return directory


def write_gradient_survey(directory, gradient_per_kpc, count, seed=0, error=0.15, prior_sigma=0.1):
    """Write clusters with an intrinsic scatter of 0.12 dex and a model error of 0.13, whose priors fall by 0.06/kpc."""
    rng, rows, nodes = np.random.default_rng(seed), [], np.linspace(-2, 2, 1001)
    offsets_kpc, noise = np.linspace(-3, 4, count), rng.standard_normal(count)
    noise -= np.polyval(np.polyfit(offsets_kpc, noise, 1), offsets_kpc)  # so that the sample has the exact gradient
    observations = gradient_per_kpc * offsets_kpc + noise / noise.std() * np.linalg.norm([0.12, 0.13, error])
    for index, (offset_kpc, observed) in enumerate(zip(offsets_kpc, observations, strict=True)):
        mean, distances = round(-0.06 * offset_kpc, 3), 1000 * abs(offset_kpc) * rng.lognormal(0, 0.02, (4, 400))
        densities = np.exp(-0.5 * (nodes - mean) ** 2 / (prior_sigma**2 + 0.13**2))
        draws = {"mh": draw_posterior(rng, observed, error, nodes, densities), "distance_pc": distances}
        draws["distance_modulus"] = 5 * np.log10(distances / 10)
        priors = {"mh": f"mh normal({mean}, {prior_sigma}) from -2 to 2"}
        keys = {"structure": CENTRE if offset_kpc < 0 else ANTICENTRE, "model_errors": {"mh": 0.13}}
        rows.append(write_cluster(directory, f"C {index}", draws, priors, **keys))
    return write_table(directory, rows)
