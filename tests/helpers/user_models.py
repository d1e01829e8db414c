"""Models as users write them. Each function returns a module or function, and its example inputs."""

import torch
import torch.nn.functional as F
from torch import nn


def halves(*shapes):
    return tuple(torch.randn(shape).half() for shape in shapes)


class Gated(nn.Module):
    def __init__(self):
        super().__init__()
        self.gate, self.up = nn.Linear(32, 48, bias=False), nn.Linear(32, 48, bias=False)
        self.down = nn.Linear(48, 32)

    def forward(self, x):
        hidden = F.silu(self.gate(x)) * self.up(x)  # gated
        return x + self.down(hidden)  # residual


def layers():
    return nn.Sequential(Gated(), Gated(), Gated()).half(), halves((24, 32))


class Activated(nn.Module):
    def __init__(self):
        super().__init__()
        self.project = nn.Linear(32, 40)

    def forward(self, x):
        return F.gelu(self.project(x))  # activated


def activated():
    return Activated().half(), halves((24, 32))


def assorted():
    def function(qkv, weight, vector, heads):
        query, key, _ = qkv.split(16, dim=-1)
        scores = query @ key.T  # views
        torch._dynamo.graph_break()
        thin = qkv[:, :1] @ weight[:1]
        attended = F.scaled_dot_product_attention(heads, heads, heads)
        return scores, thin, weight @ vector, attended, eager(qkv, weight), (qkv @ weight).relu()

    @torch.compiler.disable
    def eager(left, right):
        return left @ right

    return function, halves((24, 48), (48, 8), (8,), (1, 2, 8, 16))


def sliced():
    return lambda x, weight: x[32:] @ weight, halves((64, 64), (64, 64))


def encoder():
    return nn.TransformerEncoderLayer(32, 4, 64, batch_first=True).half().eval(), halves((2, 8, 32))


def training_step():
    module, inputs = activated()

    def step(x):
        with torch.enable_grad():
            return module(x).float().sum()

    return step, inputs


def integers():
    def function(a, b, c, d):
        return torch._int_mm(a, b), c @ d

    shapes = (32, 32), (32, 32)
    return function, (*(torch.ones(shape, dtype=torch.int8) for shape in shapes), *halves(*shapes))


def without_a_gemm():
    return torch.relu, halves((8, 8))


def on_the_default_device():
    torch.set_default_device("meta")
    return lambda a, b: torch.where(a @ b > 0, torch.ones(40), torch.tensor([-1.0] * 40)), halves(
        (24, 32), (32, 40)
    )


def sampled():
    with torch.device("meta"):
        return Activated().half(), halves((700_004, 32))


def mismatched():
    return Activated().half(), halves((24, 31))


def without_inputs():
    return Activated()


def _of_transformers(name, inputs, **config):
    import transformers

    built = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(name, **config))
    return built.to(torch.bfloat16).eval(), inputs


SIZES = {"hidden_size": 64, "intermediate_size": 160, "num_attention_heads": 4, "num_hidden_layers": 2}


def gpt2():
    return _of_transformers(
        "gpt2", (torch.randint(99, (2, 9)),), n_embd=64, n_head=4, n_layer=2, vocab_size=99
    )


def llama():
    return _of_transformers(
        "llama", (torch.randint(99, (2, 9)),), **SIZES, num_key_value_heads=2, vocab_size=99
    )


def vit():
    return _of_transformers(
        "vit", (torch.randn(2, 3, 32, 32).bfloat16(),), **SIZES, image_size=32, patch_size=8
    )
