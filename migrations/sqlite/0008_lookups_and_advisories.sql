-- The one spelling of a URL or a package, for look-ups. The program fills these three in for the
-- rows that exist, when it opens the database.
ALTER TABLE subjects ADD COLUMN lookup_key TEXT;
-- Null unless the subject is a package with an exact version.
ALTER TABLE subjects ADD COLUMN package_version TEXT;
-- How well the entry is known to own the subject. The lowest is the best.
ALTER TABLE subjects ADD COLUMN owner_rank INTEGER NOT NULL DEFAULT 0;
CREATE INDEX subjects_by_lookup_key ON subjects (lookup_key, owner_rank, name, package_version);

-- What one OSV record says about one package.
CREATE TABLE advisories (
    -- A key, as in `subjects.lookup_key`.
    package TEXT NOT NULL,
    id TEXT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (package, id)
);
CREATE INDEX advisories_by_id ON advisories (id);

-- A type of package without a row has no advisories loaded.
CREATE TABLE advisory_dates (
    ecosystem TEXT PRIMARY KEY,
    as_of INTEGER NOT NULL
);

-- How far the worker has read each of OSV's dumps.
CREATE TABLE advisory_dumps (
    folder TEXT PRIMARY KEY,
    state TEXT NOT NULL
);

-- How many advisories of each severity apply to the version's packages. Null if none do.
ALTER TABLE versions ADD COLUMN advisories TEXT;
