"""What TunableOp must write for a torch call, and the means to make it write."""
