"""The base of all settings: frozen, checked, and shared by the CLI, TOML files and checkpoints."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from sidewalkmapper.errors import SidewalkMapperError


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def changed(self, changes: Mapping[str, Any], source: str = "the options") -> Self:
        """A copy with these values. Tables merge, and None leaves a value as it is."""
        known = self.model_dump()
        try:
            return self.model_validate(_merge(known, changes))
        except ValidationError as error:
            problems = "; ".join(_explain(problem, known) for problem in error.errors())
            raise SidewalkMapperError(f"In {source}: {problems}.") from None


def _merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for name, value in changes.items():
        if isinstance(value, Mapping) and isinstance(base.get(name), Mapping):
            merged[name] = _merge(base[name], value)
        elif value is not None:
            merged[name] = value
    return merged


def _explain(problem: Mapping[str, Any], known: Mapping[str, Any]) -> str:
    name = ".".join(map(str, problem["loc"]))
    if problem["type"] != "extra_forbidden":
        return f"{name} = {problem['input']!r} is not allowed ({problem['msg'].lower()})"
    for table in problem["loc"][:-1]:
        known = known[table]
    close = get_close_matches(problem["loc"][-1], known, 1)
    return f"{name} is not a setting; use {close[0] if close else 'one of ' + ', '.join(known)}"
