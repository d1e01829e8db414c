pytest_plugins = ["gemmcheck.plugin", "gemmcheck.harness"]
