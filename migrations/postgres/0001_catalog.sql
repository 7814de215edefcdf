-- Times are microseconds since 1970. JSON is kept as text, which preserves its bytes.
-- Keys are collated as "C", so that they sort as they do on SQLite.

-- One row. Every write locks it first, so change numbers follow commit order and have no gaps.
CREATE TABLE head (
    id BIGINT PRIMARY KEY,
    epoch TEXT NOT NULL,
    seq BIGINT NOT NULL
);

CREATE TABLE changes (
    seq BIGINT PRIMARY KEY,
    at BIGINT NOT NULL,
    kind TEXT NOT NULL,
    name TEXT COLLATE "C" NOT NULL,
    version TEXT COLLATE "C",
    silent BOOLEAN,
    -- A change whose detail is gone is served as redacted.
    detail BIGINT
);
CREATE INDEX changes_by_name ON changes (name, seq);
CREATE INDEX changes_by_kind ON changes (kind, seq);

CREATE TABLE details (
    id BIGINT PRIMARY KEY,
    -- Only the newest details of a topic are kept.
    topic TEXT COLLATE "C",
    body TEXT NOT NULL
);
CREATE INDEX details_by_topic ON details (topic, id) WHERE topic IS NOT NULL;

CREATE TABLE servers (
    name TEXT COLLATE "C" PRIMARY KEY,
    lower_name TEXT COLLATE "C" NOT NULL,
    -- When its first version was published, anywhere.
    since BIGINT NOT NULL,
    -- When a version was first published here, if ever.
    claimed_at BIGINT
);
CREATE INDEX servers_by_lower_name ON servers (lower_name, name);

CREATE TABLE versions (
    name TEXT COLLATE "C" NOT NULL,
    version TEXT COLLATE "C" NOT NULL,
    is_latest BOOLEAN NOT NULL,
    status TEXT NOT NULL,
    status_message TEXT,
    -- Deleted by an administrator, so only an administrator can restore it.
    taken_down BOOLEAN NOT NULL,
    status_changed_at BIGINT NOT NULL,
    published_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    -- The last write here, whatever dates the version came with.
    written_at BIGINT NOT NULL,
    origin TEXT NOT NULL,
    -- The namespace whose proof the publisher held.
    proof TEXT COLLATE "C",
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
    name TEXT COLLATE "C" NOT NULL,
    version TEXT COLLATE "C" NOT NULL,
    position BIGINT NOT NULL,
    subject TEXT COLLATE "C" NOT NULL,
    -- Null for a package, and empty for a URL without a usable host.
    host TEXT COLLATE "C",
    PRIMARY KEY (name, version, position)
);
CREATE INDEX subjects_by_subject ON subjects (subject);
CREATE INDEX subjects_by_host ON subjects (host) WHERE host IS NOT NULL;

CREATE TABLE observations (
    subject TEXT COLLATE "C" NOT NULL,
    -- The name that a claim belongs to; empty for what we saw ourselves.
    owner TEXT COLLATE "C" NOT NULL,
    source TEXT COLLATE "C" NOT NULL,
    -- Crawls in a row that failed or came back empty.
    setbacks BIGINT NOT NULL,
    summary TEXT NOT NULL,
    tool_list TEXT COLLATE "C",
    body TEXT NOT NULL,
    PRIMARY KEY (subject, owner, source)
);
CREATE INDEX observations_by_tool_list ON observations (tool_list);

CREATE TABLE tool_lists (
    digest TEXT COLLATE "C" PRIMARY KEY,
    body TEXT NOT NULL
);

CREATE TABLE availability (
    subject TEXT COLLATE "C" NOT NULL,
    day BIGINT NOT NULL,
    checks BIGINT NOT NULL,
    up BIGINT NOT NULL,
    -- The sum over the checks that were up.
    latency_ms BIGINT NOT NULL,
    PRIMARY KEY (subject, day)
);
CREATE INDEX availability_by_day ON availability (day);

CREATE TABLE host_records (
    host TEXT COLLATE "C" PRIMARY KEY,
    body TEXT NOT NULL
);

CREATE TABLE facts (
    name TEXT COLLATE "C" PRIMARY KEY,
    checked_at BIGINT NOT NULL,
    body TEXT NOT NULL
);

CREATE TABLE namespaces (
    namespace TEXT COLLATE "C" PRIMARY KEY,
    owner_id TEXT,
    status TEXT NOT NULL,
    since BIGINT NOT NULL,
    absent_since BIGINT
);

CREATE TABLE namespace_keys (
    namespace TEXT COLLATE "C" NOT NULL,
    record TEXT COLLATE "C" NOT NULL,
    method TEXT COLLATE "C" NOT NULL,
    -- Set when the namespace had been proved with another key before.
    new_since BIGINT,
    PRIMARY KEY (namespace, record, method)
);

CREATE TABLE tokens (
    id TEXT COLLATE "C" PRIMARY KEY,
    digest TEXT COLLATE "C" NOT NULL UNIQUE,
    label TEXT NOT NULL,
    permissions TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT
);

CREATE TABLE jobs (
    kind TEXT COLLATE "C" NOT NULL,
    target TEXT COLLATE "C" NOT NULL,
    -- Limits on concurrency count by this.
    host TEXT COLLATE "C" NOT NULL,
    -- Somebody is waiting for it, as opposed to its being routine.
    asked BOOLEAN NOT NULL,
    due_at BIGINT NOT NULL,
    -- Asked for again while it ran.
    again BOOLEAN NOT NULL DEFAULT FALSE,
    attempts BIGINT NOT NULL DEFAULT 0,
    lease TEXT,
    leased_until BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (kind, target)
);
CREATE INDEX jobs_by_due ON jobs (due_at);
CREATE INDEX jobs_by_lease ON jobs (leased_until);

-- When each recurring job is next wanted.
CREATE TABLE timers (
    kind TEXT COLLATE "C" NOT NULL,
    target TEXT COLLATE "C" NOT NULL,
    next_at BIGINT NOT NULL,
    -- The other side asked us to stay away until then.
    not_before BIGINT NOT NULL,
    thorough_at BIGINT NOT NULL,
    PRIMARY KEY (kind, target)
);

CREATE TABLE collections (
    slug TEXT COLLATE "C" PRIMARY KEY,
    spec TEXT NOT NULL,
    secret TEXT NOT NULL
);

-- Each version that a collection serves, has served, or is waiting to serve.
CREATE TABLE members (
    slug TEXT COLLATE "C" NOT NULL,
    name TEXT COLLATE "C" NOT NULL,
    version TEXT COLLATE "C" NOT NULL,
    served BOOLEAN NOT NULL,
    was_served BOOLEAN NOT NULL,
    is_latest BOOLEAN NOT NULL,
    -- The pinned or latest version: the one that an approval is for.
    is_candidate BOOLEAN NOT NULL,
    written_at BIGINT NOT NULL,
    -- When its approved tools will have gone unseen for too long.
    review_at BIGINT,
    hold TEXT,
    approval TEXT,
    PRIMARY KEY (slug, name, version)
);
CREATE INDEX members_by_name ON members (name, version);
CREATE INDEX members_by_review ON members (review_at) WHERE review_at IS NOT NULL;

CREATE TABLE mirrors (
    source TEXT COLLATE "C" PRIMARY KEY,
    state TEXT NOT NULL
);

CREATE TABLE mirrored (
    name TEXT COLLATE "C" NOT NULL,
    version TEXT COLLATE "C" NOT NULL,
    source TEXT COLLATE "C" NOT NULL,
    -- The start of the last pull that brought it.
    seen_at BIGINT NOT NULL,
    PRIMARY KEY (name, version)
);

CREATE TABLE webhooks (
    id TEXT COLLATE "C" PRIMARY KEY,
    url TEXT NOT NULL,
    secret TEXT NOT NULL,
    filter TEXT NOT NULL,
    -- The last change that was delivered or passed over.
    position BIGINT NOT NULL,
    failures BIGINT NOT NULL,
    last_error TEXT
);

-- What may not be published. The pattern is in lower case, and an empty version means all.
CREATE TABLE blocks (
    pattern TEXT COLLATE "C" NOT NULL,
    version TEXT COLLATE "C" NOT NULL,
    -- Imports and mirrors may not bring it either.
    is_takedown BOOLEAN NOT NULL,
    reason TEXT NOT NULL,
    PRIMARY KEY (pattern, version)
);
