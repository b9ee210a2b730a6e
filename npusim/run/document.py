"""Reads a YAML or JSON file, limits its size and depth, and records the line of each key."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import ScalarNode

from npusim.errors import ConfigError, Key
from npusim.files import read_text

MAX_MIB = 1
MAX_DEPTH = 20
MAX_VALUES = 100_000  # with aliases expanded

_CORE_TAG = "tag:yaml.org,2002:"
_NON_TEXT_TAGS = {_CORE_TAG + name for name in ("null", "bool", "int", "float")}

_QUOTED_OR_COMMENT = re.compile(r""""[^"]*"|'[^']*'|#.*""")
_GROUPED_NUMBER = re.compile(r"[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_GROUP_WITH_LEADING_ZERO = re.compile(r"(?<![\w.])\d{1,3},0\d\d(?!\w)")
_GROUPED_POWER_OF_TWO = re.compile("8,192|16,384|32,768|65,536|262,144|524,288")  # the others have a leading zero


@dataclass
class Document:
    """Plain data, and for each key the place where the user wrote it."""

    data: Any
    places: dict[Key, str] = field(default_factory=dict)

    def locate(self, error: ConfigError) -> ConfigError:
        """Gives an error the place of its key, or of the nearest key above it that was written."""
        prefixes = (error.key[:length] for length in range(len(error.key), -1, -1))
        error.place = error.place or next((self.places[key] for key in prefixes if key in self.places), "")
        return error


def read_document(path: Path, shown: str) -> Document:
    text = read_text(path, MAX_MIB, shown).replace("\xa0", " ")  # text copied from a web page has no-break spaces
    if text.lstrip().startswith("{"):
        text = text.replace("\t", " ")  # JSON may indent with tabs, and YAML may not
    return parse(text, shown)


def thousands_problem(items: str, are_sizes: bool = False) -> str | None:
    """Says what is wrong if the text between a list's brackets seems to have thousands separators.

    128,256 is two numbers. The signs of a separator are a leading zero (1,024), spaces after only some of the commas
    (1,500, 2,500) and, in sizes that a person typed, nothing but powers of two (8,192).
    """
    items = _QUOTED_OR_COMMENT.sub("", items).strip().rstrip(",")
    words = [word.strip() for word in re.split(r",\s", items)]
    with_commas = [word for word in words if "," in word]
    doubtful = _GROUP_WITH_LEADING_ZERO.findall(items)
    if len(words) > 1 and all(map(_GROUPED_NUMBER.fullmatch, with_commas)):
        doubtful = with_commas + doubtful
    if are_sizes and not _GROUPED_POWER_OF_TWO.sub("", items).strip(","):
        doubtful += _GROUPED_POWER_OF_TWO.findall(items)
    if not doubtful:
        return None
    parts = doubtful[0].split(",")
    return (
        f"{doubtful[0]} seems to have a thousands separator, but a comma separates values here; "
        f"write {''.join(parts)} for one number, or put a space after each comma for several"
    )


def parse(text: str, shown: str, numbered: bool = True, key: Key = ()) -> Document:
    """Errors name the text as `shown`, and its line if `numbered`. `key` is where in a config the text belongs."""
    builder = _Builder(text, shown, numbered)
    try:
        return builder.document(key)
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        line = mark.line if mark else text.count("\n", 0, getattr(error, "position", 0))
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        written = text.splitlines()[line : line + 1]
        quoted = f", in {written[0][:80]!r}" if written else ""
        raise ConfigError(f"not valid YAML: {problem}{quoted}", key=key, place=builder.place(line)) from None


def _in_kernel(key: Key) -> bool:
    return key[:1] in (("kernel",), ("kernels",))


class _Builder:
    """Builds the data from the parser's events, so that it can stop as soon as a limit is exceeded."""

    def __init__(self, text: str, shown: str, numbered: bool) -> None:
        self._yaml = YAML(typ="safe", pure=True)
        self._events: Iterator[Any] = self._yaml.parse(text)
        self._text, self._shown, self._numbered = text, shown, numbered
        self._places: dict[Key, str] = {(): self.place(0)}
        self._anchors: dict[str, Any] = {}
        self._values = 0

    def place(self, line: int) -> str:
        return f"{self._shown}:{line + 1}" if self._numbered else self._shown

    def _error(self, event: Any, key: Key, problem: str, **value: Any) -> ConfigError:
        return ConfigError(problem, key=key, place=self.place(event.start_mark.line), **value)

    def document(self, key: Key) -> Document:
        data = None
        for event in self._events:
            if isinstance(event, events.DocumentStartEvent):
                more = self._value(next(self._events), key)
                if data is not None and more is not None:
                    raise self._error(event, (), "a second YAML document starts here; a file holds one")
                data = more if data is None else data
        return Document(data, self._places)

    def _count(self, event: Any, key: Key) -> None:
        self._values += 1
        if len(key) > MAX_DEPTH:
            raise self._error(event, key[:3], f"is nested too deeply: the limit is {MAX_DEPTH} levels")
        if self._values > MAX_VALUES:
            raise self._error(event, key[:3], f"too many values: the limit is {MAX_VALUES}, with aliases expanded")

    def _value(self, event: Any, key: Key) -> Any:
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._error(event, key, f"the alias *{event.anchor} needs a complete anchor above it")
            return self._copy(event, self._anchors[event.anchor], key)
        self._count(event, key)
        if event.tag and not str(event.tag).removeprefix(_CORE_TAG).isalpha():
            raise self._error(event, key, f"has the tag {event.tag}; only plain YAML is allowed")
        value: Any
        if isinstance(event, events.MappingStartEvent):
            value = self._mapping(key)
        elif isinstance(event, events.SequenceStartEvent):
            value = self._sequence(event, key)
        else:
            value = self._scalar(event, key)
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _copy(self, event: Any, value: Any, key: Key) -> Any:
        self._count(event, key)
        if isinstance(value, dict):
            return {name: self._copy(event, item, (*key, name)) for name, item in value.items()}
        if isinstance(value, list):
            return [self._copy(event, item, (*key, i)) for i, item in enumerate(value)]
        return value

    def _sequence(self, start: Any, key: Key) -> list[Any]:
        values: list[Any] = []
        while not isinstance(event := next(self._events), events.SequenceEndEvent):
            self._places[*key, len(values)] = self.place(event.start_mark.line)
            values.append(self._value(event, (*key, len(values))))
        if start.flow_style and not any(isinstance(value, list | dict) for value in values):
            # Programs write JSON without spaces, and 32,768 is a likely shape of a tensor.
            are_sizes = _in_kernel(key) and "shape" not in key and not self._text.lstrip().startswith("{")
            if problem := thousands_problem(self._text[start.end_mark.index : event.start_mark.index], are_sizes):
                raise self._error(start, key, problem)
        return values

    def _scalar(self, event: Any, key: Key) -> Any:
        # A size would accept 128.000 as 128. Any other three decimals are refused there as not a whole number.
        is_size = _in_kernel(key) and not str(key[-1]).endswith("scale")
        if is_size and (match := re.fullmatch(r"([1-9]\d{0,2})\.000", event.value)) and not event.style:
            problem = f"could have decimals or thousands; write it as {match[1]} or {match[1]}000"
            raise self._error(event, key, problem, value=event.value)
        tag = str(event.tag or self._yaml.resolver.resolve(ScalarNode, event.value, event.implicit))
        if tag not in _NON_TEXT_TAGS:
            return event.value
        try:
            return self._yaml.constructor.construct_object(ScalarNode(tag, event.value))
        except (ValueError, LookupError):  # it stays text, and the key's validator reports it
            return event.value

    def _mapping(self, key: Key) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        while not isinstance(event := next(self._events), events.MappingEndEvent):
            if not isinstance(event, events.ScalarEvent):
                raise self._error(event, key, "a key must be a plain name")
            name, start = str(event.value), event.start_mark.index
            if mapping and not event.style and re.fullmatch(r"\d,\d+", self._text[start - 2 : start] + name):
                problem = (
                    f"a comma ends this value, before {name}; write it with no thousands separator or decimal comma"
                )
                raise self._error(event, (*key, next(reversed(mapping))), problem)
            first_place = self._places.get((*key, name))
            self._places[*key, name] = self.place(event.start_mark.line)
            value = self._value(next(self._events), (*key, name))
            if name in mapping:
                problem = f"duplicate key: it is also at {first_place}; keep one of them"
                raise self._error(event, (*key, name), problem, value=value)
            sources = value if isinstance(value, list) else [value]
            if name == "<<" and all(isinstance(source, dict) for source in sources):
                for source in sources:
                    merged = source | merged
            else:
                mapping[name] = value
        return merged | mapping
