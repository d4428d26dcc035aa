"""Finds the words that say what a chunk is about from outside its text: its title, headings and file name.

- The title is `citation.label`. One that repeats the `source_id`, or is a link or a file name, is read as a name.
- The headings are `citation.locator`, without places such as "page 3" and "Seite 3". Here and in the title, numbers of
  one or two digits count only beside their word, as in "Windows 11".
- The name comes from `source_id` and `citation.uri`. For `index.html` or `README.md` it is that of the folder. Other
  folders, the host, the query, the extension, UUIDs, digests, random keys, and numbers other than those of four digits
  are left out.

A word counts once however many of these hold it. Stores keep the terms on disk, so any change here needs a new
`_ANALYSIS_VERSION` in `_text`.
"""

import re
from urllib.parse import unquote

from tidegate._text import terms_of
from tidegate.knowledge._store.forms import form_terms

# What a locator counts. A place such as "page 3" says nothing of the subject, unlike "Article 17".
_PLACES = (
    "pages? pp? pg rows? lines? l slides? sheets? chunks? parts? paragraphs? para columns? col records? items? "
    "seiten? s zeilen? folie p[aáà]g(?:in[aes]+)? lignes? l[ií]neas? filas? linhas? riga rij regel blz sida side rad "
    "sivu rivi stran[ay] strona wiersz oldal sor sayfa satır halaman baris trang dòng "
    "стр(?:аница|ока)? с сторінка рядок σελ(?:ίδα)? صفحة صفحه עמוד पृष्ठ หน้า"
)
_NUMBER = r"(?:\d+|(?<=[\s.])(?=[ivxl])l?x{0,3}(?:ix|iv|v?i{0,3})(?<=[ivxl]))\b"
_PLACE = re.compile(
    rf"\b(?:{'|'.join(_PLACES.split())})(?:[.:=#]\s?|\s){_NUMBER}(?:\s?(?:[-–/]|of|to)\s?{_NUMBER})?"
    r"|第?(?<!\d)\d+\s?(?:[页頁行쪽]|ページ|페이지)",
    re.IGNORECASE,
)
_PATH_MARK = re.compile(r"[./\\]")
_URL_START = re.compile(r"[a-z][a-z\d+.-]*://[^/]*", re.IGNORECASE)
_SPACE_IN_URL = re.compile(r"(?<=\w)\+(?=\w)")
_FRAGMENT = re.compile(r"(\.\w+)#.*")
_EXTENSION = re.compile(r"(?<=.)(?:\.tar)?\.(?:[a-z][a-z\d]{0,4}|markdown|(?!NET)[A-Z]{2,4})(?:\.(?:gz|txt))?$")
_DOCUMENT_EXTENSION = re.compile(r"\.(?:pdf|docx?|pptx?|xlsx?|od[pst]|rtf|txt|mdx?|rst|html?|csv)$", re.IGNORECASE)
_NAMED_BY_FOLDER = re.compile(r"_?index|readme|default|edit|view|[\d\W]*", re.IGNORECASE)
_OPAQUE = re.compile(
    r"(?<![A-Za-z\d])(?:[\da-fA-F]{8}(?:-[\da-fA-F]{4}){3}-[\da-fA-F]{12}"  # a UUID
    r"|(?=[a-f]*\d)[\da-f]{7,}|\d{5,}"  # a digest or a row's number
    r"|(?=(?:[A-Za-z]*+\d++){3})[A-Za-z\d]{16,})(?![A-Za-z\d])"  # a random key
)
# Short numbers mostly count sections and files. They still match beside their word, as in "Windows 11".
_NUMBER_IN_HEADING = re.compile(r"\d{1,2}")
_NUMBER_IN_NAME = re.compile(r"\d{1,3}")


def title_terms(label: str, source_id: str, uri: str | None, language: str) -> set[str]:
    """The terms of a document's title and file name. A label that repeats an id or a link is read as that."""
    names = [_file_name(uri or ""), _file_name(source_id)]
    if label not in (source_id, uri) and not _URL_START.match(label) and not _DOCUMENT_EXTENSION.search(label):
        return _terms(label, _NUMBER_IN_HEADING, language) | _name_terms(names, language)
    return _name_terms([*names, _file_name(label) or ("" if _is_path(label) or label.isdigit() else label)], language)


def locator_terms(locator: str, language: str) -> set[str]:
    """The terms of the headings in a locator."""
    return _terms(_PLACE.sub("|", locator), _NUMBER_IN_HEADING, language)


def _is_path(text: str) -> bool:
    """A title may have a slash too, as in "Travel and I/O costs", but then it has spaces and no extension."""
    has_folders = ("/" in text or "\\" in text) and " " not in text
    return has_folders or bool(_URL_START.match(text) or _EXTENSION.search(text))


def _file_name(path: str) -> str:
    """The name of the file or page without its extension, or "" if `path` is neither."""
    if not _PATH_MARK.search(path):
        return ""
    if start := _URL_START.match(path):
        path = unquote(_SPACE_IN_URL.sub(" ", re.split("[?#]", path[start.end() :])[0]))
    elif not _is_path(path := _FRAGMENT.sub(r"\1", path)):
        return ""
    *folders, file = re.split(r"[/\\]", path.rstrip("/"))
    name = _EXTENSION.sub("", file)
    return f"{folders[-1]} | {name if name.isdigit() else ''}" if folders and _NAMED_BY_FOLDER.fullmatch(name) else name


def _name_terms(names: list[str], language: str) -> set[str]:
    joined = " | ".join(set(filter(None, names)))
    return _terms(_OPAQUE.sub("|", joined), _NUMBER_IN_NAME, language) if joined else set()


def _terms(text: str, ignored: re.Pattern[str], language: str) -> set[str]:
    terms = {*terms_of(text, language), *form_terms(text, language)}
    return {term for term in terms if not ignored.fullmatch(term)}
