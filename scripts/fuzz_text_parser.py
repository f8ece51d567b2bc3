"""Fuzz the text parser: mutate tables of every text layout, and read each as a catalog.

An input must end in a table or an InputError, within the time and memory limits. An InputError that only wraps an
unintended exception of our own code, such as an IndexError, counts as a fault. Input N depends only on the seed and N.

    python scripts/fuzz_text_parser.py 600 --seed 0 --out out/fuzz
"""

import argparse
import random
import resource
import signal
import sys
import time
import traceback
import warnings
from collections import Counter
from collections.abc import Callable
from itertools import count
from pathlib import Path

import clusterfit
from clusterfit.catalog.reading import read_catalog
from clusterfit.errors import InputError

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "catalog"))
from text_layouts import WRITERS, make_frame

MAX_INPUT_BYTES = 2 * 10**6  # above the parser's limit on a line's length
MAX_CPU_S = 10.0  # per input
MAX_PEAK_MB = 1000.0
TABLES_PER_LAYOUT = 4
EXPECTED_OUTCOMES = ("table", "InputError")
TOKENS = [
    *(bytes([character]) for character in b" \t\n\r,;|\"'#-+=.:e0&\\{}[]$%<>~(\0\x0c\xff"),
    *(text.encode() for text in ("nan", "inf", "1e999", "9" * 30, "--", "−", "\xa0", "\u2028", "\ufeff", "²", "٣")),
    *(b"12 30 45.5", b"1.5", b"1,5", b"mag", b"deg", b"Vmag", b"e_Vmag", b"ra", b"total ", b"#N/A", b"```", b"null"),
    *(rb"\\", rb"\hline", rb"\multicolumn{9}{c}{x}", rb"\begin{tabular}", rb"\end{tabular}", rb"\endhead", rb"\frac{"),
    *(b"# %ECSV 1.0\n", b"#---Details of Columns:\n", b"Byte-by-byte Description\n", b"----- -----\n"),
]

type Mutation = Callable[[random.Random, bytes], bytes]


class ParserTimeout(BaseException):
    """Not an Exception, which the reader would convert to InputError."""


def draw_span(rng: random.Random, data: bytes) -> tuple[int, int]:
    """Draw a short span. Half start near the top, where the layout is inferred."""
    start = rng.randint(0, len(data) if rng.random() < 0.5 else min(len(data), 400))
    return start, start + rng.choice([0, 1, 1, 2, 5, 20, 100])


def draw_repeat_count(rng: random.Random, item_bytes: int) -> int:
    """Draw a count that is usually small. One in twenty is log-uniform, up to `MAX_INPUT_BYTES` in total."""
    return round((MAX_INPUT_BYTES / max(item_bytes, 1)) ** rng.random()) if rng.random() < 0.05 else rng.randint(1, 3)


def replace_span(rng: random.Random, data: bytes) -> bytes:
    start, stop = draw_span(rng, data)
    token = rng.choice([b"", rng.randbytes(rng.randint(1, 4)), *rng.choices(TOKENS, k=6)])
    return data[:start] + token * draw_repeat_count(rng, len(token)) + data[stop:]


def repeat_span(rng: random.Random, data: bytes) -> bytes:
    start, stop = draw_span(rng, data)
    return data[:stop] + data[start:stop] * draw_repeat_count(rng, stop - start) + data[stop:]


def replace_character(rng: random.Random, data: bytes) -> bytes:
    start, _ = draw_span(rng, data)
    return data.replace(data[start : start + 1] or b"\n", rng.choice(TOKENS), rng.choice([-1, 3, 30]))


def edit_lines(rng: random.Random, data: bytes) -> bytes:
    """Delete a line, and insert it elsewhere: never, once or repeatedly."""
    lines = data.splitlines(keepends=True) or [b""]
    line = lines.pop(rng.randrange(min(len(lines), rng.choice([3, 20, len(lines)]))))
    lines.insert(rng.randint(0, len(lines)), line * rng.choice([0, 1, draw_repeat_count(rng, len(line))]))
    return b"".join(lines)


def truncate_data(rng: random.Random, data: bytes) -> bytes:
    start, _ = draw_span(rng, data)
    return rng.choice([data[:start], data[start:]])


MUTATIONS: list[Mutation] = [replace_span, replace_span, repeat_span, replace_character, edit_lines, truncate_data]


def write_tables() -> dict[str, list[bytes]]:
    """Return valid tables by layout."""
    frames = [make_frame(seed) for seed in range(TABLES_PER_LAYOUT)]
    writers = {layout: write_frame for layout, (write_frame, _) in WRITERS.items()}
    for separator in ",; ":
        writers[f"headerless {separator!r}"] = lambda f, sep=separator: f.to_csv(index=False, header=False, sep=sep)
    return {layout: [write_frame(frame).encode() for frame in frames] for layout, write_frame in writers.items()}


def create_input(tables: dict[str, list[bytes]], rng: random.Random) -> tuple[str, bytes]:
    """Return a layout and a mutated table. One in ten is first concatenated with a table of any layout."""
    layout = rng.choice(list(tables))
    data = rng.choice(tables[layout])
    if rng.random() < 0.1:
        data += rng.choice(tables[rng.choice(list(tables))])
    for mutate in rng.choices(MUTATIONS, k=rng.choice([1, 1, 2, 3, 6])):
        data = mutate(rng, data)[:MAX_INPUT_BYTES]
    return layout, data


def describe_exception(error: BaseException) -> str:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}"


def is_unintended(error: BaseException) -> bool:
    """Check whether `error` arose in our own code, other than from a `raise` statement."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    is_ours = Path(frame.filename).is_relative_to(Path(clusterfit.__file__).parent)
    return is_ours and not (frame.line or "").startswith("raise")


def read_input(path: Path, layout: str) -> str:
    """Return one of `EXPECTED_OUTCOMES`, or a description of the fault."""
    signal.setitimer(signal.ITIMER_PROF, MAX_CPU_S)
    try:
        read_catalog(path, columns={"J": "1"} if layout.startswith("headerless") else {})
    except InputError as error:
        cause = error.__cause__
        return f"wrapped {describe_exception(cause)}" if cause and is_unintended(cause) else "InputError"
    except (Exception, ParserTimeout) as error:
        return describe_exception(error)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return "table"


def raise_timeout(*_: object) -> None:
    raise ParserTimeout


def get_peak_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("duration_s", type=float, help="wall time, in seconds")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("out/fuzz"), help="where to save the faulty inputs")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    signal.signal(signal.SIGPROF, raise_timeout)
    tables, path = write_tables(), arguments.out / "current.txt"
    for layout, (data, *_) in tables.items():  # also imports every reader, so that no timed input does
        path.write_bytes(data)
        read_input(path, layout)
    warnings.simplefilter("error", RuntimeWarning)
    outcomes: Counter[str] = Counter()
    slowest, initial_mb, deadline = (0.0, ""), get_peak_mb(), time.monotonic() + arguments.duration_s
    for index in count():
        layout, data = create_input(tables, random.Random(f"{arguments.seed}:{index}"))
        path.write_bytes(data)
        start, previous_mb = time.process_time(), get_peak_mb()
        outcome = read_input(path, layout)
        cpu_s, description = time.process_time() - start, f"input {index} ({layout}, {len(data):,} bytes)"
        if get_peak_mb() > max(previous_mb, MAX_PEAK_MB):
            outcome = f"over {MAX_PEAK_MB:g} MB"
        if cpu_s > slowest[0]:
            slowest = cpu_s, description
            (arguments.out / "slowest.txt").write_bytes(data)
        if outcome not in EXPECTED_OUTCOMES:
            (arguments.out / f"input_{index}.txt").write_bytes(data)
            print(f"{description}: {outcome}", flush=True)
        outcomes[outcome] += 1
        if time.monotonic() > deadline:
            break
    print(f"{outcomes.total():,} inputs of {len(tables)} layouts: {dict(outcomes.most_common())}")
    print(f"Slowest: {slowest[1]}, {slowest[0]:.2f} CPU s. Peak memory {get_peak_mb():.0f} MB, from {initial_mb:.0f}.")
    sys.exit(bool(outcomes.keys() - EXPECTED_OUTCOMES))


if __name__ == "__main__":
    main()
