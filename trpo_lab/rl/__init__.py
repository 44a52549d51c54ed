"""What the algorithm stands on: policies, critics, rollouts, advantages and environments."""
