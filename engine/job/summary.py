"""What a run tells its caller, while it goes and when it ends."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Failure(NamedTuple):
    source: str
    error: str


@dataclass
class Summary:
    """Each input is done, unchanged, dropped or failed; in a dry run, planned in place of done."""

    done: int = 0
    unchanged: int = 0
    dropped: int = 0
    """By `keep`, `tile`, `dedupe`, `labels_to` or `class_map`, in this run or an earlier one."""
    ignored: int = 0
    ignored_suffixes: dict[str, int] = field(default_factory=dict)
    planned: int = 0
    failures: list[Failure] = field(default_factory=list)
    device: str = "cpu"
    seconds: float = 0
    phases: dict[str, float] = field(default_factory=dict)
    """Seconds to read, decode, compute, encode and write, added over the workers."""
    notes: dict[str, int] = field(default_factory=dict)
    """What else was done to inputs, such as scaling 16 bits to 8, and to how many."""
    labels: dict[str, int] = field(default_factory=dict)
    """Of the inputs that were done: objects kept, clipped and dropped, and keypoints unlabelled."""
    mean: list[float] | None = None
    std: list[float] | None = None
    """What mean=auto found, in the step's unit."""
    warnings: list[str] = field(default_factory=list)
    stale: list[str] = field(default_factory=list)
    """Outputs that no input accounts for any more. With `prune`, they have been removed."""
    set_aside: list[str] = field(default_factory=list)
    """Earlier outputs that would have passed for this run's, and have been given hidden names."""
    stopped: str | None = None
    """Why the run ended early. The inputs that it did not reach count as failed."""
    passes: list[str] = field(default_factory=list)
    """In a dry run, how the steps are fused for the first input."""

    @property
    def failed(self) -> int:
        return len(self.failures)


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, raised once the run has cleared up."""

    def __init__(self, summary: Summary) -> None:
        super().__init__()
        self.summary = summary


class Observer:
    """Hears of a run as it goes, from any thread but one call at a time. This one says nothing."""

    def started(self, device: str, inputs: int, purpose: str) -> None:
        """Work begins, such as to "do" or to "measure" that many inputs. The device comes with its reason."""

    def advanced(self, frames: int, more: int) -> None:
        """`frames` are finished, and `more` are found to be coming. A still is one frame."""

    def failed(self, failure: Failure) -> None:
        """An input has failed."""

    def warned(self, message: str) -> None:
        """Something will not be as the user may expect."""

    def measured(self, step: str) -> None:
        """mean=auto stands for the numbers in this step."""

    def planned(self, source: str, outputs: list[str]) -> None:
        """A dry run would process this input."""
