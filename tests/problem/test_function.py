import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gemmcheck.cases import functions as cases
from gemmcheck.oracle.inputs import Inputs
from gemmcheck.oracle.trial_data import TrialData
from gemmcheck.oracle.trials import Trial
from gemmcheck.problem import Layout, Problem
from gemmcheck.problem.function import source, views
from gemmcheck.problem.function.arguments import Arguments
from gemmcheck.problem.function.options import VIEWS, Function
from gemmcheck.problem.layouts import MATRIX_LAYOUTS, arranged, layout_names
from gemmcheck.problem.tensors import view
from gemmcheck.support.errors import BadInput

MM = Problem.parse("mm-f32-5x6x7")
ADDMM = Problem.parse("addmm-f32-6x6x6-bias6")


@st.composite
def layouts(draw):
    shape = draw(st.lists(st.integers(0, 4), max_size=3))
    strides = [draw(st.sampled_from((0, 1, 2, 3, 6, 12, 36, 60))) for _ in shape]
    return Layout(tuple(shape), tuple(strides), draw(st.integers(0, 14)))


@given(layouts(), st.sampled_from([way for way in VIEWS if way != "passed"]))
def test_every_way_of_making_a_view_picks_the_elements_of_its_layout(layout, way):
    storage = torch.arange(5000)
    made = eval("storage" + views.from_flat(views.view_of(layout, way)))
    assert torch.equal(made, view(storage, layout))


def test_the_generated_cases_use_every_view_operation():
    written = [
        source.write(problem, Function.parse(words)).text
        for problem, words in (*cases.views(MM, "ab", MATRIX_LAYOUTS), cases.diagonal(MM))
    ]
    for operation in (
        "[1:, 1:8]",
        ":2]",
        ", 0]",
        "permute",
        "expand",
        "split",
        "unfold",
        "diagonal",
        "as_strided",
    ):
        assert any(operation in text for text in written), operation


@pytest.mark.parametrize(
    ("problem", "words"),
    [
        *cases.views(Problem.parse("bmm-f32-2x5x6x7"), "ab", layout_names("bmm")),
        *cases.fused(ADDMM),
        (ADDMM, "fused=add+clamp"),
        *(
            (problem, f"shared={shared},views={way}")
            for problem in cases.shared_storage(arranged(ADDMM, b="transposed"))
            for shared in ("a+b", "b+bias", "bias+b+a")
            for way in ("passed", "sliced")
        ),
    ],
    ids=str,
)
def test_the_written_function_run_eagerly_gives_what_the_oracle_expects(problem, words):
    function, scope = Function.parse(words), {"torch": torch}
    case, written = (
        TrialData(Inputs(problem, Trial.INTEGERS, function=function)),
        source.write(problem, function),
    )
    arguments = Arguments(problem, written, "cpu")
    arguments.fill({name: case.storages[name][layout.offset :] for name, layout in problem.operands.items()})
    exec(written.text, scope)
    result = scope[source.NAME](*arguments.values)
    assert case.judge(result.mT if "transpose" in function.fused else result) is None


def test_equal_views_of_shared_storage_are_one_tensor():
    a, b, bias = Arguments(ADDMM, source.write(ADDMM, Function("passed", ("a", "b", "bias"))), "cpu").values
    assert a is b
    assert bias.data_ptr() == a.data_ptr()


@pytest.mark.parametrize("layout", ["contiguous", "transposed", "broadcast-rows", "broadcast-columns"])
def test_a_dynamic_function_is_compiled_for_the_same_kind_of_layout(layout):
    called, first = (
        arranged(Problem.of("baddbmm", shape, "f16"), layout, layout, "batched")
        for shape in ("2x5x6x7", "3x9x6x4")
    )
    assert Function.parse("dynamic=batch3+m9+k4").compiled_for(called) == first


def test_words_are_read_in_any_case_and_spacing_and_print_back():
    function = Function.parse(" Fused = ReLU + widen, dynamic=M48+k16,")
    assert str(function) == "views=passed,fused=relu+widen,dynamic=m48+k16"
    assert Function.parse(str(function)) == function


@pytest.mark.parametrize(
    ("words", "problem", "cause"),
    [
        ("gelu", MM, "neither KEY=VALUE nor one of negate"),
        ("fuse=relu", MM, "key 'fuse' is not one of"),
        ("fused=gelu", MM, "'gelu' is not one of"),
        ("fused=relu,fused=clamp", MM, "given twice"),
        ("shared=a", MM, "two operands"),
        ("shared=a+bias", MM, "mm has no bias"),
        ("dynamic=m", MM, "such as m48"),
        ("dynamic=m1", MM, "0 or 1"),
        ("dynamic=batch4", MM, "batch must be 2 or more"),
        ("dynamic=m99999999999", MM, "limit"),
        ("dynamic=m4,views=split", MM, "needs views=passed"),
        ("fused=add", Problem.parse("addmm-f16-4x4x4-beta2"), "no alpha or beta"),
    ],
)
def test_a_function_that_cannot_be_written_is_refused_with_the_cause(words, problem, cause):
    with pytest.raises(BadInput, match=cause):
        Function.parse(words).check(problem)
