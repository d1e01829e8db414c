import pytest

TIERED = """
@pytest.mark.tier("nightly")
@pytest.mark.parametrize("number", range(12))
def test_long(number): pass

@pytest.fixture(scope="module")
def costly(): pass

@pytest.mark.tier("nightly")
@pytest.mark.parametrize("number", range(4))
def test_shared(costly, number): pass

def test_smoke(): pass
"""


def order(project, seed):
    project.run("--gemm-tier=nightly", "--gemm-budget=10", f"--gemm-seed={seed}")
    return [test["id"].partition("::")[2] for test in project.results["tests"]]


def test_the_seed_shuffles_each_tier_and_the_smoke_tier_goes_first(project):
    project.write(TIERED)
    first, again, other = (order(project, seed) for seed in (1, 1, 2))
    assert first == again
    assert sorted(first) == sorted(other)
    assert set(first[-5:]) != set(other[-5:])
    for names in (first, other):
        assert names[0] == "test_smoke"
        start = names.index("test_shared[0]")
        assert names[start : start + 4] == [f"test_shared[{number}]" for number in range(4)]


def test_what_the_budget_cuts_is_listed_as_not_checked(project):
    done = project.write(TIERED + SPEND).run("--gemm-tier=nightly", "--gemm-budget=10", "--gemm-min-share=5%")
    assert done.returncode == 0
    assert "tests not checked: 16" in done.stdout
    assert (project.results["verdict"], len(project.results["not_run"])) == ("incomplete", 16)
    assert "16 tests did not run: the time budget was spent" in project.text("summary.md")
    assert [project.junit.get(key) for key in ("skipped", "errors")] == ["16", "0"]


SPEND = "def test_smoke(): real = time.monotonic; time.monotonic = lambda: real() + 601"


def test_a_night_in_which_too_few_tests_ran_could_not_check(project):
    done = project.write(TIERED + SPEND).run("--gemm-tier=nightly", "--gemm-budget=10")
    assert done.returncode == 3
    assert "only 1 of 17 tests ran, and --gemm-min-share is 50%" in done.stdout


def test_tests_for_spare_time_go_last_and_are_not_missed(project):
    spare = "@pytest.mark.spare_time\n@pytest.mark.parametrize('n', range(9))\ndef test_more(n): pass\n"
    assert project.write(spare + SPEND).run("--gemm-tier=nightly", "--gemm-budget=10").returncode == 0
    assert (project.results["verdict"], project.results["not_run"]) == ("pass", [])
    assert [test["outcome"] for test in project.results["tests"]] == ["passed", *["skipped"] * 9]


@pytest.mark.parametrize("words", [[], ["-n1"]])
def test_a_budget_in_which_nothing_ran_could_not_check(project, words):
    assert project.write(TIERED).run("--gemm-budget=1e-9", *words).returncode == 3
    assert project.results["not_run"] == ["test_it.py::test_smoke"]


@pytest.mark.parametrize("text", ["0", "nan", "2h"])
def test_a_budget_must_be_a_positive_number(project, text):
    done = project.run(f"--gemm-budget={text}")
    assert done.stderr.strip() == f"ERROR: --gemm-budget {text!r} is not a number of minutes above 0"
