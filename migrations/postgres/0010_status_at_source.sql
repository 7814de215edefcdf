-- What the source last said. A version that is taken down here gets this status when it is restored.
ALTER TABLE mirrored ADD COLUMN source_status TEXT;
