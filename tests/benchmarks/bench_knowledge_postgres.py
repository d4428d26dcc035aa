"""Warm query time of PostgresKnowledgeStore at 100,000 chunks, beside ts_rank over a GIN index on the same server."""

import os
import sys
import time

import psycopg

from tests.benchmarks.measure import race, show
from tests.benchmarks.retrieval_load import CALLERS, Workload, asking, searcher, team_chunk
from tidegate.knowledge import PostgresKnowledgeStore

TS_RANK = """
    SELECT id, text FROM {schema}.peer, CAST(replace(plainto_tsquery('english', %s)::text, ' & ', ' | ') AS tsquery) q
    WHERE words @@ q AND team = ANY (%s) ORDER BY ts_rank(words, q) DESC LIMIT 10
"""
QUERIES = 30


def load_peer(connection, schema, texts):
    connection.execute(
        f"CREATE TABLE {schema}.peer (id int PRIMARY KEY, team int, text text, "
        "words tsvector GENERATED ALWAYS AS (to_tsvector('english', text)) STORED)"
    )
    with connection.cursor().copy(f"COPY {schema}.peer (id, team, text) FROM STDIN") as copy:
        for number, text in enumerate(texts):
            copy.write_row((number, number % 100, text))
    connection.execute(f"CREATE INDEX ON {schema}.peer USING gin (words)")
    connection.execute(f"CREATE INDEX ON {schema}.peer (team)")
    connection.execute(f"VACUUM ANALYZE {schema}.peer")


def compare(name, teams, store, connection, schema, workload):
    def ts_rank(query):
        return connection.execute(TS_RANK.format(schema=schema), (query, list(teams))).fetchall()

    for kind, queries in (("repeated", lambda: workload.queries[::10]), ("unseen", workload.unseen_queries)):
        contenders = {"tidegate": searcher(store, teams), "ts_rank": ts_rank}
        # Elapsed time, since the server's work is not in this process's CPU time.
        times = race(
            {who: asking(search, queries(), QUERIES) for who, search in contenders.items()},
            rounds=5,
            clock=time.perf_counter,
        )
        for who, seconds in times.items():
            show(f"{name}, {kind} queries: {who}", 1000 * seconds / QUERIES, "ms")
        show(f"{name}, {kind} queries: tidegate / ts_rank", times["tidegate"] / times["ts_rank"], "x", at_most=1)


def main(url):
    workload, schema = Workload(), f"bench_{os.urandom(8).hex()}"
    texts = list(workload.texts())
    with psycopg.connect(url, autocommit=True) as connection:
        try:
            with PostgresKnowledgeStore(url, schema=schema) as store:
                start = time.perf_counter()
                store.upsert((team_chunk(number, text) for number, text in enumerate(texts)), account_id="oak")
                show("indexing, elapsed: tidegate", time.perf_counter() - start, "s")
                start = time.perf_counter()
                load_peer(connection, schema, texts)
                show("indexing, elapsed: tsvector and GIN", time.perf_counter() - start, "s")
                for name, teams in CALLERS.items():
                    compare(name, teams, store, connection, schema, workload)
        finally:
            connection.execute(f"DROP SCHEMA IF EXISTS {schema} CASCADE")


if __name__ == "__main__":
    if not os.environ.get("TIDEGATE_POSTGRES_URL"):
        print("skipped: set TIDEGATE_POSTGRES_URL to a PostgreSQL server")
        sys.exit(0)
    main(os.environ["TIDEGATE_POSTGRES_URL"])
