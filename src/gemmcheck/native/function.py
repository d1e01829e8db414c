"""A function as LLVM IR, and its machine code. The code is kept in the build cache."""

from __future__ import annotations

import ctypes
import functools
import hashlib
import itertools
import threading
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from gemmcheck.support import cache

current: ContextVar[NativeFunction] = ContextVar("the function that is being generated")
_LOCK = threading.RLock()
_addresses: dict[str, int] = {}


class NativeFunction:
    """Its parameters and its result are 64-bit integers. Equal code has an equal `name`."""

    def __init__(self, parameters: int) -> None:
        self.parameters = parameters
        self.lines: list[str] = []
        self.stack: list[str] = []  # allocations, which LLVM wants at the start
        self.declarations: dict[str, str] = {}
        self.callees: list[NativeFunction] = []
        self.block = "start"
        self._numbers = itertools.count()

    def new_name(self) -> str:
        return f"n{next(self._numbers)}"

    def assign(self, expression: str) -> str:
        name = f"%{self.new_name()}"
        self.lines.append(f"{name} = {expression}")
        return name

    def start_block(self, label: str) -> None:
        self.lines.append(f"{label}:")
        self.block = label

    def call(self, symbol: str, result: str, *arguments: tuple[str, str]) -> str:
        """Each argument is a type and a name."""
        self.declarations[symbol] = f"declare {result} @{symbol}({', '.join(kind for kind, _ in arguments)})"
        text = f"call {result} @{symbol}({', '.join(map(' '.join, arguments))})"
        if result != "void":
            return self.assign(text)
        self.lines.append(text)
        return ""

    @functools.cached_property
    def name(self) -> str:
        text = "\n".join([str(self.parameters), *self.stack, *self.lines])
        return f"f{hashlib.sha256(text.encode()).hexdigest()[:24]}"

    @functools.cached_property
    def address(self) -> int:
        """Compiles and loads it, after what it calls."""
        with _LOCK:
            if self.name not in _addresses:
                for callee in self.callees:
                    _ = callee.address
                _addresses[self.name] = _llvm().load(self.name, self._module)
        return _addresses[self.name]

    @functools.cached_property
    def run(self) -> Callable[..., int]:
        return ctypes.CFUNCTYPE(*[ctypes.c_int64] * (self.parameters + 1))(self.address)

    def _module(self) -> str:
        parameters = ", ".join(f"i64 %p{number}" for number in range(self.parameters))
        # Each function gets a page of its own. Unpadded, they would all compete for the same cache lines.
        padding = f"prefix [{64 * (int(self.name[1:3], 16) % 64) + 64} x i8] zeroinitializer"
        head = f"define i64 @{self.name}({parameters}) nounwind {padding} {{"
        return "\n".join([*self.declarations.values(), head, "start:", *self.stack, *self.lines, "}"])


class _Llvm:
    def __init__(self) -> None:
        import llvmlite.binding as llvm

        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        # Where the CPU has no instructions for f16, the code calls this library, which torch needs too.
        llvm.load_library_permanently("libgcc_s.so.1")
        self._llvm = llvm
        self._host = (
            llvm.get_process_triple(),
            llvm.get_host_cpu_name(),
            llvm.get_host_cpu_features().flatten(),
        )
        self._machine = self._target_machine()
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), self._target_machine())

    def load(self, name: str, module: Callable[[], str]) -> int:
        key = cache.digest("native", name, self._host, self._llvm.llvm_version_info)
        code = cache.cached(key, lambda: self._compile(module()))
        self._engine.add_object_file(self._llvm.ObjectFileRef.from_data(code))
        return self._engine.get_function_address(name)

    def _target_machine(self) -> Any:
        triple, cpu, features = self._host
        return self._llvm.Target.from_triple(triple).create_target_machine(cpu, features, jit=True)

    def _compile(self, text: str) -> bytes:
        module = self._llvm.parse_assembly(text)
        module.verify()
        return self._machine.emit_object(module)


_llvm = functools.cache(_Llvm)
