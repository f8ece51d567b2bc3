#!/bin/sh
# Make .venv with clusterfit in it, once. An argument names extras, such as [dev].
# PYTHON selects the interpreter for a new .venv.
set -eu
cd "$(dirname "$0")/.."
required_version=$(cat .python-version)

# Prints MAJOR.MINOR, or nothing if the interpreter $1 does not run.
get_version() {
    "$1" -c 'import sys; print("%d.%d" % sys.version_info[:2])' 2>/dev/null </dev/null || true
}

is_supported() {
    [ "$(get_version "$1")" = "$required_version" ]
}

describe_interpreter() {
    version=$(get_version "$1")
    if [ -n "$version" ]; then echo "$1 is Python $version"; else echo "$1 is missing or does not run"; fi
}

exit_with_requirement() {
    echo "$1" >&2
    cat scripts/python_requirement.txt >&2
    exit 1
}

find_interpreter() {
    if [ -n "${PYTHON:-}" ]; then
        is_supported "$PYTHON" || exit_with_requirement "PYTHON=$(describe_interpreter "$PYTHON")."
        interpreter=$PYTHON
        return
    fi
    for interpreter in "python$required_version" python3 python; do
        if is_supported "$interpreter"; then return; fi
    done
    # uv's interpreters need not be on PATH.
    interpreter=$(uv python find --system "$required_version" 2>/dev/null) && is_supported "$interpreter" ||
        exit_with_requirement "There is no Python $required_version on PATH."
}

if [ -e .venv/pyvenv.cfg ] && ! is_supported .venv/bin/python; then
    exit_with_requirement "$(describe_interpreter .venv/bin/python). Delete .venv, so that it is created again."
elif [ ! -x .venv/bin/pip ]; then
    find_interpreter
    "$interpreter" -m venv .venv
elif [ -n "${PYTHON:-}" ] && ! is_supported "$PYTHON"; then
    echo "PYTHON=$(describe_interpreter "$PYTHON"). Using the existing .venv instead." >&2
fi

stamp=".venv/installed${1:-}"
if ! cmp -s pyproject.toml "$stamp"; then
    .venv/bin/pip install --quiet --disable-pip-version-check --editable ".${1:-}"
    cp pyproject.toml "$stamp"
fi
