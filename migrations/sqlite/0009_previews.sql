-- As much of a long tool list as a page shows. It is made when the list is stored. For a list that
-- is older than this table, it is made when it is first needed.
CREATE TABLE tool_list_previews (
    tool_list TEXT PRIMARY KEY REFERENCES tool_lists (digest) ON DELETE CASCADE,
    body TEXT NOT NULL
);

-- The same for the rest of a large observation, with what a collection needs of its lists.
CREATE TABLE observation_previews (
    subject TEXT NOT NULL,
    owner TEXT NOT NULL,
    source TEXT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (subject, owner, source),
    FOREIGN KEY (subject, owner, source) REFERENCES observations (subject, owner, source) ON DELETE CASCADE
);

CREATE INDEX timers_by_due ON timers (kind, next_at);

-- A file with many servers is applied in steps. Until the last, this has the file from before.
ALTER TABLE collections ADD COLUMN unfinished TEXT;
