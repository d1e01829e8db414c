from gemmcheck.inductor.triton.live_code import live_code

KERNEL = """
def kernel(a):
    EVEN_K: tl.constexpr = {even}
    {name} = tl.load(a)
    if EVEN_K:
        {name} += {step}
    tl.store(a, {name})
"""


def text(even=True, name="acc", step=1):
    return live_code(KERNEL.format(even=even, name=name, step=step)).text


def test_the_names_of_locals_do_not_count():
    assert text(name="total") == text()


def test_an_edit_counts_only_in_a_branch_that_the_constants_allow():
    assert text(step=2) != text()
    assert text(even=False, step=2) == text(even=False)
