"""The pytest side of the suites: the `gemm` fixture, tiers and requirements, and the run's summary."""

pytest_plugins = [
    "gemmcheck.harness.run",
    "gemmcheck.harness.selection",
    "gemmcheck.harness.fixture",
    "gemmcheck.harness.ledger",
    "gemmcheck.harness.summary",
    "gemmcheck.harness.workload",
    "gemmcheck.harness.budget",
    "gemmcheck.harness.distribution",
    "gemmcheck.harness.baselines",
    "gemmcheck.harness.measured_tests",
    "gemmcheck.harness.benchmarking",
    "gemmcheck.harness.measuring",
    "gemmcheck.harness.report",
]
