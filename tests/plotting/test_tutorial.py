import re
import runpy
from pathlib import Path

import pytest
from PIL import Image

ROOT = Path(__file__).resolve().parents[2]


def test_the_tutorial_runs_and_matches_the_exact_answers(tmp_path, capsys):
    runpy.run_path(ROOT / "scripts" / "tutorial.py")["main"](["--out", str(tmp_path)])
    lines = capsys.readouterr().out.splitlines()
    integral, chain, coin, mean = ([*map(float, re.findall(r"\d\.\d{4}", line))] for line in lines[:4])
    assert integral[0] == pytest.approx(0.25, abs=0.003)
    assert chain == pytest.approx([0.8, 0.2, 0.8], abs=0.015)
    assert coin == pytest.approx([42 / 102, 0.0485] * 2, abs=0.002)
    assert mean[:2] == pytest.approx([mean[2], 501**-0.5], abs=0.003)
    assert "simulated" in lines[4] and any(line.startswith("Converged") for line in lines)
    with Image.open(tmp_path / "tutorial_walk.gif") as animation:
        assert animation.n_frames == 30
    referenced_images = set(re.findall(r"images/(tutorial_\w+\.\w+)", (ROOT / "docs" / "tutorial.md").read_text()))
    assert referenced_images == {path.name for path in tmp_path.iterdir()}
    assert all((ROOT / "docs" / "images" / name).exists() for name in referenced_images)
