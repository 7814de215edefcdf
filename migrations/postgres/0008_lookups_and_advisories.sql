-- The one spelling of a URL or a package, for look-ups. The program fills these three in for the
-- rows that exist, when it opens the database.
ALTER TABLE subjects ADD COLUMN lookup_key TEXT COLLATE "C";
-- Null unless the subject is a package with an exact version.
ALTER TABLE subjects ADD COLUMN package_version TEXT COLLATE "C";
-- How well the entry is known to own the subject. The lowest is the best.
ALTER TABLE subjects ADD COLUMN owner_rank BIGINT NOT NULL DEFAULT 0;
CREATE INDEX subjects_by_lookup_key ON subjects (lookup_key, owner_rank, name, package_version);

-- What one OSV record says about one package.
CREATE TABLE advisories (
    -- A key, as in `subjects.lookup_key`.
    package TEXT COLLATE "C" NOT NULL,
    id TEXT COLLATE "C" NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (package, id)
);
CREATE INDEX advisories_by_id ON advisories (id);

-- A type of package without a row has no advisories loaded.
CREATE TABLE advisory_dates (
    ecosystem TEXT COLLATE "C" PRIMARY KEY,
    as_of BIGINT NOT NULL
);

-- How far the worker has read each of OSV's dumps.
CREATE TABLE advisory_dumps (
    folder TEXT COLLATE "C" PRIMARY KEY,
    state TEXT NOT NULL
);

-- How many advisories of each severity apply to the version's packages. Null if none do.
ALTER TABLE versions ADD COLUMN advisories TEXT;
