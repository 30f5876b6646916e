"""Which packets of H.264 and HEVC the kept frames depend on, going by the headers of their NAL units."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple


class Role(NamedTuple):
    is_reference: bool = False
    """Whether later frames of its layer may be predicted from it."""
    layer: int = 0
    """Any frame may be a reference for those of higher temporal layers."""
    restarts: bool = False
    """Nothing from here on refers to what came before. A container's key frames promise less."""
    must_be_read: bool = False
    """It changes the decoder's settings, or is not understood."""


class Listed(NamedTuple):
    """A packet, without its bytes."""

    stamp: Any
    length: int | None
    is_shown: bool
    is_key: bool
    role: Role


def _h264_role(header: memoryview) -> Role:
    kind = header[0] & 31
    is_slice, is_idr, sets_parameters = 1 <= kind <= 5, kind == 5, kind in (7, 8, 10, 11, 13, 15)
    return Role(is_slice and header[0] >> 5 != 0, 0, is_idr, sets_parameters)


def _hevc_role(header: memoryview) -> Role:
    kind, layer = header[0] >> 1 & 63, (header[-1] & 7) - 1
    if kind < 32:  # a slice
        return Role(kind >= 16 or kind % 2 == 1, layer, restarts=kind in (19, 20))
    return Role(must_be_read=kind in (32, 33, 34, 36, 37))


_CODECS = {"h264": (_h264_role, 4), "hevc": (_hevc_role, 21)}
"""With the byte of the stream's settings that says how wide each unit's length is."""


def role_reader(codec: str, settings: bytes) -> Callable[[memoryview], Role] | None:
    """For packets as MP4 and Matroska store them. None for any other kind."""
    if codec not in _CODECS or not settings.startswith(b"\1") or len(settings) <= _CODECS[codec][1]:
        return None
    role_of_unit, width_at = _CODECS[codec]
    width = settings[width_at] % 4 + 1

    def roles(packet: memoryview) -> Iterator[Role]:
        yield Role()
        while packet:
            stop = width + int.from_bytes(packet[:width])
            if not width < stop <= len(packet):
                yield Role(must_be_read=True)
                return
            yield role_of_unit(packet[width:stop][:2])
            packet = packet[stop:]

    return lambda packet: Role._make(map(max, zip(*roles(packet), strict=True)))


def has_true_stamps(packets: Sequence[Listed], reorders: bool) -> bool:
    """A clip that was copied out of an AVI may have the times of decoding in place of those of showing."""
    stamps = [each.stamp for each in packets if each.is_shown]
    return len(set(stamps)) == len(stamps) and not (reorders and stamps == sorted(stamps))


def needed(packets: Sequence[Listed], kept: set[int]) -> list[bool]:
    """For each packet, whether the frames with those stamps depend on it."""
    found: list[bool] = []
    highest: int | None = None  # the layer, among what is needed before the next restart
    doubtful = list(_doubtful(packets))
    for (stamp, _, is_shown, _, role), is_doubtful in zip(packets[::-1], doubtful[::-1], strict=True):
        may_be_used = highest is not None and (role.is_reference or role.layer < highest)
        found.append((is_shown and stamp in kept) or role.must_be_read or is_doubtful or may_be_used)
        if role.restarts:
            highest = None
        elif found[-1]:
            highest = max(role.layer, highest or 0)
    return found[::-1]


def _doubtful(packets: Sequence[Listed]) -> Iterator[bool]:
    """Key frames that are no restart, and those that lead up to them. After a cut, they may give no frame."""
    open_at = None
    for each in packets:
        if each.is_key:
            open_at = None if each.role.restarts else each.stamp
        yield open_at is not None and each.stamp is not None and each.stamp <= open_at
