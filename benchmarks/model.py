"""Wall time and peak memory of `gemmcheck model` on a Llama 3 8B layer, from an empty cache.

CK is set up first, which is not timed. Further arguments, such as --ck-instances=0, go to that command.
"""

import sys
import tempfile
from typing import Any

from benchmarks._measured import run_measured


def llama_layer() -> tuple[Any, tuple[Any, ...]]:
    import torch
    import transformers

    config = transformers.AutoConfig.for_model(
        "llama",
        hidden_size=4096,
        intermediate_size=14336,
        num_attention_heads=32,
        num_key_value_heads=8,
        num_hidden_layers=1,
    )
    with torch.device("meta"):
        model = transformers.AutoModel.from_config(config).bfloat16().eval()
        return model, (torch.zeros(1, 16, dtype=torch.int64),)


def main() -> None:
    with tempfile.TemporaryDirectory() as cache:
        if "--ck-instances=0" not in sys.argv:
            run_measured(["-m", "gemmcheck", "setup", "ck"], cache)
        command = ["-m", "gemmcheck", "model", f"{__file__}:llama_layer", "--target=gfx942", *sys.argv[1:]]
        run = run_measured(command, cache)
    print(f"{run.output}{run.seconds:.0f} s and {max(run.memory)} MiB")
