"""The methods that both stores offer."""

import logging
from collections.abc import Iterable

from tidegate._principal import Principal, checked_key
from tidegate._steps import Closing
from tidegate.knowledge._errors import KnowledgeUnavailableError
from tidegate.knowledge._store._decay import Decay
from tidegate.knowledge._store._engine import Engine
from tidegate.knowledge._store._languages import language_of
from tidegate.knowledge._store._pages import Page
from tidegate.knowledge._store._query import Query
from tidegate.knowledge._store._search import Meaning
from tidegate.knowledge._types import KnowledgeChunk, KnowledgeRequest, Profile

_log = logging.getLogger("tidegate.knowledge")
_LEXICAL_ONLY = "A search went on without vectors. %s"


class KnowledgeStore(Closing):
    """Safe to share between threads and tasks. Every write is atomic, and holds from the next search in any process."""

    def __init__(self, engine: Engine, decay: Decay | None) -> None:
        self._engine = engine
        self._decay = decay

    def search(
        self,
        request: KnowledgeRequest,
        *,
        principal: Principal,
        profile: Profile = "balanced",
        cursor: str | None = None,
        decay: Decay | None = None,
    ) -> Page:
        """The best chunks that `principal` may see: `request.max_chunks` of them, or 10.

        `fast` is lexical. With an embedder, `balanced` fuses the best 100 lexical and vector matches, and `deep` the
        best 1,000. `cursor` is an earlier page's `nexus.next_cursor`. `decay` overrides the store's.
        """
        query = Query.of(request, principal, profile, self._decay if decay is None else decay, cursor)
        embedding, meaning = self._engine.embedding, None
        if embedding is not None and query.wants_vectors:
            try:
                meaning = Meaning(embedding.query(query.text), embedding.fingerprint())
            except KnowledgeUnavailableError as error:
                _log.warning(_LEXICAL_ONLY, str(error))
        return self._engine.search(query, meaning)

    async def asearch(
        self,
        request: KnowledgeRequest,
        *,
        principal: Principal,
        profile: Profile = "balanced",
        cursor: str | None = None,
        decay: Decay | None = None,
    ) -> Page:
        """As `search`."""
        query = Query.of(request, principal, profile, self._decay if decay is None else decay, cursor)
        embedding, meaning = self._engine.embedding, None
        if embedding is not None and query.wants_vectors:
            try:
                meaning = Meaning(await embedding.aquery(query.text), embedding.fingerprint())
            except KnowledgeUnavailableError as error:
                _log.warning(_LEXICAL_ONLY, str(error))
        return await self._engine.database.offload(self._engine.search, query, meaning)

    def retrieve(self, request: KnowledgeRequest, *, principal: Principal) -> list[KnowledgeChunk]:
        """The chunks of a `balanced` search's first page."""
        return self.search(request, principal=principal).chunks

    async def aretrieve(self, request: KnowledgeRequest, *, principal: Principal) -> list[KnowledgeChunk]:
        """As `retrieve`."""
        return (await self.asearch(request, principal=principal)).chunks

    def upsert(self, chunks: Iterable[KnowledgeChunk], *, account_id: str, language: str = "en") -> None:
        """Add chunks, replacing those with the same id. Of two with one id, the later wins.

        `language` is the BCP 47 tag of their text. An iterator of any length is read in bounded memory, and to its end
        before anything is locked or written. Unchanged chunks are not rewritten, nor unchanged texts embedded again.
        """
        self._engine.put(chunks, checked_key(account_id, "account_id"), language_of(language), replacing=None)

    async def aupsert(self, chunks: Iterable[KnowledgeChunk], *, account_id: str, language: str = "en") -> None:
        """As `upsert`."""
        await self._engine.database.offload(self.upsert, chunks, account_id=account_id, language=language)

    def replace_source(
        self, source_id: str, chunks: Iterable[KnowledgeChunk], *, account_id: str, language: str = "en"
    ) -> None:
        """Make `chunks` the only chunks of a source, in all its versions. Each must have that `source_id`."""
        source_id = checked_key(source_id, "source_id")
        self._engine.put(chunks, checked_key(account_id, "account_id"), language_of(language), replacing=source_id)

    async def areplace_source(
        self, source_id: str, chunks: Iterable[KnowledgeChunk], *, account_id: str, language: str = "en"
    ) -> None:
        """As `replace_source`."""
        offload = self._engine.database.offload
        await offload(self.replace_source, source_id, chunks, account_id=account_id, language=language)

    def delete_source(self, source_id: str, *, account_id: str) -> None:
        """Delete every chunk of a source. An unknown source is no error."""
        self._engine.delete_source(checked_key(source_id, "source_id"), checked_key(account_id, "account_id"))

    async def adelete_source(self, source_id: str, *, account_id: str) -> None:
        """As `delete_source`."""
        await self._engine.database.offload(self.delete_source, source_id, account_id=account_id)

    def reindex(self, account_id: str) -> None:
        """Rebuild an account's index from its chunks, with this installation's analysis and this store's embedder.

        It also drops the last traces of deleted chunks. Searches go on meanwhile, and so do writes until the last step.
        """
        self._engine.reindex(checked_key(account_id, "account_id"))

    async def areindex(self, account_id: str) -> None:
        """As `reindex`."""
        await self._engine.database.offload(self.reindex, account_id)

    def erase_account(self, account_id: str) -> None:
        """Delete all that is stored for an account. An unknown account is no error."""
        self._engine.erase(checked_key(account_id, "account_id"))

    async def aerase_account(self, account_id: str) -> None:
        """As `erase_account`."""
        await self._engine.database.offload(self.erase_account, account_id)

    def close(self) -> None:
        """Release connections and caches. Closing twice is harmless."""
        self._engine.close()
