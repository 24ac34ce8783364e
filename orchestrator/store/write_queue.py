"""The write loop, with group commit: the waiting writes of one process go out as a batch, in one push.

Each write is its own commit. Its result or error may depend on the commits before it in the batch, so it is
returned only once those are published. When a push fails, the batch is halved and retried, until the write at
fault is alone.
"""

import random
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from functools import cache
from typing import Any, NamedTuple, TypeVar

from orchestrator.base import limits
from orchestrator.base.errors import Unavailable
from orchestrator.store import ancestry
from orchestrator.store.branch import Branch, Uncertain
from orchestrator.store.objects import Damaged

T = TypeVar("T")

#: Takes the parent commit. Returns its result and the new commit, or the parent if it changed nothing.
Step = Callable[[str | None], tuple[T, str | None]]

_ATTEMPTS = 60
_FAULTS = 3
#: This many lost races while the tip has not moved mean that a crash left a lock file behind.
_LOSSES_AT_ONE_TIP = 10
_FIRST_WAIT, _LONGEST_WAIT = 0.25, 8.0


class _Answer(NamedTuple):
    result: Any = None
    error: Exception | None = None


class _Write:
    def __init__(self, branch: Branch, step: Step[Any]) -> None:
        self.branch = branch
        self.outcome: Future[Any] = Future()
        #: The largest batch that this write may be in.
        self.max_batch = limits.COMMITS_PER_PUSH
        #: This write's answer for each push whose outcome is unknown, keyed by the push's old and new tip. A
        #: delayed push can still succeed during a later attempt.
        self.in_doubt: dict[tuple[str | None, str], _Answer] = {}
        self.faults: list[Exception] = []
        self.lost_at: Counter[str | None] = Counter()
        # Another thread may run the step, and its warnings must still reach the caller that queued it.
        self._context, self._step = copy_context(), step

    def run(self, parent: str | None) -> tuple[_Answer, str | None]:
        try:
            result, commit = self._context.run(self._step, parent)
        except Damaged:
            raise
        except Exception as error:
            return _Answer(error=error), parent
        return _Answer(result), commit

    def finish(self, answer: _Answer) -> None:
        if answer.error:
            self.outcome.set_exception(answer.error)
        else:
            self.outcome.set_result(answer.result)

    def give_up(self, message: str) -> None:
        self.finish(_Answer(error=Unavailable(message)))

    def lose(self, tip: str | None) -> None:
        self.lost_at[tip] += 1
        if self.lost_at[tip] == _LOSSES_AT_ONE_TIP:
            self.give_up(
                f"{self.branch.location} cannot update {self.branch.name}, although nobody else moves it. "
                "Nothing was written. Look there for a stale lock file or a full disk, then try again."
            )
        elif self.lost_at.total() == _ATTEMPTS:
            self.give_up(
                f"Other writers got to {self.branch.location} first {_ATTEMPTS} times. "
                "Nothing was written; try again."
            )

    def record_fault(self, fault: Exception) -> None:
        self.faults.append(fault)
        if not isinstance(fault, Uncertain | Damaged):
            self.finish(_Answer(error=fault))
        elif len(self.faults) > _FAULTS:
            self.give_up(str(fault))


class WriteQueue:
    """The queue of one branch. It has no thread of its own: a waiting thread writes the whole batch."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._waiting: list[_Write] = []
        self._is_busy = False

    def write(self, branch: Branch, step: Step[T]) -> T:
        own = _Write(branch, step)
        with self._changed:
            self._waiting.append(own)
        try:
            while group := self._turn(own):
                try:
                    _attempt(group)
                finally:
                    with self._changed:
                        self._is_busy = False
                        self._changed.notify_all()
        finally:
            with self._changed:
                self._waiting.remove(own)
        result: T = own.outcome.result()
        return result

    def _turn(self, own: _Write) -> list[_Write]:
        """Wait for this thread's turn, and return the batch to attempt. Empty once `own` has its answer."""
        with self._changed:
            self._changed.wait_for(lambda: own.outcome.done() or not self._is_busy)
            if own.outcome.done():
                return []
            self._is_busy = True
            group: list[_Write] = []
            for write in _unanswered(self._waiting):
                if len(group) >= min(one.max_batch for one in (*group, write)):
                    break
                group.append(write)
            return group


def _attempt(group: list[_Write]) -> None:
    branch = group[0].branch
    try:
        with branch.writing():
            tip = branch.write_tip()
            _settle_doubts(group, tip)
            if not (rest := _unanswered(group)) or _publish_or_split(rest, tip):
                return
    except Exception as fault:
        for write in _unanswered(group):
            write.record_fault(fault)
    if rest := _unanswered(group):
        setbacks = rest[0].lost_at.total() + len(rest[0].faults)
        time.sleep(random.uniform(0, min(_LONGEST_WAIT, _FIRST_WAIT * 2 ** (setbacks - 1))))


def _settle_doubts(group: list[_Write], tip: str | None) -> None:
    @cache
    def has_landed(old: str | None, new: str) -> bool:
        return tip is not None and ancestry.contains(group[0].branch, tip, new, after=old)

    for write in group:
        if answer := next((one for push, one in write.in_doubt.items() if has_landed(*push)), None):
            write.finish(answer)
        elif len(write.faults) == _FAULTS:
            write.give_up(str(write.faults[-1]))


def _publish_or_split(group: list[_Write], tip: str | None) -> bool:
    """False after a lost race."""
    try:
        return _publish(group, tip)
    except Exception:
        if len(rest := _unanswered(group)) < 2:
            raise
        for write in rest:
            write.max_batch = (len(rest) + 1) // 2
        return True


def _publish(group: list[_Write], tip: str | None) -> bool:
    top, answers = tip, {}
    for write in group:
        answer, top = write.run(top)
        if top == tip:
            write.finish(answer)
        else:
            answers[write] = answer
    if top is None or not answers:
        return True
    # A retry within the same second makes identical commits, and may lose the race to its own delayed push.
    is_repeat = any((tip, top) in write.in_doubt for write in answers)
    for write, answer in answers.items():
        write.in_doubt[tip, top] = answer
    has_landed = group[0].branch.publish(tip, top)
    for write, answer in answers.items():
        if has_landed:
            write.finish(answer)
            continue
        if not is_repeat:
            del write.in_doubt[tip, top]
        write.lose(tip)
    return has_landed


def _unanswered(writes: list[_Write]) -> list[_Write]:
    return [write for write in writes if not write.outcome.done()]
