-- A job that somebody asked for is due in the far past, which puts it first in the queue.
-- This is when it really began to wait. It is null where `due_at` says that.
ALTER TABLE jobs ADD COLUMN waiting_since INTEGER;

-- For the requests that are already queued, the time is not known.
UPDATE jobs SET waiting_since = unixepoch() * 1000000
WHERE asked AND due_at < unixepoch() * 1000000;
