# The template of _grouped_mm multiplies f32 inputs in TF32, even where allow_tf32 is False.
#
# triton_grouped_mm-16x64x64-s3-w4 on grouped_mm-f32-2x4x4-groups2: 8 of 8 elements are wrong (reals trial);
# the worst, out[1, 1], is -4.18639088 where -4.18843126 to -4.18841934 is required; they lie in rows 0-1
# and columns 0-3, that is rows 0-1 and columns 0-3 of the 16x64 tile
#
# Found by gemmcheck on gfx942, emulated; torch 2.16.0+cu132, inductor 64c5b0cf, triton 3.9.0, cuda 13.2,
# gemmcheck 0.1.0.
#
# To repeat that check:
#   gemmcheck check grouped_mm --shape 2x4x4 --dtype f32 --groups 2 --target gfx942 --config BLOCK_M=16,BLOCK_N=64,BLOCK_K=64,num_stages=3,num_warps=4 --strict
#
# Exits with 1 while the fault is there, with 0 once it is gone, and with 2 if it cannot tell.

import re
import sys
import traceback
from contextlib import ExitStack, contextmanager
from unittest import SkipTest, mock

import torch
from torch._inductor import config
from torch._inductor.select_algorithm import AlgorithmSelectorCache

SETTINGS = {
    "force_disable_caches": True,
    "compile_threads": 1,
    "max_autotune": True,
    "max_autotune_gemm_backends": 'TRITON',
    "shape_padding": False,
    "force_shape_pad": False,
}


def function(a, b, offs):
    return torch._grouped_mm(a, b, offs=offs)


def noise(i, salt):
    r = (i + (salt << 24)) * 0x2545F4914F6CDD1D
    r = (r ^ r >> 32) * 0x4CF5AD432745937F
    return (r ^ r >> 29) * 0x2545F4914F6CDD1D >> 8 & (1 << 56) - 1


def a_values(i):
    values = [
        -0.88097327947616577, 0.7475663423538208, -0.74643570184707642, 0.57985657453536987,
        0.80968844890594482, 1.3119184970855713, 0.73108023405075073, -1.5747010707855225
    ]
    return torch.tensor(values, dtype=torch.float64, device=i.device)[i]


def b_values(i):
    values = [
        0.95167392492294312, -0.58467239141464233, 1.8389571905136108, 0.73266023397445679,
        -0.81118428707122803, -0.90642166137695312, 1.6746282577514648, -0.60081124305725098,
        0.75702559947967529, -1.3215154409408569, 0.75719481706619263, 1.2814055681228638,
        -1.7334908246994019, 0.99049758911132812, 1.3774805068969727, -0.84333378076553345
    ]
    return torch.tensor(values, dtype=torch.float64, device=i.device)[i]


def offs_values(i):
    values = [
        2
    ]
    return torch.tensor(values, dtype=torch.float64, device=i.device)[i]


def filled(storage, shape, strides, offset, values):
    i = torch.arange(len(storage) - offset, device=storage.device).as_strided(shape, strides)
    storage[offset + i] = values(i).to(storage.dtype)
    return storage.as_strided(shape, strides, offset)


def inputs(device):
    """The function's arguments, and the operands of the product. All else in their storage is NaN."""
    a_storage = torch.full((4104,), torch.nan, dtype=torch.float32, device=device)
    b_storage = torch.full((4112,), torch.nan, dtype=torch.float32, device=device)
    offs_storage = torch.full((4097,), 85, dtype=torch.int32, device=device)
    a = filled(a_storage, (2, 4), (4, 1), 0, a_values)
    b = filled(b_storage, (1, 4, 4), (16, 4, 1), 0, b_values)
    offs = filled(offs_storage, (1,), (1,), 0, offs_values)
    return [a, b, offs], [a, b]


@contextmanager
def forced():
    """Leaves autotuning no other choice."""
    with ExitStack() as stack:
        stack.enter_context(config.patch(SETTINGS))
        from torch._inductor.kernel import mm_grouped

        [tile] = [{'BLOCK_M': 16, 'BLOCK_N': 64, 'BLOCK_K': 64, 'num_stages': 3, 'num_warps': 4}]
        only = mm_grouped.Config({k: v for k, v in tile.items() if "BLOCK" in k}, tile["num_stages"], tile["num_warps"])
        stack.enter_context(mock.patch.object(mm_grouped, "early_config_prune", return_value=[only]))
        select, chosen = AlgorithmSelectorCache.__call__, []

        def select_one(self, name, choices, *args, **kwargs):
            ours = [each for each in choices if each and re.fullmatch(r"triton_grouped_mm_\d+", each.name)]
            chosen.extend(ours)
            return select(self, name, ours[:1] or choices, *args, **kwargs)

        stack.enter_context(mock.patch.object(AlgorithmSelectorCache, "__call__", select_one))
        yield
        if not chosen:
            raise SkipTest("Inductor does not offer this candidate here")


def run(arguments):
    with forced():
        compiled = torch.compile(function, fullgraph=True, dynamic=False)
        actual = compiled(*arguments)
        torch.cuda.synchronize()
    return actual


def fault(actual, operands):
    """What is wrong with the result, against float64; None if nothing is."""
    if actual.dtype != torch.float32:
        return f"the result is {actual.dtype}; expected torch.float32"
    low = [
        -3.0150647163391113, 1.3982393741607666, -0.13463860750198364, -2.5401034355163574,
        2.989520788192749, -4.1884312629699707, 2.0703990459442139, 2.069814920425415
    ]
    high = [
        -3.0150561332702637, 1.398247241973877, -0.13462647795677185, -2.5400962829589844,
        2.9895353317260742, -4.1884193420410156, 2.0704174041748047, 2.0698251724243164
    ]
    actual = actual.double()
    low, high = (actual.new_tensor(each).view(actual.shape) for each in (low, high))
    exact = (low + high) / 2
    wrong = ~((low <= actual) & (actual <= high) | low.isnan() & actual.isnan())
    if not wrong.any():
        return None
    distance = (actual - exact).abs().nan_to_num(torch.inf, torch.inf).where(wrong, -1)
    at = tuple(map(int, torch.unravel_index(distance.argmax(), wrong.shape)))
    expected = f"{low[at]:.9g}" + f" to {high[at]:.9g}" * bool(low[at] < high[at])
    return f"{wrong.sum()} of {wrong.numel()} elements are wrong; out{list(at)} is {actual[at]:.9g}, expected {expected}"


def main():
    try:
        if not torch.cuda.is_available():
            raise SkipTest("this needs a GPU")
        print(f"torch {torch.__version__} on {torch.cuda.get_device_name()}")
        arguments, operands = inputs("cuda")
        message = fault(run(arguments), operands)
    except (SkipTest, torch.OutOfMemoryError) as reason:
        print(f"cannot tell: {reason}")
        return 2
    except Exception:
        traceback.print_exc()
        return 2
    print(message or "the result is right")
    return 1 if message else 0


if __name__ == "__main__":
    sys.exit(main())
