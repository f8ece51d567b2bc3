"""Load the pages' templates and scripts.

The plots are drawn by BokehJS, whose bundles are read from the installed `bokeh` package. That package is never
imported, since its Python models take longer to import than a fit takes.
"""

from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from clusterfit.errors import InputError

_PACKAGE_DIRECTORY = Path(__file__).parents[2]
_BOKEH_BUNDLES = ("bokeh.min.js", "bokeh-api.min.js")
_SHARED_SCRIPTS = ("report/web/page.js", "report/web/data.js", "report/web/scatter.js", "report/web/table.js")
_ENVIRONMENT = Environment(
    loader=FileSystemLoader(_PACKAGE_DIRECTORY), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)


def render_template(path: str, /, **context: Any) -> bytes:
    """Render the template at `path`, relative to the package, with HTML escaping."""
    return _ENVIRONMENT.get_template(path).render(context).encode(errors="replace")


@cache
def bundle_scripts(page_script: str) -> Markup:
    """Concatenate BokehJS, the shared scripts and `page_script`, whose path is relative to the package."""
    if not (spec := find_spec("bokeh")) or not spec.origin:
        raise InputError("The pages need the bokeh package. Install clusterfit again, with its dependencies.")
    paths = [Path(spec.origin).parent / "server" / "static" / "js" / name for name in _BOKEH_BUNDLES]
    paths += [_PACKAGE_DIRECTORY / name for name in (*_SHARED_SCRIPTS, page_script)]
    return Markup("\n;\n".join(path.read_text("utf-8") for path in paths))
