"""The tables, in each database's types. This is format version 2: add steps, and never edit one."""

from tidegate._sql.database import Format

# PostgreSQL estimates one row for an account that is not in its statistics, and then scans the whole account through
# any index that starts with account_id. Starting each index with an expression of its own rules out that plan.
_BY_ID = "account_id || '#id'"
_BY_SOURCE = "account_id || '#source'"
ACCOUNT_BY_ID = f"{_BY_ID} = ? || '#id'"
ACCOUNT_BY_SOURCE = f"{_BY_SOURCE} = ? || '#source'"


def _tables(*, key: str, blob: str) -> list[str]:
    return [
        f"""CREATE TABLE knowledge_accounts (
            account_id {key} PRIMARY KEY,
            stamp BIGINT NOT NULL,
            next_serial BIGINT NOT NULL,
            embedder {blob}
        )""",
        f"""CREATE TABLE knowledge_chunks (
            account_id {key} NOT NULL,
            serial BIGINT NOT NULL,
            chunk_id {key} NOT NULL,
            source_id {key} NOT NULL,
            language TEXT NOT NULL,
            analysis TEXT NOT NULL,
            embedded INTEGER NOT NULL,
            digest {blob} NOT NULL,
            text_digest {blob} NOT NULL,
            body {blob} NOT NULL,
            PRIMARY KEY (account_id, serial)
        )""",
        f"CREATE UNIQUE INDEX knowledge_chunks_by_id ON knowledge_chunks (({_BY_ID}), chunk_id)",
        f"CREATE INDEX knowledge_chunks_by_source ON knowledge_chunks (({_BY_SOURCE}), source_id)",
        f"""CREATE TABLE knowledge_segments (
            account_id {key} NOT NULL,
            segment_id BIGINT NOT NULL,
            first_serial BIGINT NOT NULL,
            first_block BIGINT NOT NULL,
            last_block BIGINT NOT NULL,
            postings INTEGER NOT NULL,
            chunks INTEGER NOT NULL,
            live {blob} NOT NULL,
            PRIMARY KEY (account_id, segment_id)
        )""",
        f"""CREATE TABLE knowledge_blocks (
            account_id {key} NOT NULL,
            number BIGINT NOT NULL,
            payload {blob} NOT NULL,
            PRIMARY KEY (account_id, number)
        )""",
    ]


# A worker of format 1 does not check the version when it searches. Every search reads this column first, so renaming
# it stops one that is already running, which could not obey `any_permissions`. Segments stay as they are, since both
# forms of header can be read.
_TO_VERSION_2 = [
    "ALTER TABLE knowledge_accounts RENAME COLUMN stamp TO write_stamp",
    "ALTER TABLE knowledge_chunks ADD COLUMN part TEXT",
]

SQLITE_FORMAT = Format(
    "knowledge",
    [
        [
            *_tables(key="TEXT", blob="BLOB"),
            """CREATE TABLE knowledge_vectors (
                account_id TEXT NOT NULL,
                serial BIGINT NOT NULL,
                embedding BLOB NOT NULL,
                PRIMARY KEY (account_id, serial)
            )""",
            """CREATE TRIGGER knowledge_vectors_follow_chunks AFTER DELETE ON knowledge_chunks WHEN old.embedded BEGIN
                DELETE FROM knowledge_vectors WHERE account_id = old.account_id AND serial = old.serial;
            END""",
        ],
        _TO_VERSION_2,
    ],
)

POSTGRES_FORMAT = Format(
    "knowledge",
    [
        [
            *_tables(key='TEXT COLLATE "C"', blob="BYTEA"),
            "ALTER TABLE knowledge_blocks ALTER payload SET STORAGE EXTERNAL",  # hashes do not compress
        ],
        _TO_VERSION_2,
    ],
)

# Part of version 1, but created along with the first vector, so that lexical search needs no extension. A later step
# must therefore change both this statement and, with IF EXISTS, the table.
POSTGRES_VECTORS = """CREATE TABLE IF NOT EXISTS knowledge_vectors (
    account_id TEXT COLLATE "C" NOT NULL,
    serial BIGINT NOT NULL,
    access BIGINT NOT NULL,
    embedding {extension}.vector NOT NULL,
    PRIMARY KEY (account_id, serial),
    FOREIGN KEY (account_id, serial) REFERENCES knowledge_chunks ON DELETE CASCADE
)"""
