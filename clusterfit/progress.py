"""Report the current stage of a fit on stderr."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def show_stage_line(enabled: bool) -> Iterator[Callable[[str], object]]:
    """Yield a function that sets the stage on a status line, which appears if `enabled` and stderr is a terminal.

    tqdm is not used, since its lock starts multiprocessing's resource tracker, a second interpreter.
    """
    is_shown, line_length = enabled and sys.stderr.isatty(), 0

    def show_stage(stage: str) -> None:
        nonlocal line_length
        if is_shown:
            print(f"\r{' ' * line_length}\r{stage}", end="", file=sys.stderr, flush=True)
            line_length = len(stage)

    try:
        yield show_stage
    finally:
        show_stage("")
