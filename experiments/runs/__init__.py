"""Opens what a run has left: its agents and its metrics. docs/formats.md describes the files."""

from experiments.runs.agent_files import load_agent
from experiments.runs.metrics import load_metrics

__all__ = ["load_agent", "load_metrics"]
