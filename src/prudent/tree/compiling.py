"""How the search is compiled: as one loop, with no calls and no reference counting."""

from prudent.runtime.kernel import kernel

# Called from Python. Without Numba's runtime, passing arrays around costs nothing.
entry = kernel(_nrt=False, no_cfunc_wrapper=True)

# Called only from other kernels, into which it is pasted.
inlined = kernel(_nrt=False, no_cfunc_wrapper=True, no_cpython_wrapper=True, forceinline=True)
