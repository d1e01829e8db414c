"""The pytest side of the suites: the `gemm` fixture, tiers and requirements, and the run's summary."""

pytest_plugins = [
    "gemmcheck.harness.run",
    "gemmcheck.harness.selection",
    "gemmcheck.harness.fixture",
    "gemmcheck.harness.results",
    "gemmcheck.harness.workload",
    "gemmcheck.harness.budget",
    "gemmcheck.harness.xdist_support",
    "gemmcheck.harness.baselines.comparison",
    "gemmcheck.harness.baselines.selection",
    "gemmcheck.harness.baselines.pytest_benchmark",
    "gemmcheck.harness.baselines.fixtures",
    "gemmcheck.harness.report",
]
