#!/bin/sh
# Install clusterfit in .venv, and fit the bundled, simulated cluster.
set -eu
cd "$(dirname "$0")/.."
scripts/setup.sh
.venv/bin/clusterfit fit --example --out out "$@"
