"""The timing and cost tests, and the baselines that they are compared with."""
