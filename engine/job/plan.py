"""A job's inputs as columns: what each is called in DST, what is done to it, and how they are shared out."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import groupby
from posixpath import dirname
from typing import cast

import numpy as np

from ..codecs.formats import split_suffix
from ..inputs import Inputs
from ..labels.base import Ticket
from ..process.loop import Chunk, Failed, Finished
from ..record.entries import Entry
from ..settings import GPU_DECODED, Route, Settings, digest
from ..sinks.naming import Names, name_outputs, tagged, untagged
from ..sources import Source
from ..sources.base import shared_mode
from ..storage.destination import Destination, Output
from ..storage.guard import Guard

CHUNK_FILES, CHUNK_BYTES = 256, 64 << 20
CHUNKS_A_WORKER = 4
"""At least, so that a small job spreads over all workers and they finish together."""


class JobPlan:
    """An input is known by its index among all of SRC's, whichever of them this run is to do."""

    def __init__(self, source: Source, inputs: Inputs, settings: Settings, has_labels: bool = True) -> None:
        self.source, self.settings, self.labelling = source, settings, inputs.labelling
        self.listing, self.names, self._is_chosen = inputs.listing, inputs.listing.names, inputs.chosen
        self._held_out, self.dropped, self.homes = inputs.held_out, inputs.dropped, inputs.homes
        self.classes = inputs.classes
        self._leaders = self.labelling.leaders if settings.chain.is_random else {}
        self.routes = cast(list[Route], [self.settings_for(name).route(name) for name in self.names])
        self.has_labels = has_labels and bool(self.labelling.sets)
        self.tickets: list[tuple[Ticket, ...]] = [()] * len(self.names)
        if self.has_labels:
            self.tickets = list(map(self.labelling.tickets, self.names))
        self.places: dict[int, tuple[str, int]] = {}
        """In a pack: each input's split, and the number of its first row in that."""

    def settings_for(self, name: str) -> Settings:
        return self.settings.unaugmented if name in self._held_out else self.settings

    def is_chosen(self, name: str) -> bool:
        return not self._is_chosen or self._is_chosen(name)

    @cached_property
    def chosen(self) -> list[int]:
        """Those that --include, --exclude and --files-from leave, in all parts of the job."""
        if not self._is_chosen:
            return list(range(len(self.names)))
        return [index for index, name in enumerate(self.names) if self._is_chosen(name)]

    @cached_property
    def faults(self) -> list[Failed]:
        """The chosen files and folders that the listing could not look at."""
        unreadable = self.listing.unreadable
        return [Failed(name, *unreadable[name]) for name in filter(self.is_chosen, unreadable)]

    @cached_property
    def outputs(self) -> Names:
        placed = self.labelling.placed(self.names)
        if self.homes:  # a dropped copy must not take the name that it shares with its original
            placed = [
                f"./{name}" if name in self.dropped else self.homes[name].placed(place)
                for name, place in zip(self.names, placed, strict=True)
            ]
        return name_outputs(placed, self.routes, self.settings.name_numbers)

    def is_clip(self, index: int) -> bool:
        return self.routes[index].given.video

    def name_numbers(self, index: int) -> int:
        return self.settings.name_numbers + self.routes[index].is_cut

    def mode(self, index: int) -> int:
        """The widest permissions that its outputs may have."""
        mode = self.listing.modes[index]
        for ticket in self.tickets[index]:
            mode &= ticket.mode
        return mode

    def common_mode(self, indices: Iterable[int]) -> int:
        """For a file that is made from all of them."""
        modes = map(self.mode if self.has_labels else self.listing.modes.__getitem__, indices)
        return shared_mode(set(modes))

    def fingerprint(self, index: int) -> str:
        """`RECIPE`, or with labels `RECIPE.N.VERSIONS`, where N of them hold positions and have a file."""
        recipe, tickets = self.routes[index].recipe, self.tickets[index]
        gaps = self.labelling.gaps.get(self.names[index])
        fate = self._fate(self.names[index]) if self.homes or self.dropped or self._leaders else ()
        if not tickets and not gaps and not fate:
            return recipe
        versions = (*(each.version for each in (*tickets, gaps) if each), *fate)
        return f"{recipe}.{self.count_labels(index)}.{digest(*versions)}"

    def _fate(self, name: str) -> list[str]:
        split = self.homes[name].split if self.homes else ""
        return list(filter(None, [split, self.dropped.get(name), self._leaders.get(name)]))

    def count_labels(self, index: int) -> int:
        tickets = self.tickets[index]
        return sum(ticket.is_positional and ticket.is_present for ticket in tickets) if tickets else 0

    def whole_fingerprint(self, indices: list[int], *more: object) -> str:
        """`RECIPE.VERSIONS`, for a file that is made from all of them."""
        listed = self.names, self.listing.sizes, self.listing.mtimes
        columns = ([column[index] for index in indices] for column in listed)
        versions = digest(*columns, *map(self.fingerprint, indices), self.common_mode(indices), *more)
        return f"{self.settings.recipe}.{versions}"

    def is_result(self, index: int, output: str) -> bool:
        """Whether that is one of its pictures, or frames, as they are named now."""
        names = self.outputs.targets[index], self.outputs.folders[index]
        numbers = self.name_numbers(index)
        if output == names[0] and not numbers:
            return True
        places = filter(None, (output, output.rpartition("/")[0]))
        return any(untagged(place, numbers) in names for place in places)

    def likely_results(self, index: int) -> list[str]:
        """If the input is what its name says, and no step changes the count."""
        target, folder = self.outputs.targets[index], self.outputs.folders[index]
        copies = self.settings_for(self.names[index]).copies
        tags = [f"_{copy}" for copy in range(copies)] if self.settings.copies > 1 else [""]
        tags = [f"_000{tag}" for tag in tags] if self.routes[index].is_cut else tags
        return [tagged(target, tag) if target else folder + tag for tag in tags]

    def results_in(self, index: int, outputs: Sequence[Output]) -> list[str]:
        """Its pictures among its outputs, with a folder of frames as one."""
        folder, numbers = self.outputs.folders[index], self.name_numbers(index)
        names = (output.name for output in outputs if self.is_result(index, output.name))
        results = (dirname(it) if folder and untagged(dirname(it), numbers) == folder else it for it in names)
        return list(dict.fromkeys(results))

    def output_starts(self, indices: Iterable[int]) -> tuple[str, ...]:
        """How the names of their outputs begin."""
        starts = []
        for index in indices:
            names = list(filter(None, (self.outputs.targets[index], self.outputs.folders[index])))
            names += self.label_outputs(index, names[:1])
            starts += [f"{split_suffix(name)[0]}_" for name in names] if self.name_numbers(index) else names
        return tuple(starts)

    def guard(self, destination: Destination) -> None:
        """Tell DST which of its files are inputs."""
        if any(destination.guard) or destination.is_empty:
            return
        source, files = self.source, self.listing.archives
        folder, files = (None, [*files, source.path(source.only)]) if source.only else (source.root, files)
        destination.guard = Guard.of(files, folder, self.names, destination.root)

    def entry(self, finished: Finished, fingerprint: str) -> Entry:
        index, outputs, reason = finished
        size, mtime = self.listing.sizes[index], self.listing.mtimes[index]
        return Entry(self.names[index], size, mtime, fingerprint, outputs, self.mode(index), reason)

    def label_outputs(self, index: int, results: list[str]) -> list[str]:
        home, tickets = self.homes.get(self.names[index]), self.tickets[index]
        return [file for name in results for each in tickets if (file := each.placed_output(name, home))]

    def bytes_by_route(self, indices: list[int]) -> Counter[Route]:
        sizes = Counter[Route]()
        for index in indices:
            sizes[self.routes[index]] += self.listing.sizes[index]
        return sizes

    def cut(self, indices: list[int], workers: int, most_files: int = CHUNK_FILES) -> list[list[int]]:
        """Into chunks. Clips take longest, so they go first, and each alone."""
        sizes = self.listing.sizes
        clips = sorted(filter(self.is_clip, indices), key=sizes.__getitem__, reverse=True)
        others = [index for index in indices if not self.is_clip(index)] if clips else indices
        others = [others[place] for place in self.source.order([self.names[index] for index in others])]
        weights = np.maximum(np.array(sizes)[others] / CHUNK_BYTES, 1 / most_files)
        most = min(1, weights.sum() / (CHUNKS_A_WORKER * workers))
        numbers = iter(((weights.cumsum() - weights) // most).tolist())
        chunks = (list(chunk) for _, chunk in groupby(others, lambda _: next(numbers)))
        return [*([clip] for clip in clips), *chunks]

    def chunk(self, indices: list[int], task: type[Chunk] = Chunk) -> Chunk:
        rows, files, (targets, folders, _) = [], list[str](), self.outputs
        for index in indices:
            name, route, tickets = self.names[index], self.routes[index], self.tickets[index]
            given = index, name, self.listing.sizes[index], self.mode(index), route.given.video
            wanted = route.format, targets[index], folders[index], tickets, self.places.get(index)
            gaps = self.labelling.gaps.get(name)
            fate = name in self._held_out, self.homes.get(name), self.dropped.get(name, "")
            rows.append((*given, *wanted, gaps, *fate, self._leaders.get(name, "")))
            files.append(name)
            if gaps and gaps.mask:
                files.append(gaps.mask)
            if tickets:
                files += (ticket.file[0] for ticket in tickets if ticket.file)
        return task(self.source.narrowed(files), rows)


def recipe_in(fingerprint: str) -> str:
    return fingerprint.partition(".")[0].removesuffix(GPU_DECODED)
