-- What approvers have added or removed. `spec` stays the file as it was applied.
ALTER TABLE collections ADD COLUMN amendments TEXT NOT NULL DEFAULT '{}';

-- The place of a held candidate in the approvers' queue. It is null until the name is next decided.
ALTER TABLE members ADD COLUMN gravity TEXT;
CREATE INDEX members_held ON members (slug, name) WHERE is_candidate AND hold IS NOT NULL;

-- Who asked and why is not here, but in `audit`.
CREATE TABLE requests (
    id TEXT PRIMARY KEY,
    slug TEXT NOT NULL,
    name TEXT NOT NULL,
    -- The selector of a URL or a package. Null for a listed server, and after an erasure.
    unlisted TEXT,
    state TEXT NOT NULL,
    opened_at INTEGER NOT NULL,
    -- These three are set when it is decided.
    version TEXT,
    digest TEXT,
    decision TEXT
);
CREATE UNIQUE INDEX requests_open ON requests (slug, name) WHERE state = 'open';
CREATE INDEX requests_by_name ON requests (name, slug);
CREATE INDEX requests_by_time ON requests (slug, opened_at);

-- Who did what and why. No row is ever deleted.
CREATE TABLE audit (
    id INTEGER PRIMARY KEY,
    at INTEGER NOT NULL,
    action TEXT NOT NULL,
    actor TEXT NOT NULL,
    actor_name TEXT,
    slug TEXT,
    -- Its collection was removed. A new one with the same slug may have other approvers.
    is_orphaned BOOLEAN NOT NULL DEFAULT FALSE,
    name TEXT,
    version TEXT,
    subject TEXT,
    reason TEXT,
    note TEXT,
    request TEXT,
    digest TEXT
);
CREATE INDEX audit_by_slug ON audit (slug, id);
CREATE INDEX audit_by_request ON audit (request, id) WHERE request IS NOT NULL;
CREATE INDEX audit_by_asker ON audit (actor, at) WHERE action = 'asked';

-- The log already knows who did these.
INSERT INTO audit (id, at, action, actor, slug, name, version, reason, note, digest)
SELECT seq, at,
       CASE kind
           WHEN 'approved' THEN 'approved'
           WHEN 'collection_applied' THEN 'applied'
           WHEN 'collection_removed' THEN 'deleted'
           ELSE 'moderated'
       END,
       COALESCE(fields ->> 'actor', 'unknown'),
       fields ->> 'collection',
       CASE WHEN kind NOT IN ('collection_applied', 'collection_removed') THEN name END,
       version,
       fields ->> 'message',
       CASE kind
           WHEN 'taken_down' THEN 'takedown'
           WHEN 'blocked' THEN 'block'
           WHEN 'restored' THEN 'restore'
           WHEN 'erased' THEN 'erase'
           WHEN 'successor' THEN 'successor: ' || (fields ->> 'successor')
       END,
       fields ->> 'digest'
FROM (
    SELECT seq, at, kind, name, version, REPLACE(body, '\u0000', '\u0020') AS fields
    FROM changes JOIN details ON id = detail
    WHERE kind IN ('approved', 'collection_applied', 'collection_removed',
                   'taken_down', 'blocked', 'restored', 'erased', 'successor')
) AS acts;

UPDATE audit SET is_orphaned = TRUE
FROM (SELECT slug, MAX(id) AS id FROM audit WHERE action = 'deleted' GROUP BY slug) AS deletion
WHERE audit.slug = deletion.slug AND audit.id <= deletion.id;
