"""The tables of a steering store, and the migrations between their versions. Both databases understand this SQL."""

from tidegate._sql.database import Format

_VERSION_1 = [
    """CREATE TABLE steering_overlays (
        account_id TEXT NOT NULL,
        thread_id TEXT NOT NULL,
        overlay_id TEXT NOT NULL,
        revision BIGINT NOT NULL,
        slot BIGINT NOT NULL,
        placement TEXT NOT NULL,
        policy TEXT NOT NULL,
        reason TEXT NOT NULL,
        role TEXT NOT NULL,
        body TEXT,
        anchor_length BIGINT,
        anchor_digest TEXT,
        anchor_speaker TEXT,
        anchor_message_id TEXT,
        PRIMARY KEY (account_id, thread_id, overlay_id)
    )""",
    "CREATE INDEX steering_active ON steering_overlays (account_id, thread_id, slot) WHERE body IS NOT NULL",
]

# The old table goes, and its name is not used again. A worker of version 1 checks no version when it reads, and would
# otherwise go on without the wider overlays. Times are microseconds since 1970.
_VERSION_2 = [
    """CREATE TABLE steering_slots (
        account_id TEXT NOT NULL,
        thread_id TEXT NOT NULL,
        user_id TEXT NOT NULL,
        overlay_id TEXT NOT NULL,
        revision BIGINT NOT NULL,
        slot BIGINT NOT NULL,
        placement TEXT NOT NULL,
        policy TEXT NOT NULL,
        reason TEXT NOT NULL,
        role TEXT NOT NULL,
        body TEXT,
        author TEXT,
        changed_at BIGINT,
        expires_at BIGINT,
        anchor_length BIGINT,
        anchor_digest TEXT,
        anchor_speaker TEXT,
        anchor_message_id TEXT,
        PRIMARY KEY (account_id, thread_id, user_id, overlay_id)
    )""",
    """INSERT INTO steering_slots
        SELECT account_id, thread_id, '', overlay_id, revision, slot, placement, policy, reason, role, body,
               NULL, NULL, NULL, anchor_length, anchor_digest, anchor_speaker, anchor_message_id
        FROM steering_overlays""",
    "DROP TABLE steering_overlays",
    # Every model call reads through this, so withdrawn overlays cost it nothing.
    "CREATE INDEX steering_active ON steering_slots (account_id, thread_id, user_id, slot) WHERE body IS NOT NULL",
    "CREATE INDEX steering_expiring ON steering_slots (expires_at) WHERE body IS NOT NULL AND expires_at IS NOT NULL",
    """CREATE TABLE steering_history (
        account_id TEXT NOT NULL,
        thread_id TEXT NOT NULL,
        user_id TEXT NOT NULL,
        number BIGINT NOT NULL,
        operation TEXT NOT NULL,
        overlay_id TEXT NOT NULL,
        revision BIGINT NOT NULL,
        changed_at BIGINT NOT NULL,
        author TEXT,
        reason TEXT NOT NULL,
        expires_at BIGINT,
        PRIMARY KEY (account_id, thread_id, user_id, number)
    )""",
]

TABLES = Format("steering", [_VERSION_1, _VERSION_2])
