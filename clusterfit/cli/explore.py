"""clusterfit explore"""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import clusterfit
from clusterfit.cli import options


@options.add_fit_options
def explore_cluster(
    source: Annotated[Path, Argument(metavar="CATALOG_OR_FIT", help="A table of stars, or a saved fit's directory.")],
    port: Annotated[int, Option(metavar="N", show_default=False, help="The port; a free one by default.")] = 0,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the page's address.")] = False,
    name: Annotated[str | None, Option(help="The cluster's name on the page.")] = None,
    config: options.Config = None,
    *,
    fit_options: dict[str, Any],
    measured: options.Measured = None,
) -> None:
    """Move an isochrone over the stars with sliders, in a browser."""
    import webbrowser

    explorer = clusterfit.explore(source, port=port, config=config, name=name, measured=measured, **fit_options)
    with explorer, suppress(KeyboardInterrupt):
        print(explorer.url, flush=True)
        print("Open that address in a browser on this machine. Press Ctrl-C to stop.", file=sys.stderr)
        if not no_browser:
            webbrowser.open(explorer.url)
        explorer.wait()
