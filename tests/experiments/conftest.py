import pytest


@pytest.fixture(autouse=True)
def _without_small_plots(monkeypatch):
    """They take longer than a tiny run does. The runs that a module's tests share draw them."""
    monkeypatch.setattr("experiments.reports.plots.details", lambda records: b"")
