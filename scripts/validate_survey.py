"""Report what the survey's scorer omits: convergence, binary fractions, and [M/H] against spectroscopy.

clusterfit survey ../shared/data/survey/members.parquet --group-by Cluster --out out
python ../shared/tools/score_survey.py out/clusters.ecsv
python scripts/validate_survey.py out/clusters.ecsv ../shared/data/survey/reference.csv
"""

import argparse

import pandas as pd
from astropy.stats import mad_std
from astropy.table import Table

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("clusters")
    parser.add_argument("reference")
    arguments = parser.parse_args()
    fitted = Table.read(arguments.clusters).to_pandas().set_index("cluster")
    residuals = (fitted["mh"] - pd.read_csv(arguments.reference, index_col="cluster")["feh_spectroscopic"]).dropna()
    is_covered = residuals.abs() < 2 * fitted["mh_err_total"][residuals.index]
    print("Status:", fitted["status"].value_counts().to_dict())
    print("Flags:", fitted["flags"].dropna().str.findall(r"\w+").explode().value_counts().to_dict())
    print(f"Median binary fraction: {fitted['binary_fraction'].median():.2f}")
    print(
        f"[M/H] - [Fe/H], {len(residuals)} clusters: bias {residuals.median():+.3f}, "
        f"scatter {mad_std(residuals):.3f}, rms {(residuals**2).mean() ** 0.5:.3f}, "
        f"{is_covered.mean():.0%} within two err_total"
    )
