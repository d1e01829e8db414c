"""The `borrow_packages` setting: the environment also sees the packages of the Python that runs tox.

`system_site_packages` is not enough, because AMD's images keep torch in a virtual environment.
"""

import site

from tox.config.sets import EnvConfigSet
from tox.plugin import impl
from tox.tox_env.python.api import Python


@impl
def tox_add_env_config(env_conf: EnvConfigSet) -> None:
    env_conf.add_config("borrow_packages", bool, False, "also see the packages of the Python that runs tox")


@impl
def tox_on_install(tox_env: Python) -> None:
    if tox_env.conf["borrow_packages"]:
        folders = [site.getusersitepackages()] * bool(site.ENABLE_USER_SITE) + site.getsitepackages()
        lines = "".join(f"import site; site.addsitedir({folder!a})\n" for folder in folders)
        # These files are read in order of name, and what the environment installs itself must come first.
        (tox_env.env_site_package_dir() / "zz_borrowed.pth").write_text(lines)
