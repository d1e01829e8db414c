"""One small GEMM for each of many pointwise functions, which come after it or before it."""

import functools

import torch
import torch.nn.functional as F


def each_of(source, names, call):
    return {name: functools.partial(call, getattr(source, name)) for name in names.split()}


FUNCTIONS = {
    **each_of(
        F,
        "gelu elu selu celu mish softplus softsign hardswish hardsigmoid hardtanh leaky_relu logsigmoid "
        "softshrink hardshrink",
        lambda f, x, y: f(x),
    ),
    **each_of(
        torch,
        "sin cos tan sinh cosh tanh atan asinh exp exp2 expm1 erf erfc floor ceil round trunc frac sign abs "
        "reciprocal square sinc nan_to_num lgamma i0 signbit isnan isinf isfinite sigmoid tril",
        lambda f, x, y: f(x),
    ),
    **each_of(torch, "log log2 log10 log1p sqrt rsqrt acosh", lambda f, x, y: f(x.abs() + 1)),
    **each_of(torch, "asin acos erfinv", lambda f, x, y: f(x / 16)),
    **each_of(
        torch,
        "atan2 copysign hypot fmod remainder maximum minimum fmax logaddexp div floor_divide xlogy gt",
        lambda f, x, y: f(x, y),
    ),
    "tanh_gelu": lambda x, y: F.gelu(x, approximate="tanh"),
    "swiglu": lambda x, y: F.silu(x) * y,
    "logit": lambda x, y: torch.logit(x, 1e-3),
    "erfcx": lambda x, y: torch.special.erfcx(x),
    "powers": lambda x, y: x.abs() ** y + x**3 + 2.5**x,
    "ldexp": lambda x, y: torch.ldexp(x, y.round()),
    "lerp": lambda x, y: torch.lerp(x, y, y),
    "masked": lambda x, y: torch.where(y > 0, x, -torch.inf),
    "quantized": lambda x, y: (x * 20).round().clamp(-128, 127).to(torch.int8),
    "to_int64": lambda x, y: (x * 20).long(),
    "to_f64": lambda x, y: x.double() * 3,
    "to_bf16": lambda x, y: (x * 3).bfloat16(),
    "dropout": lambda x, y: F.dropout(x, 0.1),
    "noise": lambda x, y: x + torch.randn_like(x) + torch.randint_like(x, 0, 9),
    "alibi": lambda x, y: x + 0.1 * torch.arange(x.shape[1], device=x.device),
    "rotary": lambda x, y: x * y.cos() + y.flip(1) * y.sin(),
    "bits": lambda x, y: x * ((y.view(torch.int16 if y.itemsize == 2 else torch.int32) & 15) - 8),
}


def _model(dtype, *, before=False):
    def function(lefts, right, others):
        triples = zip(FUNCTIONS.values(), lefts, others, strict=True)
        return [f(a, y).to(dtype) @ right if before else f(a @ right, y) for f, a, y in triples]

    lefts, others = ([torch.empty(24, 32, dtype=dtype, device="meta") for _ in FUNCTIONS] for _ in range(2))
    return function, (lefts, torch.empty(32, 32, dtype=dtype, device="meta"), others)


f16, bf16, f32 = (functools.partial(_model, each) for each in (torch.float16, torch.bfloat16, torch.float32))
prologues = functools.partial(_model, torch.float32, before=True)  # in 16 bits, Inductor fuses few
