"""What the server of `forked` imports, once for all the processes that it starts."""

import gc
import importlib
import sys

PATH = list(sys.path)

gc.disable()
for name in ("tfx.v1", "beam_memory"):
    importlib.import_module(name)
gc.freeze()
gc.set_threshold(100_000)
gc.enable()
