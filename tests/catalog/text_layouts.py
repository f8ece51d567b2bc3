"""Random tables, and a writer of each text layout. scripts/fuzz_text_parser.py uses them too."""

import io
import json

import numpy as np
import pandas as pd
from astropy.table import Table

REMARKS = ["", "ok", "two words", "*|V*|IR", "a;b", "seen, twice"]


def make_frame(seed, remarks=REMARKS):
    """Draw a table with blank cells, in a random column order. Its first row is full."""
    rng = np.random.default_rng(seed)
    size = rng.integers(2, 90)
    columns = {"ra": rng.uniform(30, 359, size), "dec": rng.uniform(-89, 89, size), "Jmag": rng.uniform(5, 19, size)}
    columns |= {"Vmag": rng.uniform(5, 19, size), "B-V": rng.uniform(-0.3, 2, size), "Plx": rng.normal(1, 3, size)}
    frame = pd.DataFrame(columns).round(4)
    for name in ("Vmag", "B-V", "Plx"):
        frame.loc[1:, name] = frame[name].mask(rng.random(size) < rng.choice([0, 0.02, 0.3]))
    frame["source_id"] = rng.integers(10**18, 6 * 10**18, size).astype(str)
    frame["remark"] = ["ok", *rng.choice(remarks, size - 1)]
    return frame[rng.permutation(frame.columns)]


def write_with_astropy(format_name, **options):
    def write_frame(frame):
        Table.from_pandas(frame).write(stream := io.StringIO(), format=f"ascii.{format_name}", **options)
        return stream.getvalue()

    return write_frame


def write_left_aligned(frame):
    rows = [list(frame.columns), *frame.astype(object).fillna("").map(str).to_numpy()]
    return "".join("".join(cell.ljust(22) for cell in row).rstrip() + "\n" for row in rows)


def write_vizier_text(frame):
    ruler = " ".join(["-" * 21] * frame.shape[1]) + "\n"
    details = "".join(f"    {name} (A21) A column\n" for name in frame)
    header, rows = write_left_aligned(frame).split("\n", 1)
    return f"#---Details of Columns:\n{details}{ruler}{header}\n{ruler}{rows}"


def write_vizier_pipes(frame):
    header, rows = frame.to_csv(index=False, sep="|").split("\n", 1)
    units = "|".join("mag" if name.endswith("mag") else " " for name in frame)
    return f"#Title: simulated\n\n{header}\n{units}\n{'|'.join(['-----'] * frame.shape[1])}\n{rows}"


def write_markdown(frame):
    rows = [list(frame.columns), ["---"] * frame.shape[1], *frame.astype(object).fillna("").map(str).to_numpy()]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def write_archive_json(frame):
    rows = json.loads(frame.to_json(orient="values"))
    return json.dumps({"metadata": [{"name": name} for name in frame], "data": rows}, indent=1)


# By layout: its writer, and whether a cell may contain a pipe
WRITERS = {
    **{f"separator {sep!r}": (lambda f, sep=sep: f.to_csv(index=False, sep=sep), True) for sep in ",;|\t"},
    **{
        f"decimal comma {sep!r}": (lambda f, sep=sep: f.to_csv(index=False, sep=sep, decimal=","), True)
        for sep in ",;\t"
    },
    "title": (lambda frame: "Stars of 2020\n\n" + frame.to_csv(index=False, lineterminator="\r\n"), True),
    "right-aligned": (lambda frame: frame.to_string(index=False, na_rep="") + "\n", True),
    "left-aligned": (write_left_aligned, True),
    "longtable": (lambda frame: frame.to_latex(index=False, longtable=True, escape=True, na_rep=""), True),
    **{name: (write_with_astropy(name), True) for name in ("basic", "commented_header", "ecsv", "latex", "aastex")},
    "fixed_width_two_line": (write_with_astropy("fixed_width_two_line"), True),
    "fixed_width": (write_with_astropy("fixed_width"), False),
    "ipac": (lambda frame: write_with_astropy("ipac")(frame.rename(columns={"B-V": "B_V"})), False),
    "mrt": (write_with_astropy("mrt"), False),
    "vizier text": (write_vizier_text, True),
    "vizier pipes": (write_vizier_pipes, True),
    "markdown": (write_markdown, False),
    "archive json": (write_archive_json, True),
}
