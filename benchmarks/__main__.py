import importlib
import pkgutil
import sys

import benchmarks

names = [
    module.name for module in pkgutil.iter_modules(benchmarks.__path__) if not module.name.startswith("_")
]
if len(sys.argv) < 2 or sys.argv[1] not in names:
    sys.exit(f"usage: python -m benchmarks {{{','.join(names)}}}")
importlib.import_module(f"benchmarks.{sys.argv.pop(1)}").main()
