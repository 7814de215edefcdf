ALTER TABLE webhooks ADD COLUMN format TEXT NOT NULL DEFAULT 'standard';

-- `last_error` says why it has stopped.
ALTER TABLE webhooks ADD COLUMN is_stopped BOOLEAN NOT NULL DEFAULT FALSE;
UPDATE webhooks SET is_stopped = TRUE
WHERE last_error = 'the receiver answered 410 Gone, so deliveries have stopped';

-- These three are null for a webhook of the operator. `permissions` is the grant that added it.
ALTER TABLE webhooks ADD COLUMN owner TEXT COLLATE "C";
ALTER TABLE webhooks ADD COLUMN permissions TEXT;
ALTER TABLE webhooks ADD COLUMN added_at BIGINT;
CREATE INDEX webhooks_by_owner ON webhooks (owner);

-- The namespaces that an owner's webhook watches, so that a write wakes only those that it concerns.
CREATE TABLE webhook_scopes (
    scope TEXT COLLATE "C" NOT NULL,
    webhook TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (scope, webhook)
);
