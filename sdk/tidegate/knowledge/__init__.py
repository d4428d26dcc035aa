"""Retrieval that shows a caller only what they may read on a given day, with citations.

This package holds the types, the errors and the two built-in stores, and needs no framework. The tool, the retriever
and the functions that index documents are in `langchain_tidegate.knowledge`.

The models are frozen. Their JSON leaves out optional fields that are unset, and writes dates as `YYYY-MM-DD`. An id, a
version, a tag or a metadata key is text of at most 512 bytes that is not blank.

**How the built-in stores match words.** A query is compared with each chunk's text, title, headings and file name, and
ranked by BM25 (k1 = 1.2, b = 0.75). None of this needs setting up. Quotes and operators only separate words, a repeated
word counts each time, and a query of only stop words has no lexical match. The spellings in each of these rows find one
another, ahead of chunks that have only their parts:

| Kind | Spellings | Kept apart from |
|---|---|---|
| Codes | `TM-400`, `TM400`, `TM 400`; `I-9`, `I9`, `I-9s`; `401(k)`, `401k` | `400` and `TM` in different places |
| Numbers | `v2.1.3`, `2.1.3`; `1,000`, `1000`; `5 GB`, `5GB` | `2.3.1`, `21.3` |
| Acronyms of up to six letters | `US`, `U.S.`; `NDA`, `NDAs` | `us`, which still matches, lower down |
| Acronyms that are stop words, in capitals | `IT`; `WHO`; `vitamin A` | `it`, `who`, `a` |
| Names with symbols | `C++`; `C#`; `.NET` | `C`, `net` |
| Compounds | `e-mail`, `email`; `Node.js`, `nodejs` | |
| Identifiers | `getShippingLabel`, `get_shipping_label`; `shipping label` finds both | |

Words that PDF extraction has split, such as `reim- bursement` and `R E F U N D`, are indexed whole as well, and the
chunk's text is not changed. Letters that OCR has misread, as in `po1icy`, are not mended.

**Typing errors.** A query word of 5 to 24 letters that no visible chunk has is replaced by one that some do, if that
takes one swap of neighbours or one dropped, added or changed letter. Failing that, it is read as two words, so
`refundpolicy` finds `refund policy`. Numbers, codes, acronyms and identifiers are left alone. A correct word that the
caller's chunks lack is treated the same way, so `dental` can find `rental`.

**Languages.** Each write takes `language`, the BCP 47 tag of its text, such as `"de"` or `"pt-BR"`. One account can
hold many languages. A query is analysed once for each that the caller can see, so its `locale` never hides a source.
All text is case-folded and normalised to NFKC. Soft hyphens, direction marks and Arabic and Hebrew vowel signs are
ignored, and digits of any script count as 0 to 9.

- These have a stop list and a Snowball stemmer: `ar ca da de el en eo es et eu fi fr ga hi hu hy id it lt`
  `ne nl no pt ro ru sr sv ta tr yi`, and with PyStemmer 3.1 or later `cs fa pl st`. `nb` and `nn` count as `no`, and
  `hr` and `bs` as `sr`. The stop lists were written by a language model.
- In `ca el en es fr it nl pt ro tr`, a query may leave out accents. Vietnamese has a stop list, and its queries need
  their diacritics. Turkish folds its dotted and dotless I, and matches on a word's first five letters too.
- Chinese, Japanese, Korean, Thai, Lao, Khmer and Burmese script is indexed in pairs of characters under any tag. A word
  of one ideograph or one Korean syllable is found too.
- In `ar cs fa hi pl st`, and in any language not named here, every run of four letters (three in `ar` and `he`) also
  matches, at half weight. This finds inflected forms, and makes the index several times larger.
- `und` matches whole words only.
"""

from typing import TYPE_CHECKING

from tidegate._imports import lazy_exports
from tidegate._principal import DataSensitivity
from tidegate.knowledge._citations import CitationCheck
from tidegate.knowledge._errors import (
    KnowledgeError,
    KnowledgeMalformedError,
    KnowledgeOtherError,
    KnowledgeTimeoutError,
    KnowledgeUnauthorizedError,
    KnowledgeUnavailableError,
)
from tidegate.knowledge._inspection import Explanation, Reason, SourcePage, StoredSource
from tidegate.knowledge._numbering import NumberedAnswer, NumberedSource
from tidegate.knowledge._sync import SyncResult
from tidegate.knowledge._types import (
    MAX_CHUNK_CHARS,
    MAX_QUERY_CHARS,
    Authorizer,
    CaseRef,
    Citation,
    Decay,
    KnowledgeChunk,
    KnowledgeProvider,
    KnowledgeRequest,
    Page,
    SearchResult,
    SourcePolicy,
    TrustLevel,
)

if TYPE_CHECKING:
    from tidegate.knowledge._store import PostgresKnowledgeStore, SqliteKnowledgeStore
else:
    __getattr__ = lazy_exports(__name__, _store=["PostgresKnowledgeStore", "SqliteKnowledgeStore"])

__all__ = [
    "MAX_CHUNK_CHARS",
    "MAX_QUERY_CHARS",
    "Authorizer",
    "CaseRef",
    "Citation",
    "CitationCheck",
    "DataSensitivity",
    "Decay",
    "Explanation",
    "KnowledgeChunk",
    "KnowledgeError",
    "KnowledgeMalformedError",
    "KnowledgeOtherError",
    "KnowledgeProvider",
    "KnowledgeRequest",
    "KnowledgeTimeoutError",
    "KnowledgeUnauthorizedError",
    "KnowledgeUnavailableError",
    "NumberedAnswer",
    "NumberedSource",
    "Page",
    "PostgresKnowledgeStore",
    "Reason",
    "SearchResult",
    "SourcePage",
    "SourcePolicy",
    "SqliteKnowledgeStore",
    "StoredSource",
    "SyncResult",
    "TrustLevel",
]
