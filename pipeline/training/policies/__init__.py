"""Teaching the policies: cloning, then recovery with retention, then PPO."""
