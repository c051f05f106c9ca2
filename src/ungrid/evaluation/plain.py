"""Reports and records as JSON can hold them."""

import json
from collections.abc import Mapping
from typing import Any


def json_values(content: Mapping[str, Any]) -> dict[str, Any]:
    """With NumPy's numbers as Python's, None for one that is not finite, and the rest as text."""
    text = json.dumps(content, default=lambda x: x.tolist() if hasattr(x, "tolist") else str(x))
    return json.loads(text, parse_constant=lambda _: None)
