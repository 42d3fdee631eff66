import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The folder of outside data beside the checkout. Tests that ask for it skip without it."""
    folder = Path(os.environ.get("PRUDENT_SHARED", Path(__file__).parents[2] / "shared"))
    if not folder.is_dir():
        pytest.skip("the outside data is not present")
    return folder
