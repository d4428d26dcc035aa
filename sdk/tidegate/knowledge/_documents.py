"""Reads a loader's document as a chunk, with the options that `sync_documents` and `index_documents` share."""

import pickle
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from numbers import Integral
from os import PathLike
from typing import NamedTuple, Protocol
from uuid import UUID

from tidegate._errors import ConfigurationError
from tidegate._principal import checked_key
from tidegate._telemetry import warn
from tidegate.knowledge._metadata import (
    ACCESS_COLUMNS,
    FIELD_NAMES,
    RESTRICTING,
    Fields,
    MetadataError,
    build_chunk,
    cells_in_text,
    column_in_text_error,
    field_named,
    is_empty,
    read_defaults,
    read_fields,
    source_id_of,
    spelling_of,
    trimmed,
    validated,
    with_fallbacks,
)
from tidegate.knowledge._narrowing import Claim, readable_restriction, stricter
from tidegate.knowledge._restrictions import CUT_OFF, front_matter, looks_restricting, restricts_if
from tidegate.knowledge._types import MAX_CITATION_CHARS, KnowledgeChunk

MAX_PROBLEMS = 10
_CACHE_SIZE = 1_024
_MAX_NESTING = 3
_EMPTY_COLUMN = re.compile(r"[^:]*:\s*(None|,*)")
_DELIMITER = re.compile(r"[,;\t|]")
_HEADING = re.compile(r"(?:h|header|heading)([1-6])")
_PATH_KEYS = ("path", "filepath")
_NAMING_FIELDS = ("account_id", "source_id", "source", "citation")


class Document(Protocol):
    @property
    def id(self) -> str | None: ...
    @property
    def page_content(self) -> str: ...
    @property
    def metadata(self) -> Mapping[str, object]: ...


class ParsedMetadata(NamedTuple):
    """What a document's metadata says."""

    fields: Fields
    """The chunk's fields, without kept keys and row or heading locators. Stored ids are made from these."""
    template: KnowledgeChunk
    """The chunk, without its id and text."""
    path: str | None
    """The file's path, if `source` may be a title that other files have too."""
    suspect_keys: tuple[str, ...]
    """Keys that look like restrictions, and are not obeyed."""


class DocumentReader:
    """Reads documents for one account. It refuses with a `MetadataError`."""

    def __init__(
        self,
        account_id: str,
        defaults: Mapping[str, object] | None,
        keep_metadata: Collection[str],
        map_metadata: Mapping[str, str | None] | None,
    ) -> None:
        self._defaults = read_defaults(defaults)
        self.account_id = checked_key(account_id, "account_id")
        if isinstance(keep_metadata, str | Mapping) or not isinstance(keep_metadata, Collection):
            raise ConfigurationError("keep_metadata= takes a list of keys, such as ['product'].")
        self._kept = [checked_key(key, "Each key in keep_metadata=") for key in keep_metadata]
        self._never_found = set(self._kept)
        self._mapped = _checked_mapping({} if map_metadata is None else map_metadata)
        self._field_named = lru_cache(_CACHE_SIZE)(self._mapped_field)
        self._is_relevant_cached = lru_cache(_CACHE_SIZE)(self._is_relevant)
        self._parsed: dict[bytes, ParsedMetadata] = {}

    def read(self, document: Document) -> ParsedMetadata:
        parsed = self._parse_cached(document.metadata)
        suspect_keys = (
            *self._nested_keys(document, parsed.template),
            *self._columns_in_text(document),
            *self._front_matter(document.page_content, parsed.template),
        )
        return parsed._replace(suspect_keys=parsed.suspect_keys + suspect_keys) if suspect_keys else parsed

    def source_and_path(self, document: Document) -> tuple[str | None, str | None]:
        """The source and the path of a document that is blank or refused, as far as they can be told.

        The source is "" if its name is one that no stored source can have.
        """
        metadata = {key: trimmed(value) for key, value in document.metadata.items()}
        naming = {key: value for key, value in metadata.items() if self._field(key) in _NAMING_FIELDS}
        with suppress(MetadataError):
            fields = read_fields(naming, self._field_named)
            name = source_id_of(fields, self._defaults)
            if name and fields.get("account_id", self.account_id) == self.account_id:
                return _as_key(name) or "", _path(metadata) if _may_be_a_title(metadata, fields) else None
        return None, None

    def claim(self, document: Document) -> Claim:
        """Return the restrictions that can still be read from a document that is blank or refused."""
        found = front_matter(document.page_content)
        row = cells_in_text(document.page_content, document.metadata)
        cells = [(column, cell) for column, cell in row if self._field(column) in ACCESS_COLUMNS]
        own = self._restrictions([*self._defaults.items(), *self._undismissed(cells), *document.metadata.items()])
        of_file = self._restrictions(self._undismissed(found.entries if found else []))
        return Claim(hash(document.page_content), own, of_file)

    def warn_of_missing_keys(self) -> None:
        if self._never_found:
            warn("knowledge", "No document has a value for %s in keep_metadata=.", quoted(sorted(self._never_found)))

    def _restrictions(self, entries: Iterable[tuple[str, object]]) -> Fields:
        fields = Fields()
        for key, value in entries:
            if (name := self._field(key)) in RESTRICTING:
                fields |= readable_restriction(name, value)
        return fields

    def _undismissed(self, entries: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
        return [(key, value) for key, value in entries if not self._is_dismissed(key)]

    def _parse_cached(self, metadata: Mapping[str, object]) -> ParsedMetadata:
        """Results are cached, since the pieces of a file often differ only in keys that are not read."""
        useful = {key: trimmed(value) for key, value in metadata.items() if self._is_relevant_cached(key)}
        try:
            snapshot = pickle.dumps(useful)  # unlike ==, it tells 1 from True, and sees a list that was changed since
        except Exception:
            return self._parse(useful)
        if snapshot not in self._parsed:
            if len(self._parsed) == _CACHE_SIZE:
                self._parsed.clear()
            self._parsed[snapshot] = self._parse(useful)
        return self._parsed[snapshot]

    def _is_relevant(self, key: object) -> bool:
        spelling = spelling_of(str(key))
        return bool(
            self._field_named(str(key))[0]
            or restricts_if(str(key)) is not None
            or _level(key)
            or spelling in ("row", *_PATH_KEYS, *map(spelling_of, self._kept))
        )

    def _parse(self, metadata: Mapping[str, object]) -> ParsedMetadata:
        given = read_fields(metadata, self._field_named)
        fields = with_fallbacks(given, self._defaults)
        if fields.setdefault("account_id", self.account_id) != self.account_id:
            raise MetadataError("account_id is not the account being indexed. Index each account by itself.")
        suspect_keys, is_open_to_all = [], given.get("any_permissions") == set()
        for key, value in metadata.items():
            if self._is_suspect(key, value):
                suspect_keys.append(key)
            elif is_open_to_all and self._field(key) == "any_permissions" != field_named(key)[0]:
                raise MetadataError(
                    f"{key!r} is an empty list, which may mean nobody or everybody. "
                    "Leave the key out for everybody, or the document for nobody."
                )
        citation = fields["citation"]
        if "locator" not in given and "locator" not in given.get("citation", {}) and (place := _place(metadata)):
            citation = citation | {
                "locator": ", ".join(filter(None, [citation.get("locator"), place]))[:MAX_CITATION_CHARS]
            }
        kept = dict(self._kept_values(metadata))
        file = _path(metadata)
        path = file or (given.get("source") if "title" in given else None)
        if path not in (None, fields["source_id"], citation.get("uri")):
            kept.setdefault("path", path)
        template = build_chunk({"chunk_id": "-", **fields, "citation": citation, "metadata": kept, "text": ""})
        return ParsedMetadata(fields, template, file if _may_be_a_title(metadata, given) else None, tuple(suspect_keys))

    def _kept_values(self, metadata: Mapping[str, object]) -> Iterator[tuple[str, object]]:
        """`NA` and `None` as text are kept, since they may be a region or a plan."""
        for name in self._kept:
            spelled_alike = (each for key, each in metadata.items() if spelling_of(str(key)) == spelling_of(name))
            value = metadata[name] if name in metadata else next(spelled_alike, None)
            if value != "" if isinstance(value, str) else not is_empty(value):
                self._never_found.discard(name)
                value = value.tolist() if hasattr(value, "tolist") else value  # numpy's, from a data frame
                yield name, str(value) if isinstance(value, PathLike | UUID | Decimal) else value

    def _nested(self, metadata: Mapping[str, object], depth: int = _MAX_NESTING) -> Iterator[tuple[str, object]]:
        """Some loaders put a record's own keys under one of theirs, such as `source_metadata`."""
        for key, inner in metadata.items():
            if depth and isinstance(inner, dict) and not self._field_named(str(key))[1]:
                yield from ((str(name), value) for name, value in inner.items())
                yield from self._nested(inner, depth - 1)

    def _nested_keys(self, document: Document, chunk: KnowledgeChunk) -> Iterator[str]:
        for key, value in self._nested(document.metadata):
            if self._is_dismissed(key) or is_empty(value):
                continue
            name = self._field(key)
            if _may_be_stricter(name, value, chunk) if name in RESTRICTING else self._is_suspect(key, value):
                yield key

    def _columns_in_text(self, document: Document) -> Iterator[str]:
        for column, cell in cells_in_text(document.page_content, document.metadata):
            yield from self._unsplit_columns(column, cell)
            if not cell or self._is_dismissed(column):
                continue
            if (name := self._field(column)) in ACCESS_COLUMNS and not is_empty(cell):
                if name not in map(self._field, document.metadata):
                    raise column_in_text_error(name)
            elif self._is_suspect(column, cell) or (self._is_misspelled(column) and not is_empty(cell)):
                yield column

    def _unsplit_columns(self, column: str, cell: str) -> Iterator[str]:
        """With the wrong delimiter, the header is one column. Under a title, it is a row with cells to spare."""
        names = cell.split(",") if column == "None" else _DELIMITER.split(column) if _DELIMITER.search(column) else []
        for name in names:
            if not self._is_dismissed(name) and (self._field(name) in ACCESS_COLUMNS or self._is_suspect(name, True)):
                yield name

    def _front_matter(self, text: str, chunk: KnowledgeChunk) -> Iterator[str]:
        """Front matter is refused, not obeyed: a splitter leaves it in one piece, which says nothing of the others."""
        found = front_matter(text)
        for key, value in self._undismissed(found.entries if found else []):
            if is_empty(value):
                continue
            if (name := self._field(key)) in RESTRICTING:
                if _may_be_stricter(name, value, chunk):
                    if found and found.is_fenced:
                        raise MetadataError(
                            f"{key!r:.60} is in the text's front matter, where it would restrict nothing. Move it to "
                            f"the metadata before splitting, or pass map_metadata={{{key!r:.60}: None}} if it is prose."
                        )
                    yield key
            elif self._is_suspect(key, value) or self._is_misspelled(key):
                yield key

    def _mapped_field(self, key: str) -> tuple[str | None, bool]:
        """As `field_named`, after `map_metadata`. Dismissing a restricting field dismisses it only in the text."""
        name, exact = field_named(key)
        if spelling_of(key) not in self._mapped or (exact and name in RESTRICTING and self._is_dismissed(key)):
            return name, exact
        return self._mapped[spelling_of(key)], True

    def _field(self, key: object) -> str | None:
        name, exact = self._field_named(key) if isinstance(key, str) else (None, False)
        return name if exact else None

    def _is_dismissed(self, key: str) -> bool:
        return self._mapped.get(spelling_of(key), "") is None

    def _is_misspelled(self, key: str) -> bool:
        name, exact = self._field_named(key)
        return name in ACCESS_COLUMNS and not exact

    def _is_suspect(self, key: object, value: object) -> bool:
        return isinstance(key, str) and not self._field_named(key)[1] and looks_restricting(key, value)


def _checked_mapping(mapping: Mapping[str, str | None]) -> dict[str, str | None]:
    if not isinstance(mapping, Mapping) or not all(name is None or name in FIELD_NAMES for name in mapping.values()):
        raise ConfigurationError(f"map_metadata= takes a mapping of keys to None or one of {', '.join(FIELD_NAMES)}.")
    return {spelling_of(checked_key(key, "Each key in map_metadata=")): name for key, name in mapping.items()}


def _may_be_stricter(name: str, value: object, chunk: KnowledgeChunk) -> bool:
    """Whether a value that is not obeyed, as in front matter, may be stricter than the chunk's own field."""
    if wanted := readable_restriction(name, value):
        return bool(stricter(chunk, wanted))
    return name in ACCESS_COLUMNS and not (value is CUT_OFF and getattr(chunk, name))


def _place(metadata: Mapping[str, object]) -> str:
    """A sheet's row, counted from 1 where loaders count from 0, or the headings that a header splitter found."""
    if isinstance(row := metadata.get("row"), Integral):
        return f"row {int(row) + 1}"
    headings = [(level, value) for key, value in metadata.items() if (level := _level(key)) and isinstance(value, str)]
    return " > ".join([heading for _, heading in sorted(headings) if heading])


@lru_cache(_CACHE_SIZE)
def _level(key: object) -> int:
    """The level of the heading that `key` holds, or 0."""
    named = _HEADING.fullmatch(spelling_of(str(key)))
    return int(named[1]) if named else 0


def _path(metadata: Mapping[str, object]) -> str | None:
    paths = (value for key, value in metadata.items() if spelling_of(str(key)) in _PATH_KEYS)
    return next((_as_key(str(path)) for path in paths if isinstance(path, str | PathLike)), None)


def _as_key(name: object) -> str | None:
    with suppress(ConfigurationError):
        return checked_key(name)
    return None


def _may_be_a_title(metadata: Mapping[str, object], fields: Fields) -> bool:
    """Whether other files may have the same source id. A path in a sheet's row is a cell, and not the sheet's."""
    is_identified = "source_id" in fields or "citation" in fields or "://" in fields.get("source", "")
    return not is_identified and "row" not in metadata


def chunk_of(parsed: ParsedMetadata, chunk_id: str, text: str) -> KnowledgeChunk:
    """Validating only what is new takes a fraction of the time of building a chunk."""
    return parsed.template.model_copy(
        update={"chunk_id": validated("chunk_id", chunk_id), "text": validated("text", text)}
    )


def is_blank(document: Document) -> bool:
    """An empty row of a sheet counts too. CSVLoader gives it the names of its columns as text."""
    if not document.page_content.strip():
        return True
    cells = (value for key, value in document.metadata.items() if key not in ("source", "row"))
    return (
        "row" in document.metadata
        and all(map(is_empty, cells))
        and all(map(_EMPTY_COLUMN.fullmatch, document.page_content.splitlines()))
    )


def describe_refusal(number: int, document: Document, cause: object) -> str:
    """A line of an error message that says which document was refused, and why."""
    names = [(key, trimmed(document.metadata.get(key))) for key in ("source_id", "source", "chunk_id", "row", "page")]
    known = [f"{key} {value!r:.120}" for key, value in names if isinstance(value, str | int) and value != ""]
    return f"Document {number} ({', '.join(known)}): {cause}" if known else f"Document {number}: {cause}"


def suspect_keys_message(keys: Collection[str]) -> str:
    first = f"{next(iter(keys))!r:.60}"
    return (
        f"{quoted(keys)} may limit who reads a document or until when, and would not be obeyed. Map a metadata key to "
        "its field, as in map_metadata={'acl': 'any_permissions', 'expires': 'effective_to'}, or dismiss it with "
        f"map_metadata={{{first}: None}}. A key in the text, or within another key, must first be moved to the "
        "metadata's top level."
    )


def quoted(names: Collection[str]) -> str:
    """The first few of `names`, for a message."""
    shown = [f"{name!r:.120}" for name in list(dict.fromkeys(names))]
    return ", ".join(shown[:MAX_PROBLEMS]) + (" and others" if len(shown) > MAX_PROBLEMS else "")
