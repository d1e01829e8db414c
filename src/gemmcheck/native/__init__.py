"""Turns Python functions on vectors into machine code for this CPU, through LLVM.

A function runs once, on symbolic `Value`s, and what it does to them is recorded and compiled. So Python's
`if` and `for` act while the code is generated, and `when` and `loop` act when it runs.
"""
