"""Loaded into a check's own Python, of any version, for one run: notes an exit 0 from the code under test."""

from __future__ import annotations

import dis
import json
import os
import sys
from pathlib import Path
from types import FrameType
from typing import Any

_ORDERS = json.loads(Path(os.environ["NEXFORGE_EXIT_WATCH"]).read_text(encoding="utf-8"))
_SOURCES, _TESTS = set(_ORDERS["sources"]), set(_ORDERS["tests"])
_NO_WORK = ("POP_TOP", "LOAD_CONST", "NOP", "CACHE", "JUMP_FORWARD")
_STARTED, _real_exit = os.getpid(), os._exit
_failed = False
_last: Any = None


def _file(frame: FrameType) -> str:
    return os.path.realpath(frame.f_code.co_filename)


def _is_test(frame: FrameType) -> bool:
    is_inline = frame.f_code.co_filename in ("<string>", "<stdin>") and frame.f_globals.get("__name__") == "__main__"
    return is_inline or _file(frame) in _TESTS


def _has_work_left(frame: FrameType, position: int) -> bool:
    rest = (each.opname for each in dis.get_instructions(frame.f_code) if each.offset > position)
    return not next((name for name in rest if name not in _NO_WORK), "RETURN").startswith("RETURN")


def _note_early_exit(place: str) -> None:
    if os.getpid() == _STARTED:  # a forked worker ends this way
        with Path(_ORDERS["trace"]).open("a", encoding="utf-8") as trace:
            trace.write("early " + place + "\n")


def _judge(innermost_first: list[tuple[FrameType, int]]) -> None:
    ours = [(frame, at) for frame, at in innermost_first if _is_test(frame) or _file(frame) in _SOURCES]
    if ours and not _is_test(ours[0][0]) and any(_is_test(frame) and _has_work_left(frame, at) for frame, at in ours):
        _note_early_exit(_file(ours[0][0]))


def _exit(status: int) -> None:
    frames, frame = [], sys._getframe().f_back
    while frame:
        frames.append((frame, frame.f_lasti))
        frame = frame.f_back
    if not status:
        _note_early_exit("os._exit") if _failed else _judge(frames)
    _real_exit(status)


def _follow_main(frame: FrameType, event: str, argument: Any) -> Any:
    global _failed, _last
    if event == "exception":
        _last = argument
    elif event == "return" and _last and not dis.opname[frame.f_code.co_code[frame.f_lasti]].startswith("RETURN"):
        _, error, traceback = _last
        _failed = not isinstance(error, SystemExit) or bool(error.code)
        frames: list[tuple[FrameType, int]] = []
        while traceback and not _failed:
            frames.insert(0, (traceback.tb_frame, traceback.tb_lasti))
            traceback = traceback.tb_next
        _judge(frames)
    return _follow_main


def _find_main(frame: FrameType, event: str, argument: Any) -> Any:
    is_main = frame.f_code.co_name == "<module>" and frame.f_globals.get("__name__") == "__main__"
    return _follow_main if is_main else None


vars(os)["_exit"] = _exit
sys.settrace(_find_main)
