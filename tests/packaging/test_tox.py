import configparser

from gemmcheck.support.files import read_toml


def test_the_gpu_environments_install_every_dependency_but_torch(pytestconfig):
    tox = configparser.ConfigParser()
    tox.read(pytestconfig.rootpath / "tox.ini")
    installed = tox["testenv:{nightly,emulated,baseline,accept,premerge}"]["deps"].strip().splitlines()
    required = read_toml(pytestconfig.rootpath / "pyproject.toml")["project"]["dependencies"]
    assert sorted(installed) == sorted(each for each in required if not each.startswith("torch"))
