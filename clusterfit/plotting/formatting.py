"""Estimates, flags and user-supplied text, formatted identically for every table and figure.

Values are rounded to the precision of their uncertainties.
"""

import math
from dataclasses import dataclass

from clusterfit.model.labels import is_correction
from clusterfit.result.summary import Summary

NO_CLUSTER_MESSAGE = "No cluster was found, so nothing was measured."
PRIOR_MARK = " (prior)"
_STATUS_LABELS = {"unreliable": "unreliable", "not_converged": "not converged", "no_cluster": "no cluster found"}
_FLAG_LABELS = {"z_from_prior": "Z from the prior", "no_turn_off": "no turn-off"}


@dataclass(frozen=True)
class Formula:
    """Plain `text` with its `tex` form, which is valid in both LaTeX and matplotlib."""

    text: str
    tex: str

    def __str__(self) -> str:
        return self.text


def format_estimate(summary: Summary, name: str, prior_mark: str = PRIOR_MARK) -> Formula:
    """Format the parameter `name` as its median with total errors, its one-sided limit, or its fixed value.

    `prior_mark` follows a value that mostly repeats its prior.
    """
    estimate = summary.parameters.get(name)
    if not estimate or not summary.has_cluster:
        return Formula("not measured", "not measured")
    if estimate.fixed:
        value = format_number(estimate.median)
        return Formula(f"{value} (fixed)", f"${value}$ (fixed)")
    if estimate.limit:
        sign, value = estimate.limit.sign, round_to_error(estimate.limit.value, estimate.err_total)[0]
        return Formula(f"{sign} {value} (95%)", rf"${{{sign}}}\,{value}\ (95\%)$")
    if name == "n_members":  # a count needs no decimals, however certain it is
        count = f"{estimate.median:.0f}"
        return (
            Formula(f"{count} ± {error}", rf"${count} \pm {error}$")
            if (error := round(estimate.err))
            else Formula(count, count)
        )
    if summary.error_floors is not None:  # format 1 published symmetric errors
        return format_symmetric(estimate.median, estimate.err_total)
    interval = format_interval(estimate.median, estimate.lower_total, estimate.upper_total)
    return append_text(interval, prior_mark * estimate.is_prior_dominated)


def append_text(formula: Formula, text: str) -> Formula:
    """Append `text`, which needs no escaping, to both forms of `formula`."""
    return Formula(formula.text + text, formula.tex + text)


def format_interval(median: float, lower: float, upper: float) -> Formula:
    """Format `median` with its distances to the bounds `lower` and `upper`, using ± if they round alike."""
    value, minus, plus = round_interval(median, lower, upper)
    if minus == plus:
        return Formula(f"{value} ± {plus}", rf"${value} \pm {plus}$")
    return Formula(f"{value} +{plus} -{minus}", f"${value}^{{+{plus}}}_{{-{minus}}}$")


def format_symmetric(value: float, error: float) -> Formula:
    """Format `value` ± `error`."""
    return Formula(format_with_error(value, error), "$" + format_with_error(value, error, r" \pm ") + "$")


def format_status(summary: Summary) -> str:
    """Return a short label for the fit's status, or an empty string if it is ok."""
    return _STATUS_LABELS.get(summary.status, "")


def format_flags(summary: Summary) -> str:
    """Join short labels for the fit's flags, omitting the one that repeats its status."""
    return ", ".join(format_flag(flag) for flag in summary.flags if flag != summary.status)


def format_flag(flag: str) -> str:
    """Return a short label for the code `flag`."""
    return _FLAG_LABELS.get(flag, flag.replace("_", " "))


def has_colour_corrections(summary: Summary) -> bool:
    """Return whether the fitted isochrone has corrections to the grid's colours."""
    return bool(summary.corrections) or any(map(summary.has_component, filter(is_correction, summary.parameters)))


def sanitize_text(text: str) -> str:
    """Replace each run of whitespace or control characters in `text` with one space."""
    return " ".join("".join(character if character.isprintable() else " " for character in text).split())


def shorten_text(text: str, max_length: int) -> str:
    """Sanitize `text` and elide its middle to fit `max_length`, since names often differ only at the end."""
    text = sanitize_text(text)
    return text if len(text) <= max_length else f"{text[: max_length // 2 - 1]}…{text[-(max_length // 2) :]}"


def round_to_error(value: float, error: float) -> tuple[str, str]:
    """Round an uncertainty to two significant figures, and its value to the same decimal place.

    The exponent is that of the rounded error, so that 0.0996 gives 0.10 and not 0.100.

    Parameters
    ----------
    value, error : float
        In one unit. Unless both are finite and `error` is positive, each is formatted by `format_number`.

    Returns
    -------
    tuple of str
        The value and the error, such as ``("6490", "660")``.
    """
    if not (math.isfinite(value) and 0 < error < math.inf):
        return format_number(value), format_number(error)
    decimals = 1 - int(f"{error:.1e}".partition("e")[2])
    return _format_decimals(value, decimals), _format_decimals(error, decimals)


def format_with_error(value: float, error: float, sign: str = " ± ") -> str:
    """Join the results of `round_to_error` with `sign`."""
    return sign.join(round_to_error(value, error))


def round_interval(value: float, lower: float, upper: float) -> tuple[str, ...]:
    """Round `value` and its distances to `lower` and to `upper`, to the precision of the smaller distance.

    A distance near zero, as at a prior bound, adds at most one digit.
    """
    distances = max(value - lower, 0), max(upper - value, 0)
    error = max(min(distances), max(distances) / 10)
    return tuple(round_to_error(number, error)[0] for number in (value, *distances))


def format_number(value: float) -> str:
    """Format a value that has no uncertainty, with up to five significant figures and no exponent."""
    if not math.isfinite(value):
        return str(value)
    text = _format_decimals(value, min(4 - int(f"{value:.4e}".partition("e")[2]), 10))
    return text.rstrip("0").rstrip(".") if "." in text else text


def _format_decimals(value: float, decimals: int) -> str:
    return f"{round(value, decimals):z.{max(decimals, 0)}f}"
