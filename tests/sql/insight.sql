CREATE USER ann;
CREATE GROUP readers;
ALTER GROUP readers ADD USER ann;
CREATE SCHEMA s;
CREATE TABLE s.t (id INT) TBLPROPERTIES ('delta.enableDeletionVectors' = true, 'delta.targetFileSize' = 1048576);
INSERT INTO s.t VALUES (1), (2);
GRANT USE CATALOG ON CATALOG main TO readers;
EXPLAIN ACCESS TO TABLE s.t FOR ann;
--> interface | allowed | reason | cure
--> SQL | false | ann lacks USE SCHEMA on SCHEMA main.s, and SELECT on TABLE main.s.t | *
--> Iceberg REST | false | * | *GRANT EXTERNAL USE SCHEMA ON SCHEMA main.s TO ann
GRANT USE SCHEMA, EXTERNAL USE SCHEMA, SELECT ON SCHEMA s TO readers;
--as ann
EXPLAIN ACCESS TO s.t FOR ann;
--> interface | allowed | reason | cure
--> SQL | true | NULL | NULL
--> Iceberg REST | false | main.s.t is not published as Iceberg | *ALTER TABLE main.s.t START PUBLISHING
EXPLAIN ACCESS TO s.t FOR admin;
--! ann lacks MANAGE
SELECT * FROM system.access.published_table_reads;
--> catalog_name | schema_name | table_name | table_owner | last_read_at
--as admin
EXPLAIN ACCESS TO s.nope FOR ann;
--! does not exist
EXPLAIN ACCESS TO s.t FOR nobody;
--! Principal does not exist
SHOW PUBLICATIONS OF s.t;
--> delta_version | delta_timestamp | snapshot_id | published_at | lag_ms
ALTER TABLE s.t START PUBLISHING;
INSERT INTO s.t VALUES (3);
DELETE FROM s.t WHERE id = 1;
SHOW PUBLICATIONS OF s.t LIMIT 1;
--> delta_version | delta_timestamp | snapshot_id | published_at | lag_ms
--> 3 | 2*Z | * | 2*Z | *
SHOW FILE SIZES OF s.t;
--> min_size | is_small | num_files | size_in_bytes | num_files_with_deletes
--> 0 | true | 2 | * | 1
--> 8192 | true | 0 | 0 | 0
--> 65536 | true | 0 | 0 | 0
--> 262144 | true | 0 | 0 | 0
--> 786432 | false | 0 | 0 | 0
--> 2097152 | false | 0 | 0 | 0
CREATE FUNCTION s.none(id INT) RETURN false;
ALTER TABLE s.t SET ROW FILTER s.none ON (id);
--as ann
SHOW FILE SIZES OF s.t;
--! row filter or a mask
EXPLAIN ACCESS TO s.t FOR ann;
--> interface | allowed | reason | cure
--> SQL | true | row filters and masks apply | NULL
--> Iceberg REST | true | row filters and masks apply | NULL
--as admin
CREATE EXTERNAL LOCATION lake URL '${lake}';
CREATE TABLE s.copied TBLPROPERTIES ('delta.universalFormat.enabledFormats' = 'compatibility',
  'delta.universalFormat.compatibility.location' = '${lake}/copied') AS SELECT 1 AS id;
EXPLAIN ACCESS TO s.copied FOR ann;
--> interface | allowed | reason | cure
--> SQL | true | NULL | NULL
--> Iceberg REST | true | it is given the Compatibility Mode copy | NULL
CREATE USER bob;
CREATE VIEW s.v AS SELECT * FROM s.t;
ALTER VIEW s.v OWNER TO bob;
EXPLAIN ACCESS TO s.v FOR ann;
--> interface | allowed | reason | cure
--> SQL | false | in main.s.v: * | the view runs on its definer's rights*
--> Iceberg REST | true | NULL | NULL
ALTER GROUP readers ADD USER bob;
EXPLAIN ACCESS TO s.v FOR ann;
--> interface | allowed | reason | cure
--> SQL | true | NULL | NULL
--> Iceberg REST | true | NULL | NULL
SELECT last_read_at FROM system.access.published_table_reads WHERE table_name = 't';
--> last_read_at
--> NULL
CREATE MATERIALIZED VIEW s.one AS SELECT 1 AS id;
--> outcome
--> inserted 1 row
SHOW JOBS OF s.one LIMIT 5;
--> id | kind | table | operation | state | attempts | created_at | reason | outcome | due_at
--> * | refresh | main.s.one | * | succeeded | 1 | * | asked by admin | inserted 1 row | NULL
--as ann
SHOW JOBS OF s.one;
--> id | kind | table | operation | state | attempts | created_at | reason | outcome | due_at
