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
