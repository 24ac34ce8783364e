"""Regular expressions that are compiled when first used. A command uses few of those that it imports."""

import re
from typing import Any, AnyStr, cast


class _Lazy:
    # The functions of `re` take whatever `isinstance` calls a pattern.
    __class__ = re.Pattern  # type: ignore[assignment]

    def __init__(self, source: str | bytes, flags: int) -> None:
        self.pattern, self._flags = source, flags

    def __reduce__(self) -> tuple[Any, ...]:
        return regex, (self.pattern, self._flags)

    def __getattr__(self, name: str) -> Any:
        found = vars(self)[name] = getattr(re.compile(self.pattern, self._flags), name)
        return found


def regex(source: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """Like `re.compile`, for a module's constant."""
    return cast("re.Pattern[AnyStr]", _Lazy(source, flags))
