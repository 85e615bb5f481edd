"""Takes a program out of a model's stream, as it arrives.

Invariant: an iterator from here ends cleanly only if the whole program came. Work is linear, however it is cut.
"""

import codecs
import json
import re
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator
from typing import Any, Protocol, overload

from ._errors import StreamError

#: `None` stands for nothing, as in the deltas of a model's stream.
Chunk = str | bytes | None

#: How many characters may come besides the program, or with it in a tool call's arguments.
MAX_TEXT = 64 << 20


class Joiner:
    """Rejoins the characters that were cut in two: UTF-8 sequences in bytes, and surrogate pairs in text."""

    def __init__(self) -> None:
        self._bytes = codecs.getincrementaldecoder("utf-8")()
        self._pairs = codecs.getincrementaldecoder("utf-16-le")()

    def feed(self, chunk: Chunk, last: bool = False) -> str:
        if not (chunk is None or isinstance(chunk, str | bytes | bytearray)):
            raise TypeError(f"a chunk must be a str or bytes, not {type(chunk).__name__}; pass the text that it holds")
        try:
            text = chunk if isinstance(chunk, str) else self._bytes.decode(chunk or b"", last)
            return self._pairs.decode(text.encode("utf-16-le", "surrogatepass"), last)
        except UnicodeDecodeError:
            raise StreamError("the stream holds half of a character; ask for the program again") from None

    def finish(self) -> None:
        self.feed(None, last=True)


class Encoder:
    """Chunks as a run takes them. Bytes stay as they are, since the source may declare its own encoding."""

    def __init__(self) -> None:
        self._joiner = Joiner()

    def feed(self, chunk: Chunk) -> bytes:
        return bytes(chunk) if isinstance(chunk, bytes | bytearray) else self._joiner.feed(chunk).encode()

    def finish(self) -> None:
        self._joiner.finish()


class Extractor(Protocol):
    #: Whether the program is whole, and the rest of the stream does not matter.
    done: bool

    def feed(self, text: str) -> str: ...
    def finish(self) -> None: ...


class Arguments:
    """Finds one string in a JSON object. It only follows strings and brackets; `json` judges the whole at the end."""

    _MARK = re.compile(r'["{}\[\],:]')
    _PLAIN = re.compile(r'[^"\\]*')
    done = False

    def __init__(self, key: str) -> None:
        self._key, self._joiner = key, Joiner()
        self._all: list[str] = []
        self._size = self._depth = 0
        #: The start of an escape that the last chunk cut.
        self._held = ""
        #: What the string being read is: "key", "code" or "other". Empty between strings.
        self._string = ""
        self._name: list[str] = []
        self._in_value = self._found = False

    def feed(self, text: str) -> str:
        self._all.append(text)
        self._size += len(text)
        if self._size > MAX_TEXT:
            raise StreamError(f"the tool call's arguments are longer than {MAX_TEXT} characters; ask for less")
        text, self._held, at = self._held + text, "", 0
        code: list[str] = []
        while at < len(text):
            if self._string:
                at = self._read_string(text, at, {"code": code, "key": self._name}.get(self._string, []))
            elif mark := self._MARK.search(text, at):
                self._follow(mark.group())
                at = mark.end()
            else:
                break
        return self._joiner.feed("".join(code))

    def _follow(self, mark: str) -> None:
        if mark in "{}[]":
            self._depth += 1 if mark in "{[" else -1
        elif mark != '"':
            self._in_value = mark == ":" if self._depth == 1 else self._in_value
        elif self._depth != 1:
            self._string = "other"
        elif not self._in_value:
            self._string, self._name = "key", []
        elif self._is_key() and not self._found:
            self._string, self._found = "code", True
        else:
            self._string = "other"

    def _is_key(self) -> bool:
        name, self._name = "".join(self._name), []
        return name.encode("utf-16", "surrogatepass") == self._key.encode("utf-16", "surrogatepass")

    def _read_string(self, text: str, at: int, parts: list[str]) -> int:
        plain = self._PLAIN.match(text, at)
        assert plain is not None
        parts.append(plain.group())
        at = plain.end()
        if text.startswith('"', at):
            self._string = ""
            return at + 1
        end = at + (6 if text.startswith("\\u", at) else 2)
        if end > len(text):
            self._held = text[at:]
            return len(text)
        try:
            parts.append(json.loads(f'"{text[at:end]}"'))
        except ValueError:
            raise StreamError(f"the arguments hold {text[at:end]!r}, which is no JSON escape; ask again") from None
        return end

    def finish(self) -> None:
        if self._string or self._depth > 0:
            raise StreamError("the tool call's arguments broke off; allow the model more tokens, or ask again")
        try:
            pairs = json.loads("".join(self._all).lstrip("\ufeff"), strict=False, object_pairs_hook=tuple)
        except (ValueError, RecursionError) as error:
            raise StreamError(f"the tool call's arguments are not valid JSON: {error}; ask again") from None
        values = [value for key, value in pairs if key == self._key] if isinstance(pairs, tuple) else []
        if len(values) != 1 or not isinstance(values[0], str):
            raise StreamError(f"the tool call's arguments must have one {self._key!r}, which is a string; ask again")
        self._joiner.finish()


class Fence:
    """Finds the first fenced block that is marked as Python or not marked at all."""

    _OPENING = re.compile(r"(?P<indent>[ \t]*)(?P<fence>`{3,}|~{3,})[ \t]*(?P<language>[\w+#-]*)")
    _LINE = re.compile(r"[^\n]*\n|[^\n]+")
    _LANGUAGES = ("", "python", "python3", "py", "py3")

    def __init__(self) -> None:
        self.done = False
        self._fence, self._indent, self._wanted = "", 0, False
        self._line: list[str] = []
        #: Whether the line is known not to close the block, so that the rest of it need not wait.
        self._flowing = False
        self._size = 0

    def feed(self, text: str) -> str:
        self._size += len(text)
        if self._size > MAX_TEXT:
            raise StreamError(f"no code block ended within {MAX_TEXT} characters; ask for less")
        code = []
        for piece in self._LINE.findall(text):
            ended = piece.endswith("\n")
            if self._flowing:
                code.append(piece)
            else:
                self._line.append(piece)
                if ended or (self._wanted and piece.strip(" \t\r" + self._fence[0])):
                    code.append(self._take_line())
                    self._flowing = True
            self._flowing &= not ended
            if self.done:
                break
        return "".join(code)

    def _take_line(self) -> str:
        line, self._line = "".join(self._line), []
        indent, bare = len(line) - len(line.lstrip(" \t")), line.strip(" \t\r\n")
        if not self._fence:
            self._open(line.lstrip("\ufeff"))
        elif bare.startswith(self._fence) and not bare.strip(self._fence[0]) and indent < self._indent + 4:
            self._fence, self.done = "", self._wanted
        elif self._wanted:
            return line[min(indent, self._indent) :]
        return ""

    def _open(self, line: str) -> None:
        # Backticks after the fence make it inline code.
        if "`" in line.lstrip(" \t").lstrip("`") and line.lstrip(" \t").startswith("`"):
            return
        if opening := self._OPENING.match(line):
            self._fence, self._indent = opening["fence"], len(opening["indent"])
            self._wanted = opening["language"].lower() in self._LANGUAGES

    def finish(self) -> None:
        if not self.done and not self._flowing:
            self._take_line()
        if self._wanted and not self.done:
            raise StreamError("the code block has no closing fence; allow the model more tokens, or ask again")
        if not self.done:
            raise StreamError("the stream has no fenced block of Python; ask for one")


def _extract(chunks: Iterable[Chunk], extractor: Extractor) -> Iterator[str]:
    joiner = Joiner()
    for chunk in chunks:
        if code := extractor.feed(joiner.feed(chunk)):
            yield code
        if extractor.done:
            return
    extractor.finish()
    joiner.finish()


async def _extract_async(chunks: AsyncIterable[Chunk], extractor: Extractor) -> AsyncIterator[str]:
    joiner = Joiner()
    async for chunk in chunks:
        if code := extractor.feed(joiner.feed(chunk)):
            yield code
        if extractor.done:
            return
    extractor.finish()
    joiner.finish()


def _extracting(chunks: Any, extractor: Extractor) -> Iterator[str] | AsyncIterator[str]:
    if isinstance(chunks, AsyncIterable):
        return _extract_async(chunks, extractor)
    return _extract([chunks] if isinstance(chunks, str | bytes) else iter(chunks), extractor)


@overload
def code_from_arguments(chunks: AsyncIterable[Chunk], key: str = "code") -> AsyncIterator[str]: ...
@overload
def code_from_arguments(chunks: Iterable[Chunk], key: str = "code") -> Iterator[str]: ...
def code_from_arguments(chunks: Any, key: str = "code") -> Any:
    """The string under `key` in a tool call's JSON arguments, piece by piece as they arrive.

    It raises `StreamError` unless the chunks make one whole JSON object, so a run never seals half a program.
    """
    return _extracting(chunks, Arguments(key))


@overload
def code_from_fence(chunks: AsyncIterable[Chunk]) -> AsyncIterator[str]: ...
@overload
def code_from_fence(chunks: Iterable[Chunk]) -> Iterator[str]: ...
def code_from_fence(chunks: Any) -> Any:
    """The first fenced block of Python in a model's text, piece by piece as it arrives.

    It ends at the closing fence, and leaves later chunks unread. With no such fence, it raises `StreamError`.
    """
    return _extracting(chunks, Fence())
