-- An approval refers to its lists by digest, and no longer holds a copy of them.
-- The program converts the copies when it opens the database, and then empties their column.
-- The new name makes a process of format 1 that is still running fail, rather than miss a hold.
ALTER TABLE members RENAME COLUMN approval TO copied_approval;
ALTER TABLE members ADD COLUMN approved TEXT;
ALTER TABLE members ADD COLUMN needs_converting BOOLEAN NOT NULL DEFAULT FALSE;
UPDATE members SET needs_converting = TRUE WHERE copied_approval IS NOT NULL OR hold IS NOT NULL;
CREATE INDEX members_to_convert ON members (slug, name) WHERE needs_converting;

-- A digest now covers more facts, such as a redirect. This is a member's digest at the upgrade, if
-- that differed from format 1's. For as long as its facts stay the same, format 1's is used.
ALTER TABLE members ADD COLUMN digest_at_upgrade TEXT;

-- What a collection needs of a tool list, so that it need not read the list. Made when first needed.
CREATE TABLE tool_list_summaries (
    tool_list TEXT COLLATE "C" PRIMARY KEY REFERENCES tool_lists (digest) ON DELETE CASCADE,
    body TEXT NOT NULL
);

-- The differences between two lists, worked out once for all the names that share them.
CREATE TABLE comparisons (
    digest TEXT COLLATE "C" PRIMARY KEY,
    -- The two lists. They are set only until the comparison has been made.
    list_before TEXT COLLATE "C",
    list_after TEXT COLLATE "C",
    is_after_cut_short BOOLEAN NOT NULL,
    -- How many differences there are, and the gravest of them.
    total BIGINT,
    gravest TEXT
);
CREATE INDEX comparisons_unfinished ON comparisons (digest) WHERE list_after IS NOT NULL;

-- The lists and comparisons that have to be kept for a name.
CREATE TABLE retained (
    name TEXT COLLATE "C" NOT NULL,
    -- The slug of a collection, or empty for the change log.
    kept_by TEXT COLLATE "C" NOT NULL,
    digest TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (name, kept_by, digest)
);
CREATE INDEX retained_by_digest ON retained (digest);
