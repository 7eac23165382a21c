-- VACUUM, and the statements for its parts.
CREATE SCHEMA main.s;
USE main.s;
CREATE TABLE ice (id INT) USING ICEBERG;
CREATE TABLE del (id INT) USING DELTA;
INSERT INTO ice VALUES (1);
INSERT INTO ice VALUES (2);
INSERT OVERWRITE ice VALUES (3);
INSERT INTO ice VALUES (4);
INSERT INTO del VALUES (1);
INSERT OVERWRITE del VALUES (2);

VACUUM ice;
--> path | deleted_files | deleted_bytes | expired_snapshots | held_files
--> ${storage}/* | 0 | 0 | 0 | 0
VACUUM del FULL RETAIN 168 HOURS DRY RUN;
--> path
VACUUM del RETAIN 167.5 HOURS;
--! under 7 days
--! 'tarn.vacuum.allowShortRetention' = 'true'
VACUUM ice RETAIN 0 HOURS DRY RUN;
--! under 7 days
ALTER TABLE ice EXPIRE SNAPSHOTS RETAIN 6 DAYS;
--! under 7 days
ALTER TABLE del REMOVE ORPHAN FILES RETAIN 1 HOURS;
--! under 7 days
VACUUM del RETAIN -1 HOURS;
--! a number
VACUUM del RETAIN 99999999999999999999999 HOURS LITE;
--> path | deleted_files | deleted_bytes | expired_snapshots | held_files
--> * | 0 | 0 | 0 | 0
VACUUM files.raw.m;
--! read-only
VACUUM absent;
--! absent

ALTER TABLE del SET TBLPROPERTIES ('tarn.vacuum.allowShortRetention' = 'true');
ALTER TABLE del REMOVE ORPHAN FILES RETAIN 0 HOURS DRY RUN;
--> path
VACUUM del DRY RUN RETAIN 0 HOURS;
--> path
--> ${storage}/*.parquet
VACUUM del LITE RETAIN 0 HOURS;
--> path | deleted_files | deleted_bytes | expired_snapshots | held_files
--> * | 1 | * | 0 | 0
RESTORE TABLE del TO VERSION AS OF 1;
--! .parquet
SELECT * FROM del;
--> id
--> 2
ALTER TABLE del EXPIRE SNAPSHOTS;
--! is a Delta table
--! VACUUM
ALTER TABLE del REWRITE MANIFESTS;
--! is a Delta table

ALTER TABLE ice SET TBLPROPERTIES ('tarn.vacuum.allowShortRetention' = 'true', 'gc.enabled' = 'false');
VACUUM ice RETAIN 0 HOURS;
--! gc.enabled
ALTER TABLE ice UNSET TBLPROPERTIES ('gc.enabled');
ALTER TABLE ice EXPIRE SNAPSHOTS RETAIN LAST 0;
--! at least one
ALTER TABLE ice EXPIRE SNAPSHOTS RETAIN 0 HOURS RETAIN LAST 3;
--> path | deleted_files | deleted_bytes | expired_snapshots | held_files
--> * | 0 | 0 | 1 | 0
ALTER TABLE ice REWRITE MANIFESTS;
--> rewritten_manifests | added_manifests
--> 2 | 1
ALTER TABLE ice REWRITE MANIFESTS;
--> rewritten_manifests | added_manifests
--> 0 | 0
VACUUM ice RETAIN 0 HOURS;
--> path | deleted_files | deleted_bytes | expired_snapshots | held_files
--> * | 2 | * | 3 | 0
SELECT * FROM ice ORDER BY id;
--> id
--> 3
--> 4

-- What an Iceberg table cannot hold is refused by name.
ALTER TABLE ice SET TBLPROPERTIES ('delta.enableDeletionVectors' = false, 'delta.enableRowTracking' = false);
ALTER TABLE ice SET TBLPROPERTIES ('delta.enableDeletionVectors' = true);
--! format 3
ALTER TABLE ice SET TBLPROPERTIES ('delta.appendOnly' = true);
--! delta.appendOnly
ALTER TABLE ice SET TBLPROPERTIES ('format-version' = 1);
--! downgrade
ALTER TABLE ice ADD CONSTRAINT positive CHECK (id > 0);
--! constraint
ALTER TABLE ice DROP COLUMN id;
--! the only one

CREATE SERVICE PRINCIPAL reader;
GRANT USE CATALOG, USE SCHEMA, SELECT ON CATALOG main TO reader;
--as reader
VACUUM main.s.ice DRY RUN;
--! MODIFY
ALTER TABLE main.s.ice REWRITE MANIFESTS;
--! MODIFY
