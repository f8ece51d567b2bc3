"""Redraw the figures of NGC 2168 in the README, and the model's network."""

import argparse
from pathlib import Path

import clusterfit

IMAGE_DIRECTORY = Path(__file__).resolve().parents[1] / "docs" / "images"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("catalog", type=Path, help="NGC 2168's members, with J and Ks: jhk_members.csv")
    parser.add_argument("--out", type=Path, default=IMAGE_DIRECTORY)
    options = parser.parse_args()
    result = clusterfit.fit(options.catalog, bands="J,Ks", name="NGC 2168")
    print(result)
    options.out.mkdir(parents=True, exist_ok=True)
    figures = {
        "ngc2168_cmd": result.plot_cmd(),
        "ngc2168_corner": result.plot_corner(),
        "network": result.plot_network(),
    }
    for name, figure in figures.items():
        figure.savefig(options.out / f"{name}.png", dpi=200)


if __name__ == "__main__":
    main()
