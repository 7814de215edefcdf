-- Only PostgreSQL plans by statistics. This keeps the numbers of both databases the same.
SELECT 1;
