"""Encodes pictures as an MP4 file that browsers play."""

import io
import itertools
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from experiments.runs import files
from experiments.runs.ownership import MARK

_MIN_HEIGHT = 400


def write(path: Path, pictures: Iterable[np.ndarray], per_second: float) -> bool:
    """Writes `uint8[H, W, 3]` pictures, enlarged without blur. False if there were none."""
    frames = map(_frame, pictures)
    if (first := next(frames, None)) is None:
        return False
    buffer = io.BytesIO()
    with av.open(buffer, "w", format="mp4") as container:
        container.metadata["comment"] = MARK
        rate = Fraction(per_second).limit_denominator(1000)
        size: dict = {"width": first.width, "height": first.height, "pix_fmt": "yuv420p"}
        stream = container.add_stream("libx264", rate, options={"preset": "veryfast"}, **size)
        for frame in itertools.chain([first], frames, [None]):  # None flushes the encoder
            container.mux(stream.encode(frame))
    files.write(path, buffer.getvalue())
    return True


def _frame(picture: np.ndarray) -> av.VideoFrame:
    zoom = -(-_MIN_HEIGHT // len(picture))
    picture = picture.astype(np.uint8).repeat(zoom, axis=0).repeat(zoom, axis=1)
    even = [(0, side % 2) for side in picture.shape[:2]]  # H.264 needs even sides
    return av.VideoFrame.from_ndarray(np.pad(picture, [*even, (0, 0)]), format="rgb24")
