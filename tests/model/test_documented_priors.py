"""The manual's table of priors matches the default priors."""

import re
from pathlib import Path

from model_cases import compose_test_model


def test_documented_priors_match_defaults(simulate_catalog):
    page = (Path(__file__).parents[2] / "docs/model.md").read_text()
    table = page[page.index("| Parameter | Default prior") : page.index("### Metallicity")]
    documented = dict(re.findall(r"^\| `(\w+)` \| (.*?) \|", table, re.M))
    stars = simulate_catalog(bands=["V", "B", "I"], survey=None, faint_limit=18.0, stars=50)[["V", "B", "I"]]
    space = compose_test_model(stars.assign(probability=0.9)).space
    priors = {p.name: str(p.prior) for p in space.free if p.correction is None}
    assert {*documented} == {name for name in priors if not re.fullmatch("completeness_[2-9]", name)}
    for name, description in documented.items():
        assert description in priors[name], name
