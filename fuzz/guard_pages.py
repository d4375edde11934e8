"""Run compiled code with an inaccessible page on each side of every argument, constant and allocation.

A buffer can touch only one of its two guards, so a call is made twice: with every buffer against the page after it, and
then against the page before it. Fresh memory is filled with NaN, arguments and constants are read-only, and freed
memory becomes inaccessible. A stray access kills the process, so use this in a child.
"""

import ctypes
import mmap
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from unittest.mock import patch

import numpy as np

from pyre_nb.runtime import loader

SEPARATE_BUFFERS = ("--pyre-plan-arena=false", "--iree-llvmcpu-stack-allocation-limit=1")
"""With these flags each temporary is an allocation of its own, not a part of the arena or of the stack."""

POISONED = 256
"""How many allocations of one size are filled. Each of a kernel's many workgroups may ask for scratch memory."""

LARGEST = 1 << 32
_PAGE, _NO_ACCESS, _WORD = mmap.PAGESIZE, 0, ctypes.c_int64
_mprotect = ctypes.CDLL(None, use_errno=True).mprotect
_mprotect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int


def _protect(address: int, size: int, access: int) -> None:
    if _mprotect(address, size, access):
        raise OSError(ctypes.get_errno(), "mprotect failed")


class Guarded:
    """`size` bytes that end at a guard page, or else start at one."""

    def __init__(self, size: int, at_end: bool, poisoned: bool = True) -> None:
        inner = size + -size % _PAGE
        pages = np.frombuffer(mmap.mmap(-1, inner + 2 * _PAGE, flags=mmap.MAP_PRIVATE), np.uint8)
        if poisoned:
            pages[_PAGE : _PAGE + inner] = 0xFF
        self.pages, self.offset, self.inner = pages, _PAGE + (inner - size) * at_end, inner
        self.address = pages.ctypes.data + self.offset
        for guard in (0, _PAGE + inner):
            _protect(pages.ctypes.data + guard, _PAGE, _NO_ACCESS)

    def allow(self, access: int) -> None:
        _protect(self.pages.ctypes.data + _PAGE, self.inner, access)


class GuardedMemory:
    """The runtime's allocator, replaced. The runtime copies a result that is not in a block of its own."""

    def __init__(self, at_end: bool) -> None:
        self.at_end, self.services = at_end, loader.services()
        self.live: dict[int, Guarded] = {}
        self.freed: list[Guarded] = []
        self.sizes = Counter[int]()
        self.callbacks = {
            "allocate": ctypes.CFUNCTYPE(_WORD, _WORD, _WORD)(self.allocate),
            "free": ctypes.CFUNCTYPE(None, _WORD)(self.free),
        }

    def allocate(self, context: int, size: int) -> int:
        if not 0 <= size <= LARGEST:
            return 0
        self.sizes[size] += 1
        block = Guarded(size, self.at_end, poisoned=self.sizes[size] <= POISONED)
        self.live[block.address] = block
        return block.address

    def free(self, address: int) -> None:
        if block := self.live.pop(address, None):
            block.allow(_NO_ACCESS)
            self.freed = [*self.freed[-63:], block]
        else:  # the runtime's copy for a global; a second free of ours faults in there
            ctypes.CFUNCTYPE(None, _WORD)(self.services["free"])(address)

    def copy(self, array: np.ndarray) -> np.ndarray:
        """A guarded, read-only copy of `array`."""
        block = Guarded(array.nbytes, self.at_end)
        copy = np.ndarray(array.shape, array.dtype, block.pages, block.offset)
        copy[...] = array
        copy.flags.writeable = False
        block.allow(mmap.PROT_READ)
        return copy


_IN_USE: list[GuardedMemory] = []  # a program that is collected later still calls `free` for its globals


@contextmanager
def guard_pages(at_end: bool) -> Iterator[GuardedMemory]:
    """Programs that are loaded in this block have guarded constants and allocations. Pass them `memory.copy(x)`."""
    if not _IN_USE:
        _IN_USE.extend([GuardedMemory(False), GuardedMemory(True)])
    memory = _IN_USE[at_end]
    ours = {name: ctypes.cast(callback, ctypes.c_void_p).value for name, callback in memory.callbacks.items()}
    with (
        patch.object(loader, "services", lambda: memory.services | ours),
        patch.object(loader, "place", lambda constants: tuple(map(memory.copy, constants))),
    ):
        try:
            yield memory
        finally:
            memory.live.clear()
            memory.freed.clear()
            memory.sizes.clear()
