"""The experiments of the chapter on PPO and GRPO."""
