"""What the chapter on PPO and GRPO measures."""
