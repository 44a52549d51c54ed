"""One test an exercise; then, if TRPO's pass, a training run on each task."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from trpo_lab import kit
from trpo_lab.functions import TRPO_NEEDS

from .grading import Score

# Well under what the tasks reach, so that no right answer fails by bad luck; a random policy
# gets about 20 and -1200.
LEARNT = {"CartPole-v1": 200, "Pendulum-v1": -500}


def test_exercise(exercise: str, scores: dict[str, Score]) -> None:
    if scores[exercise].status != "passed":
        pytest.fail(scores[exercise].text, pytrace=False)


@pytest.mark.parametrize("env", LEARNT)
def test_training(
    env: str,
    scores: dict[str, Score],
    notes: list[str],
    pytestconfig: pytest.Config,
    tmp_path: Path,
) -> None:
    if any(scores[name].status != "passed" for name in TRPO_NEEDS if name in scores):
        pytest.skip("training waits until the functions of TRPO pass")
    command = [sys.executable, "-m", "trpo_lab", "train", env, "--out", str(tmp_path), "--quiet"]
    if answers := pytestconfig.getoption("answers", None):
        command += ["--answers", str(Path(answers).resolve())]
    elif pytestconfig.getoption("solutions", False):
        command.append("--solutions")
    environment = os.environ | {"PYTHONUTF8": "1"}
    try:
        done = subprocess.run(
            command, cwd=kit.ROOT, env=environment, capture_output=True, timeout=300
        )
    except subprocess.TimeoutExpired:
        done = subprocess.CompletedProcess(command, 1, b"", b"It did not end in five minutes.")
    if not (tmp_path / "summary.json").exists():
        pytest.fail(f"Training failed:\n{done.stderr.decode('utf-8', 'replace')}", pytrace=False)
    summary = json.loads((tmp_path / "summary.json").read_text(encoding="utf-8"))
    notes.append(f"{env}: return {summary['eval_return']:.1f} in {summary['train_seconds']:.1f} s")
    if summary["eval_return"] < LEARNT[env]:
        pytest.fail(f"{notes[-1]}, but a working TRPO is far above {LEARNT[env]}.", pytrace=False)
