"""The look that all plots share."""

import io
import warnings

import matplotlib as mpl
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text

from experiments.runs.ownership import MARK

_STYLE: dict = {
    "text.parse_math": False,  # a name may hold dollar signs
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 11,
    "font.size": 9,
    "svg.fonttype": "none",  # text stays text
    "pdf.fonttype": 42,  # TrueType, since publishers refuse Type 3
}
styled = mpl.rc_context(_STYLE)
"""Decorates a function that draws."""


class Picture(bytes):
    """A PNG file. If its font lacks a letter, `svg` leaves the text to a browser's own fonts."""

    svg = b""
    figure: Figure


def png(figure: Figure) -> Picture:
    """The figure, for a file or a page."""
    picture = Picture(_saved(figure, "png"))
    picture.figure = figure
    known = font_manager.get_font(
        font_manager.findfont(font_manager.FontProperties())
    ).get_charmap()
    letters = {letter for text in figure.findobj(Text) for letter in text.get_text()}
    if any(letter.isprintable() and ord(letter) not in known for letter in letters):
        picture.svg = _saved(figure, "svg")
    return picture


@styled
def as_files(stem: str, picture: Picture) -> dict[str, bytes]:
    """STEM.png, and for a paper STEM.pdf and STEM.svg."""
    vectors = {f"{stem}.{kind}": _saved(picture.figure, kind) for kind in ("pdf", "svg")}
    return vectors | {f"{stem}.png": picture}


def _saved(figure: Figure, kind: str) -> bytes:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(buffer := io.BytesIO(), format=kind, dpi=110, metadata={"Creator": MARK})
    return buffer.getvalue()
