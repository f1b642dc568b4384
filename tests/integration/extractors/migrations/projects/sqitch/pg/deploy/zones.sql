BEGIN;
CREATE SCHEMA app;
SET search_path = app;
COMMIT;
