"""Device times and exact costs, the baselines that keep them, and the verdicts on a change."""
