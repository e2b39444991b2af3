"""A log that keeps only the start and the end of what it is given, so that no script can fill the disk."""

from typing import BinaryIO

HEAD_BYTES = 2 * 2**20
TAIL_BYTES = 2 * 2**20


class CappedLog:
    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self._total_bytes = 0
        self._tail = bytearray()

    def write(self, chunk: bytes) -> None:
        """The head goes to the file at once, and the tail waits for `finish`."""
        room_in_head = max(0, HEAD_BYTES - self._total_bytes)
        self._stream.write(chunk[:room_in_head])
        self._total_bytes += len(chunk)
        self._tail += chunk[room_in_head:]
        del self._tail[:-TAIL_BYTES]

    def finish(self) -> None:
        left_out = self._total_bytes - HEAD_BYTES - len(self._tail)
        if left_out > 0:
            self._stream.write(f"\n[tfmatrix left out {left_out:,} bytes of output here]\n".encode())
        self._stream.write(self._tail)
