"""Report pages, plots and video. Internal.

Matplotlib and PyAV take longer to import than JAX, and a script needs them only at its end. So
`from experiments.reports import page` gives a module that loads when it is first used.
"""

import importlib.util
import sys
from types import ModuleType


def __getattr__(name: str) -> ModuleType:
    if module := sys.modules.get(full := f"{__name__}.{name}"):
        return module
    if not (spec := importlib.util.find_spec(full)) or not spec.loader:
        raise AttributeError(f"{__name__} has no module {name!r}")
    spec.loader = importlib.util.LazyLoader(spec.loader)
    module = sys.modules[full] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
