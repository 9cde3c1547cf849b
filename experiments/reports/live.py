"""Keeps a run's report current while it trains, in its folder and in a notebook."""

import contextlib
import html
import json
import secrets
import sys
import time
from pathlib import Path
from typing import Any

from experiments.reports import page, records
from experiments.runs import files

_LEAST_SECONDS, _SHARE = 2.0, 0.01
"""The page is written at most so often, and takes at most this share of the run's time."""

_INLINE_SECONDS = 10.0
"""A shorter run shows nothing in a notebook."""


class LiveReport(contextlib.ExitStack):
    """A page that cannot be written never stops the run. On closing, it says how the run ended."""

    def __init__(self, folder: Path, total_steps: int, inline: bool) -> None:
        super().__init__()
        shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
        self._folder, self._inline = folder, inline and hasattr(shell, "kernel")
        self._name, self._news, self._has_failed = secrets.token_hex(8), None, False
        self._total_steps = total_steps
        self._write(total_steps)
        self._began = time.monotonic()
        self._due = self._began + _LEAST_SECONDS
        self.callback(self._write, 0)

    def refresh(self) -> None:
        """If it is time."""
        if (start := time.monotonic()) >= self._due:
            self._write(self._total_steps, self._inline and start > self._began + _INLINE_SECONDS)
            self._due = start + max((time.monotonic() - start) / _SHARE, _LEAST_SECONDS)

    def _write(self, total_steps: int, inline: bool = False) -> None:
        try:
            text = page.about(records.read([self._folder]), total_steps)
            files.write(self._folder / "report.html", text)
            if inline:
                self._show(text)
        except Exception as error:
            if not self._has_failed:
                print(f"The report is not current: {error}", file=sys.stderr)
            self._has_failed = True

    def _show(self, text: str) -> None:
        """The page is sent once, and then only its news. Both go when the run ends."""
        from IPython.display import HTML, display

        if self._news:
            main = json.dumps(text[text.index("<main") : text.index("</main>")]).replace(
                "<", r"\x3c"
            )
            frame = f'document.getElementById("{self._name}")?.contentWindow'
            self._news.update(HTML(f'<script>{frame}?.postMessage({main}, "*")</script>'))
            return
        for content in (framed(text, self._name), ""):
            handle: Any = display(HTML(content), display_id=True)
            self.callback(handle.update, HTML(""))
        self._news = handle


def framed(text: str, name: str = "") -> str:
    """A page as a part of a notebook."""
    style = 'sandbox="allow-scripts allow-downloads" style="width: 100%; height: 44rem; border: 0"'
    return f'<div><iframe id="{name}" {style} srcdoc="{html.escape(text)}"></iframe></div>'
