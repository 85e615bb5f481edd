import os
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
sys.path.append(str(EXAMPLES / "agent"))


@pytest.fixture
def mcp_command():
    """The example server, on a Python that has the `mcp` package."""
    return [os.environ.get("PEERS_PYTHON", sys.executable), str(EXAMPLES / "mcp/server.py")]
