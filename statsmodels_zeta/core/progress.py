"""Progress bars for work that lasts."""

import os
from collections.abc import Collection, Iterator
from threading import RLock
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")

_QUIET_SECONDS = 3.0


class _QuietBar(tqdm):
    """A bar without tqdm's watching thread, or its lock that fixes how processes are started."""

    monitor_interval = 0


_QuietBar.set_lock(RLock())


def progress_bar(total: int, label: str) -> tqdm:
    """Return a bar that appears after three seconds, unless ``TQDM_DISABLE`` is set."""
    is_off = bool(os.environ.get("TQDM_DISABLE"))
    return _QuietBar(
        desc=label, total=total, delay=_QUIET_SECONDS, miniters=1, leave=False, disable=is_off
    )


def with_progress(items: Collection[Item], label: str) -> Iterator[Item]:
    """Yield the items under a :func:`progress_bar`."""
    with progress_bar(len(items), label) as bar:
        for item in items:
            yield item
            bar.update()
