"""Describe a fit's priors in prose, from the strings that summary.json holds."""

import re

from clusterfit.report.tables import format_parameter_name

_PRIOR_PATTERN = re.compile(
    r"(?P<root>sqrt\()?(?P<name>\w+)\)? (?:fixed at (?P<value>\S+)|"
    r"(?:uniform|(?:normal|Student t(?P<degrees>[\d.]+))\((?P<location>\S+), (?P<scale>\S+)\)) (?P<range>from .+))"
)


def describe_prior(name: str, text: str) -> tuple[str, str]:
    """Name the quantity in which the prior of the parameter `name` is stated, and describe its distribution.

    `text` is the prior as saved. If it has an unknown form, it is its own description.
    """
    match = _PRIOR_PATTERN.fullmatch(text)
    quantity = str(format_parameter_name(match["name"] if match else name))
    if not match:
        return quantity, text
    if match["value"]:
        distribution = f"fixed at {match['value']}"
    elif match["degrees"]:
        shape = f"{match['degrees']} degrees of freedom, location {match['location']} and scale {match['scale']}"
        distribution = f"Student's t with {shape}, {match['range']}"
    elif match["scale"]:
        shape = f"mean {match['location']} and standard deviation {match['scale']}"
        distribution = f"normal with {shape}, {match['range']}"
    else:
        distribution = f"uniform {match['range']}"
    return f"{quantity}, square root" if match["root"] else quantity, distribution
