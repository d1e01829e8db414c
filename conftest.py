import pytest

pytest_plugins = ["gemmcheck.plugin", "gemmcheck.harness"]


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the slow ones of gemmcheck's own tests")


def pytest_collection_modifyitems(config, items):
    for item in items:
        if item.get_closest_marker("slow") and not config.option.slow:
            item.add_marker(pytest.mark.skip(reason="slow; runs with --slow, or with tox -e tests"))
