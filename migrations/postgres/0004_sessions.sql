-- A browser that has signed in.
CREATE TABLE sessions (
    id TEXT COLLATE "C" PRIMARY KEY,
    -- The SHA-256 of its cookie.
    digest TEXT COLLATE "C" NOT NULL UNIQUE,
    -- The token that it signed in with, if any. The session works only while that token does.
    token_id TEXT COLLATE "C",
    -- As in `tokens`.
    permissions TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);

CREATE INDEX sessions_by_expiry ON sessions (expires_at);
