"""From a model's bytecode to machine code that behaves as Python does, or gives up.

Numba's front end reads the bytecode and LLVM makes the machine code. Numba's own typing is not
used, because it follows C where Python differs: it wraps integers, checks no bounds, freezes
globals and has no tuples of varying length.

    values       a value as words, and how two branches' values meet
    freezing     parameters and globals as words in memory
    source       a function's blocks
    emitter      LLVM instructions, checks and scratch memory
    flow         one function, block by block
    arithmetic, sequences, objects, library     what each operation means
    prelude      operations that are simplest written in Python
    primitives   the machine's side of a port's methods
    program      a whole driver, and whether it is still valid

Every operation checks what Python would treat specially. If a check fails, the call gives up and
the interpreter does it over, so compiled code has no exceptions and no big integers.
"""
