"""What all plots share: their colours, and SVG that is the same on every run."""

import base64
import io
from collections.abc import Callable
from typing import Any

import matplotlib
from matplotlib.figure import Figure

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
_STYLE: Any = {"svg.fonttype": "none", "svg.hashsalt": "lalia", "text.parse_math": False, "font.size": 9}


def svg(draw: Callable[[Figure], object], width: float, height: float) -> str:
    with matplotlib.rc_context(_STYLE):
        draw(figure := Figure(figsize=(width, height), layout="constrained"))
        text = io.StringIO()
        figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None, "Format": None, "Type": None})
    return text.getvalue()


def data_address(image: str) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(image.encode()).decode()
