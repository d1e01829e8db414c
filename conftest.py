pytest_plugins = ["gemmcheck.plugin"]
