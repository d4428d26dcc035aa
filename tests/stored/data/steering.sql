CREATE SCHEMA tidegate_dumped;
CREATE TABLE tidegate_dumped.steering_overlays (
    account_id text NOT NULL,
    thread_id text NOT NULL,
    overlay_id text NOT NULL,
    revision bigint NOT NULL,
    slot bigint NOT NULL,
    placement text NOT NULL,
    policy text NOT NULL,
    reason text NOT NULL,
    role text NOT NULL,
    body text,
    anchor_length bigint,
    anchor_digest text,
    anchor_speaker text,
    anchor_message_id text
);
CREATE TABLE tidegate_dumped.tidegate_formats (
    name text NOT NULL,
    version integer NOT NULL
);
INSERT INTO tidegate_dumped.steering_overlays VALUES ('acme', 't1', 'withdrawn', 2, 1, 'stable_prefix', 'stable_prefix_fallback', 'policy', 'system', NULL, NULL, NULL, NULL, NULL);
INSERT INTO tidegate_dumped.steering_overlays VALUES ('acme', 't1', 'tone', 2, 2, 'stable_prefix', 'stable_prefix_fallback', 'locale', 'developer', 'Réponds en français. 🙂', NULL, NULL, NULL, NULL);
INSERT INTO tidegate_dumped.steering_overlays VALUES ('acme', 't1', 'fraud', 2, 4, 'after_ingress_tail', 'fail_closed', 'risk', 'user', 'Promise no refund.', 3, '5fa3c04c27810186341420f0b38a46338f510d0bfc927234ee68f88395532701', 'tool', 'r1');
INSERT INTO tidegate_dumped.steering_overlays VALUES ('acme', 't1', 'waiting', 1, 5, 'after_ingress_tail', 'stable_prefix_fallback', 'policy', 'assistant', 'Offer a voucher.', NULL, NULL, NULL, NULL);
INSERT INTO tidegate_dumped.steering_overlays VALUES ('globex', 't1', 'tone', 1, 1, 'stable_prefix', 'stable_prefix_fallback', 'policy', 'system', 'Be formal.', NULL, NULL, NULL, NULL);
INSERT INTO tidegate_dumped.tidegate_formats VALUES ('steering', 1);
ALTER TABLE ONLY tidegate_dumped.steering_overlays
    ADD CONSTRAINT steering_overlays_pkey PRIMARY KEY (account_id, thread_id, overlay_id);
ALTER TABLE ONLY tidegate_dumped.tidegate_formats
    ADD CONSTRAINT tidegate_formats_pkey PRIMARY KEY (name);
CREATE INDEX steering_active ON tidegate_dumped.steering_overlays USING btree (account_id, thread_id, slot) WHERE (body IS NOT NULL);
