"""However a run ends, its report says so, and only a finished run can pass."""

import pytest

THREE_TESTS = """
from gemmcheck.support.errors import CannotCheck
def test_first(): pass
def test_second(gemm): {}
def test_third(): pass
"""


def assert_no_file_reads_as_a_pass(project, reason):
    assert (project.results["verdict"], project.results["complete"]) == ("incomplete", False)
    assert reason in project.results["stopped"]
    assert reason in project.junit.find("testcase[@classname='gemmcheck']/error").get("message")
    assert all(case.get("name") for case in project.junit.iter("testcase"))
    for name in ("summary.md", "index.html"):
        assert "Incomplete" in project.text(name)
        assert "Passed" not in project.text(name)


def test_a_finished_run_passes_in_all_four_files(project):
    assert project.write(THREE_TESTS.format("pass")).run().returncode == 0
    names = sorted(path.name for path in project.report.iterdir())
    assert names == ["index.html", "junit.xml", "results.json", "summary.md"]
    assert [project.results[key] for key in ("format_version", "verdict", "not_run")] == [1, "pass", []]
    assert [project.junit.get(key) for key in ("tests", "errors", "failures")] == ["3", "0", "0"]
    assert "Passed" in project.text("summary.md")
    assert "Passed" in project.text("index.html")


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        # A background job inherits a SIGINT that is ignored.
        (
            "signal.signal(signal.SIGINT, signal.default_int_handler); signal.raise_signal(signal.SIGINT)",
            "interrupted",
        ),
        ("raise CannotCheck('no compiler')", "no compiler"),
        ("pytest.exit('enough', 0)", "enough"),
    ],
)
def test_a_stopped_run_keeps_what_finished_and_lists_the_rest(project, statement, reason):
    project.write(THREE_TESTS.format(statement)).run()
    assert_no_file_reads_as_a_pass(project, reason)
    assert project.results["tests"][0]["outcome"] == "passed"
    assert project.results["not_run"][-1] == "test_it.py::test_third"


def test_a_killed_run_does_not_leave_an_earlier_pass_behind(project):
    project.write(THREE_TESTS.format("pass")).run()
    project.write(THREE_TESTS.format("signal.raise_signal(signal.SIGKILL)")).run()
    assert_no_file_reads_as_a_pass(project, "killed")


@pytest.mark.parametrize(
    ("source", "words", "reason"),
    [
        ("def test_it(): pass", ["--gemm-require=rocm"], "needs an AMD GPU"),
        ("def test_it(): pass", ["-k", "other"], "no test ran"),
        ("import missing_module", [], "error during collection"),
    ],
)
def test_a_run_that_never_starts_is_incomplete(project, source, words, reason):
    project.write(source).run(*words)
    assert_no_file_reads_as_a_pass(project, reason)


def test_stopping_at_the_first_failure_is_a_failure_and_incomplete(project):
    project.write(THREE_TESTS.format("assert 1 == 2")).run("-x")
    assert (project.results["verdict"], project.results["complete"]) == ("fail", False)
    assert "gemmcheck run test_it.py::test_second --gemm-target=auto" in project.text("summary.md")


@pytest.mark.parametrize("folder", ["test_it.py", "test_it.py/inside"])
def test_a_folder_that_cannot_be_written_is_refused_before_any_test(project, folder):
    done = project.write("def test_it(): open('ran', 'w')").run(f"--gemm-report={folder}")
    assert done.returncode == pytest.ExitCode.USAGE_ERROR
    assert len(done.stderr.strip().splitlines()) == 1
    assert folder in done.stderr
    assert not (project.path / "ran").exists()


def test_a_report_that_cannot_be_written_in_the_end_fails_the_run(project):
    done = project.write("def test_it(): os.remove('out/index.html'); os.mkdir('out/index.html')").run()
    assert done.returncode == 3
    assert "could not write the report" in done.stderr


def test_the_users_own_junit_file_is_written_too(project):
    project.write("def test_it(): pass").run("--junitxml=own.xml")
    assert 'name="test_it"' in (project.path / "own.xml").read_text()
    assert project.junit.find("testcase").get("name") == "test_it"
