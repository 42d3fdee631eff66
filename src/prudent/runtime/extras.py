"""Optional libraries, and what to say when one is missing."""

from importlib import import_module
from pathlib import Path
from typing import Any


def require(module: str, extra: str) -> Any:
    """Import `module`, or name the command that installs the extra which brings it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        root = Path(__file__).parents[3]
        # By path: the name alone would fetch a stranger's package from PyPI.
        checkout = root if (root / "src" / "prudent").is_dir() else "PATH/TO/prudent"
        raise ModuleNotFoundError(
            f'This needs {error.name}. Install it with: pip install "{checkout}[{extra}]"',
            name=error.name,
        ) from error
