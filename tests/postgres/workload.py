"""The load benchmark's jobs, and the checks on what came of them."""

import random
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from tests.postgres.helpers import chunk, overlay
from tidegate import Principal
from tidegate.knowledge import KnowledgeRequest
from tidegate.reports import decode

ACCOUNTS = 50
TOPICS = 20
BACKGROUND_CHUNKS = 200
THREAD = "desk"  # accounts also share chunk ids and query words, so only the account id keeps them apart


@dataclass
class Job:
    number: int
    account: str
    write: str
    written_topic: int
    asked_topic: int
    # What happened. Times are on the monotonic clock, which the processes of one machine share.
    write_began: float = 0
    acknowledged: float = 0
    ended: float = 0
    revision: int = 0
    seen: dict = field(default_factory=dict)
    error: str = ""

    def note(self, **options):
        text = f"Policy on topic{self.written_topic}, <account:{self.account}> <chunk:{self.number}>"
        return chunk(str(self.number), text, source_id=str(self.number), **options)


def plan(runs):
    chance = random.Random(7)
    writes = chance.choices(["put", "upsert", "revoke", "delete"], [2, 2, 1, 1], k=runs)
    return [
        Job(number, f"a{chance.randrange(ACCOUNTS)}", write, chance.randrange(TOPICS), chance.randrange(TOPICS))
        for number, write in enumerate(writes)
    ]


def seed(knowledge, steering, jobs):
    for account in {job.account for job in jobs}:
        background = [chunk(f"b{n}", f"Policy {n} of <account:{account}>.") for n in range(BACKGROUND_CHUNKS)]
        doomed = [job.note() for job in jobs if job.account == account and job.write in ("revoke", "delete")]
        knowledge.upsert(background + doomed, account_id=account)
        steering.writer(account_id=account, thread_id=THREAD).put(overlay("rule", f"<account:{account}> <put:first>"))


def write(knowledge, steering, job):
    job.write_began = time.monotonic()
    if job.write == "put":
        request = overlay("rule", f"<account:{job.account}> <put:{job.number}>")
        job.revision = steering.writer(account_id=job.account, thread_id=THREAD).put(request).revision
    elif job.write == "delete":
        knowledge.delete_source(str(job.number), account_id=job.account)
    else:
        knowledge.upsert([job.note(permissions={"legal"} if job.write == "revoke" else ())], account_id=job.account)
    job.acknowledged = time.monotonic()


def check_runs(jobs, faults, checks):
    """Compare what each run saw with the writes to its account."""
    for run in jobs:
        faults["cross-account results"] += run.seen.get("account") != {run.account}
        faults["failed read-backs"] += "needle" not in run.seen
        earlier = [job for job in jobs if 0 < job.acknowledged <= run.acknowledged]
        revisions = {"first": 1} | {str(job.number): job.revision for job in jobs}
        seen_revision = max((revisions.get(put, 0) for put in run.seen.get("put", ())), default=0)
        faults["runs with a stale overlay"] += seen_revision < max(1, *(job.revision for job in earlier))
        for job in jobs:
            if job.write == "put" or job.written_topic != run.asked_topic:
                continue
            seen = str(job.number) in run.seen.get("chunk", ())
            if 0 < job.acknowledged <= run.acknowledged:
                expected = job.write == "upsert"
            elif job.write_began > run.ended:
                expected = job.write != "upsert"
            else:
                continue  # the write overlapped the run, so either outcome is right
            checks[expected] += 1
            faults["chunks missing from a run" if expected else "revoked or unwritten chunks seen"] += seen != expected


def check_stores(knowledge, steering, account, jobs, faults):
    revisions = sorted(job.revision for job in jobs if job.write == "put")
    [state] = steering.writer(account_id=account, thread_id=THREAD).states()
    faults["lost updates"] += revisions != list(range(2, state.revision + 1))
    request = KnowledgeRequest(account_id=account, query="policy", max_chunks=10_000)
    stored = {found.chunk_id for found in knowledge.retrieve(request, principal=Principal(account_id=account))}
    expected = {str(job.number) for job in jobs if job.write == "upsert"} | {f"b{n}" for n in range(BACKGROUND_CHUNKS)}
    faults["lost updates"] += len(stored ^ expected)


def check_samples(folder, jobs, faults):
    samples = [sample for file in Path(folder).glob("*.json") for sample in decode(file.read_bytes()).samples]
    written, expected = Counter(sample.scenario_id for sample in samples), Counter(str(job.number) for job in jobs)
    faults["lost or repeated samples"] += (written - expected).total() + (expected - written).total()
    faults["errors and warnings"] += sum(sample.target_error is not None for sample in samples)
