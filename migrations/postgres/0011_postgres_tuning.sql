-- One name with thousands of versions makes ANALYZE conclude that there are few names and URLs.
-- The planner would then scan whole tables for the rows of any of them. A negative number is the
-- share of the rows that are distinct.
ALTER TABLE versions ALTER COLUMN name SET (n_distinct = -0.3);
ALTER TABLE subjects
    ALTER COLUMN name SET (n_distinct = -0.3),
    ALTER COLUMN subject SET (n_distinct = -0.3),
    ALTER COLUMN lookup_key SET (n_distinct = -0.3);
ALTER TABLE members ALTER COLUMN name SET (n_distinct = -0.3);
ALTER TABLE mirrored ALTER COLUMN name SET (n_distinct = -0.3);
ALTER TABLE changes ALTER COLUMN name SET (n_distinct = -0.1);

-- A long list is stored under the write lock, and the default compression is slow. Servers before
-- version 14, and those built without LZ4, keep the default.
DO $$ BEGIN
    EXECUTE 'ALTER TABLE tool_lists ALTER COLUMN body SET COMPRESSION lz4';
    EXECUTE 'ALTER TABLE observations ALTER COLUMN body SET COMPRESSION lz4';
EXCEPTION WHEN syntax_error OR feature_not_supported THEN NULL;
END $$;
