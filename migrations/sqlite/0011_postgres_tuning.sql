-- This tunes only PostgreSQL. The file keeps the numbers of both databases the same.
SELECT 1;
