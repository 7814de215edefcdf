-- What the change log has said of this observation's findings, as JSON.
-- It is null until the subject is observed again, and its older findings are then not logged.
ALTER TABLE observations ADD COLUMN logged_findings TEXT;
