-- A steering store of format version 1, which every release must open.
PRAGMA application_id = 1953064037;
CREATE TABLE tidegate_formats (name TEXT PRIMARY KEY, version INTEGER NOT NULL);
INSERT INTO tidegate_formats VALUES ('steering', 1);
CREATE TABLE steering_overlays (
    account_id TEXT NOT NULL, thread_id TEXT NOT NULL, overlay_id TEXT NOT NULL,
    revision BIGINT NOT NULL, slot BIGINT NOT NULL,
    placement TEXT NOT NULL, policy TEXT NOT NULL, reason TEXT NOT NULL, role TEXT NOT NULL, body TEXT,
    anchor_length BIGINT, anchor_digest TEXT, anchor_speaker TEXT, anchor_message_id TEXT,
    PRIMARY KEY (account_id, thread_id, overlay_id)
);
CREATE INDEX steering_active ON steering_overlays (account_id, thread_id, slot) WHERE body IS NOT NULL;
INSERT INTO steering_overlays VALUES
    ('acme', 't1', 'old', 2, 1, 'stable_prefix', 'stable_prefix_fallback', 'policy', 'system', NULL,
     NULL, NULL, NULL, NULL),
    ('acme', 't1', 'rule', 3, 4, 'after_ingress_tail', 'fail_closed', 'policy', 'user', 'Be brief.',
     3, '5fa3c04c27810186341420f0b38a46338f510d0bfc927234ee68f88395532701', 'tool', 'r1');
