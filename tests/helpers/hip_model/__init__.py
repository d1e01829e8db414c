"""AMD's unmodified HIP and ROCr on top of the emulator, through ROCr's hook for simulators.

`packages` fetches them, `machine` sets a process up to use them, `queues.c` is the simulator that ROCr loads,
and `dispatcher` executes the kernels that it finds in the queues. `jobs` run in such a process.
"""
