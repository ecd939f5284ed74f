"""Interrupts in compiled loops and on threads."""

import signal
import time

import numba
import numpy as np
import pytest

from statsmodels_zeta.core.compute import compiled, thread_map


@compiled
def _term(i):
    return np.sin(i)


@compiled
def _two_arrays(count):
    total = 0.0
    for i in range(count):
        total += _term(i)
    return np.full(3, total), np.full(3, total)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer signal")
def test_ctrl_c_in_a_compiled_loop_is_a_keyboard_interrupt():
    assert _two_arrays(2)[0][0] == pytest.approx(np.sin(1))
    previous = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.01)
        with pytest.raises(KeyboardInterrupt):
            _two_arrays(20_000_000)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)


def test_an_interrupt_stops_the_other_threads(monkeypatch):
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 2)
    started = []

    def task(item):
        started.append(item)
        if item == 3:
            raise KeyboardInterrupt
        time.sleep(0.005)

    with pytest.raises(KeyboardInterrupt):
        thread_map(task, range(200))
    assert len(started) < 100
