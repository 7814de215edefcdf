-- Times are microseconds since 1970. JSON is kept as text, which preserves its bytes.

-- One row. Every write locks it first, so change numbers follow commit order and have no gaps.
CREATE TABLE head (
    id INTEGER PRIMARY KEY,
    epoch TEXT NOT NULL,
    seq INTEGER NOT NULL
);

CREATE TABLE changes (
    seq INTEGER PRIMARY KEY,
    at INTEGER NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    version TEXT,
    silent BOOLEAN,
    -- A change whose detail is gone is served as redacted.
    detail INTEGER
);
CREATE INDEX changes_by_name ON changes (name, seq);
CREATE INDEX changes_by_kind ON changes (kind, seq);

CREATE TABLE details (
    id INTEGER PRIMARY KEY,
    -- Only the newest details of a topic are kept.
    topic TEXT,
    body TEXT NOT NULL
);
CREATE INDEX details_by_topic ON details (topic, id) WHERE topic IS NOT NULL;

CREATE TABLE servers (
    name TEXT PRIMARY KEY,
    lower_name TEXT NOT NULL,
    -- When its first version was published, anywhere.
    since INTEGER NOT NULL,
    -- When a version was first published here, if ever.
    claimed_at INTEGER
);
CREATE INDEX servers_by_lower_name ON servers (lower_name, name);

CREATE TABLE versions (
    name TEXT NOT NULL,
    version TEXT NOT NULL,
    is_latest BOOLEAN NOT NULL,
    status TEXT NOT NULL,
    status_message TEXT,
    -- Deleted by an administrator, so only an administrator can restore it.
    taken_down BOOLEAN NOT NULL,
    status_changed_at INTEGER NOT NULL,
    published_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    -- The last write here, whatever dates the version came with.
    written_at INTEGER NOT NULL,
    origin TEXT NOT NULL,
    -- The namespace whose proof the publisher held.
    proof TEXT,
    -- These two are the blocks of _meta as served, kept current so that a list is one query.
    trust TEXT NOT NULL,
    observed TEXT,
    document TEXT NOT NULL,
    PRIMARY KEY (name, version)
);
CREATE UNIQUE INDEX versions_latest ON versions (name) WHERE is_latest;
CREATE INDEX versions_newest ON versions (published_at) WHERE is_latest;
CREATE INDEX versions_by_write ON versions (written_at);
CREATE INDEX versions_by_proof ON versions (proof) WHERE proof IS NOT NULL;

-- The endpoints and packages that each version lists.
CREATE TABLE subjects (
    name TEXT NOT NULL,
    version TEXT NOT NULL,
    position INTEGER NOT NULL,
    subject TEXT NOT NULL,
    -- Null for a package, and empty for a URL without a usable host.
    host TEXT,
    PRIMARY KEY (name, version, position)
);
CREATE INDEX subjects_by_subject ON subjects (subject);
CREATE INDEX subjects_by_host ON subjects (host) WHERE host IS NOT NULL;

CREATE TABLE observations (
    subject TEXT NOT NULL,
    -- The name that a claim belongs to; empty for what we saw ourselves.
    owner TEXT NOT NULL,
    source TEXT NOT NULL,
    -- Crawls in a row that failed or came back empty.
    setbacks INTEGER NOT NULL,
    summary TEXT NOT NULL,
    tool_list TEXT,
    body TEXT NOT NULL,
    PRIMARY KEY (subject, owner, source)
);
CREATE INDEX observations_by_tool_list ON observations (tool_list);

CREATE TABLE tool_lists (
    digest TEXT PRIMARY KEY,
    body TEXT NOT NULL
);

CREATE TABLE availability (
    subject TEXT NOT NULL,
    day INTEGER NOT NULL,
    checks INTEGER NOT NULL,
    up INTEGER NOT NULL,
    -- The sum over the checks that were up.
    latency_ms INTEGER NOT NULL,
    PRIMARY KEY (subject, day)
);
CREATE INDEX availability_by_day ON availability (day);

CREATE TABLE host_records (
    host TEXT PRIMARY KEY,
    body TEXT NOT NULL
);

CREATE TABLE facts (
    name TEXT PRIMARY KEY,
    checked_at INTEGER NOT NULL,
    body TEXT NOT NULL
);

CREATE TABLE namespaces (
    namespace TEXT PRIMARY KEY,
    owner_id TEXT,
    status TEXT NOT NULL,
    since INTEGER NOT NULL,
    absent_since INTEGER
);

CREATE TABLE namespace_keys (
    namespace TEXT NOT NULL,
    record TEXT NOT NULL,
    method TEXT NOT NULL,
    -- Set when the namespace had been proved with another key before.
    new_since INTEGER,
    PRIMARY KEY (namespace, record, method)
);

CREATE TABLE tokens (
    id TEXT PRIMARY KEY,
    digest TEXT NOT NULL UNIQUE,
    label TEXT NOT NULL,
    permissions TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    expires_at INTEGER
);

CREATE TABLE jobs (
    kind TEXT NOT NULL,
    target TEXT NOT NULL,
    -- Limits on concurrency count by this.
    host TEXT NOT NULL,
    -- Somebody is waiting for it, as opposed to its being routine.
    asked BOOLEAN NOT NULL,
    due_at INTEGER NOT NULL,
    -- Asked for again while it ran.
    again BOOLEAN NOT NULL DEFAULT FALSE,
    attempts INTEGER NOT NULL DEFAULT 0,
    lease TEXT,
    leased_until INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (kind, target)
);
CREATE INDEX jobs_by_due ON jobs (due_at);
CREATE INDEX jobs_by_lease ON jobs (leased_until);

-- When each recurring job is next wanted.
CREATE TABLE timers (
    kind TEXT NOT NULL,
    target TEXT NOT NULL,
    next_at INTEGER NOT NULL,
    -- The other side asked us to stay away until then.
    not_before INTEGER NOT NULL,
    thorough_at INTEGER NOT NULL,
    PRIMARY KEY (kind, target)
);

CREATE TABLE collections (
    slug TEXT PRIMARY KEY,
    spec TEXT NOT NULL,
    secret TEXT NOT NULL
);

-- Each version that a collection serves, has served, or is waiting to serve.
CREATE TABLE members (
    slug TEXT NOT NULL,
    name TEXT NOT NULL,
    version TEXT NOT NULL,
    served BOOLEAN NOT NULL,
    was_served BOOLEAN NOT NULL,
    is_latest BOOLEAN NOT NULL,
    -- The pinned or latest version: the one that an approval is for.
    is_candidate BOOLEAN NOT NULL,
    written_at INTEGER NOT NULL,
    -- When its approved tools will have gone unseen for too long.
    review_at INTEGER,
    hold TEXT,
    approval TEXT,
    PRIMARY KEY (slug, name, version)
);
CREATE INDEX members_by_name ON members (name, version);
CREATE INDEX members_by_review ON members (review_at) WHERE review_at IS NOT NULL;

CREATE TABLE mirrors (
    source TEXT PRIMARY KEY,
    state TEXT NOT NULL
);

CREATE TABLE mirrored (
    name TEXT NOT NULL,
    version TEXT NOT NULL,
    source TEXT NOT NULL,
    -- The start of the last pull that brought it.
    seen_at INTEGER NOT NULL,
    PRIMARY KEY (name, version)
);

CREATE TABLE webhooks (
    id TEXT PRIMARY KEY,
    url TEXT NOT NULL,
    secret TEXT NOT NULL,
    filter TEXT NOT NULL,
    -- The last change that was delivered or passed over.
    position INTEGER NOT NULL,
    failures INTEGER NOT NULL,
    last_error TEXT
);

-- What may not be published. The pattern is in lower case, and an empty version means all.
CREATE TABLE blocks (
    pattern TEXT NOT NULL,
    version TEXT NOT NULL,
    -- Imports and mirrors may not bring it either.
    is_takedown BOOLEAN NOT NULL,
    reason TEXT NOT NULL,
    PRIMARY KEY (pattern, version)
);
