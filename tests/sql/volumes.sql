-- Volumes, and where paths may lead.
CREATE USER ann;
CREATE SCHEMA s;
GRANT USE CATALOG ON CATALOG main TO ann;
GRANT USE SCHEMA ON SCHEMA s TO ann;
CREATE VOLUME s.Raw COMMENT 'landing';
CREATE VOLUME s.raw;
--! already exists
CREATE VOLUME IF NOT EXISTS s.raw;
CREATE VOLUME absent.raw;
--! does not exist
CREATE VOLUME s.x LOCATION '${lake}/x';
--! only CREATE EXTERNAL VOLUME takes a location
CREATE EXTERNAL VOLUME s.ext LOCATION '${lake}/ext';
--! no external location
CREATE EXTERNAL LOCATION lake URL '${lake}';
CREATE EXTERNAL VOLUME s.ext LOCATION '${lake}/ext';
CREATE TABLE s.a LOCATION '${lake}/a';
--restart
SHOW VOLUMES IN s;
--> database | volume_name
--> s | ext
--> s | Raw
DESCRIBE VOLUME s.raw;
--> name | catalog | database | owner | storage_location | volume_type | comment
--> Raw | main | s | admin | ${storage}/managed/* | MANAGED | landing
LIST '/Volumes/main/s/raw';
--> path | name | size | modification_time

-- Nothing overlaps a volume.
CREATE EXTERNAL VOLUME s.inner LOCATION '${lake}/ext/inner';
--! overlaps a volume
CREATE TABLE s.t (id INT) LOCATION '${lake}/ext/t';
--! overlaps a volume
CREATE EXTERNAL VOLUME s.inner LOCATION '${lake}/a/inner';
--! overlaps
CREATE EXTERNAL VOLUME s.outer LOCATION '${lake}';
--! overlaps
CREATE EXTERNAL VOLUME s.climbing LOCATION '${lake}/x/../a';
--! two dots
DROP EXTERNAL LOCATION lake;
--! holds a volume

-- No path leads into a table, or out of its holder.
LIST '/Volumes/main/s/ext/../a';
--! ends in a dot
LIST '/Volumes/main/s/ext/%2e%2e/a';
--! there are no files at
LIST '/Volumes/main/s';
--! names no volume
LIST '${lake}/a';
--! lies in a table
LIST '${lake}/mounted/m/_delta_log';
--! lies in a table
LIST '${storage}/c';
--! in no volume or external location
SELECT * FROM read_files('${lake}/a/region=asia');
--! lies in a table
SELECT * FROM read_files('${lake}/?/region=asia');
--! a table, a volume, a foreign catalog's or the server's own
SELECT * FROM read_files('${lake}/mounted');
--! it is a Delta table
SELECT count(*) > 0 AS any FROM read_files('${lake}/b/region=asia');
--> any
--> true

--as ann
LIST '/Volumes/main/s/raw';
--! does not exist
SHOW VOLUMES IN s;
--> database | volume_name
CREATE VOLUME s.mine;
--! lacks CREATE VOLUME
SELECT * FROM read_files('${lake}/b/region=asia');
--! in no volume or external location that ann may use
--as admin
GRANT READ FILES ON EXTERNAL LOCATION lake TO ann;
GRANT READ VOLUME ON VOLUME s.raw TO ann;
GRANT CREATE VOLUME ON SCHEMA s TO ann;
ALTER VOLUME s.raw RENAME TO landing;
COMMENT ON VOLUME s.landing IS 'renamed';
--as ann
LIST '/Volumes/main/s/landing/';
LIST '${lake}/b';
LIST '${lake}/ext';
--! in no volume or external location that ann may use
CREATE EXTERNAL VOLUME s.mine LOCATION '${lake}/mine';
--! lacks CREATE EXTERNAL VOLUME
CREATE VOLUME s.mine;
DROP VOLUME s.landing;
--! lacks MANAGE
SELECT volume_name, volume_type, volume_owner, comment FROM information_schema.volumes ORDER BY 1;
--> volume_name | volume_type | volume_owner | comment
--> landing | MANAGED | admin | renamed
--> mine | MANAGED | ann | NULL
--as admin
SELECT volume_name, grantee, privilege_type FROM information_schema.volume_privileges;
--> volume_name | grantee | privilege_type
--> landing | ann | READ?VOLUME
ALTER VOLUME s.ext OWNER TO ann;
--as ann
DROP VOLUME s.ext;
DROP VOLUME IF EXISTS s.ext;
--as admin
DROP TABLE s.a;
DROP SCHEMA s;
--! it holds VOLUME
DROP SCHEMA s CASCADE;
CREATE SCHEMA s;
LIST '/Volumes/main/s/landing';
--! does not exist
