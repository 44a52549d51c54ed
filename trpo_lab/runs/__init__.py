"""Everything around a training run: its folder, checkpoints, progress, evaluation and sweeps."""
