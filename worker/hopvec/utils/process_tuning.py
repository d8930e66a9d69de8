"""Every change to process-wide settings. Only entry points call these, never the library."""

import atexit
import gc
import os
import sys

_COMMAND_GC_THRESHOLD = 50_000  # torch's many objects make each collection slow
_WORKER_GC_THRESHOLD = 10_000
# A new node needs the GIL dozens of times, and may wait for this interval each time.
_WORKER_SWITCH_INTERVAL_SECONDS = 0.0005
_BACKGROUND_NICE_INCREMENT = 10


def tune_command_process() -> None:
    """Set up a CLI process: full float32 precision, and little garbage collection."""
    gc.set_threshold(_COMMAND_GC_THRESHOLD)
    # cuDNN's LSTM defaults to TF32, whose rounding makes GPU and CPU vectors differ slightly.
    os.environ.setdefault("NVIDIA_TF32_OVERRIDE", "0")
    atexit.register(_skip_final_collection)


def tune_worker_process() -> None:
    """Shorten the pauses that delay new nodes. Call this once the models are loaded."""
    sys.setswitchinterval(_WORKER_SWITCH_INTERVAL_SECONDS)
    gc.freeze()
    gc.set_threshold(_WORKER_GC_THRESHOLD)


def lower_process_priority() -> None:
    """Raise the nice value, to yield the CPU to Neo4j and workers. This cannot be undone."""
    os.nice(_BACKGROUND_NICE_INCREMENT)


def _skip_final_collection() -> None:
    if "triton" not in sys.modules:  # it would report each of its frozen objects as a leak
        gc.freeze()
