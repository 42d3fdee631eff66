"""Sequential decisions: certified exact answers and PUCT search from one plain simulator."""

from lazy_loader import attach_stub

# The names are listed in __init__.pyi, and each loads its module on first use.
__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
