"""Time and memory at ten times the batch, and a default run's peak memory. Linux only."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from trpo_lab.presets import settings_for


def train(env: str, *options: object) -> tuple[float, float]:
    """Seconds of training, and peak resident MB, of `trpo-lab train` in a new process."""
    with tempfile.TemporaryDirectory() as out:
        command = ["-m", "trpo_lab", "train", env, "--solutions", "--quiet", "--out", out, *options]
        process = subprocess.Popen([sys.executable, *map(str, command)], stdout=subprocess.DEVNULL)
        usage = os.wait4(process.pid, 0)[2]
        summary = json.loads(Path(out, "summary.json").read_bytes())
    return summary["train_seconds"], usage.ru_maxrss / 1024


def main() -> None:
    for env in ("CartPole-v1", "Pendulum-v1"):
        print(f"{env}, default run: {train(env)[1]:.0f} MB")
        usual = settings_for(env)
        for horizon in (usual.horizon, 10 * usual.horizon):
            batch = usual.n_envs * horizon
            seconds, memory = train(env, "--horizon", horizon, "--steps", 8 * batch)
            print(f"{env}, batch {batch}: {seconds / 8:.3f} s an iteration, {memory:.0f} MB")


if __name__ == "__main__":
    main()
