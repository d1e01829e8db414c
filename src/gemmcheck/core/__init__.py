"""The values and interfaces that all layers share: candidates, kernels, results, targets and configs."""
