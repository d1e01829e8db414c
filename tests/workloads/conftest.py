import pytest

from gemmcheck import workloads


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Reads text or bytes as a workload file."""
    path = tmp_path_factory.mktemp("workload") / "workload.txt"

    def read(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return workloads.read(path)

    return read


@pytest.fixture(scope="session")
def listed(read):
    """The ids and call counts in a text, every line of which must be readable."""

    def listed(content):
        workload = read(content)
        assert workload.skipped == ()
        return {str(entry): entry.calls for entry in workload.entries}

    return listed
