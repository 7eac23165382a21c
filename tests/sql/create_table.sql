CREATE SCHEMA s;
USE s;

-- Clauses come in any order, and Delta is the default.
CREATE TABLE trips (
  id BIGINT NOT NULL COMMENT 'the ticket''s number',
  seats TINYINT DEFAULT 1,
  started TIMESTAMP,
  day DATE GENERATED ALWAYS AS (CAST(started AS DATE)),
  stops ARRAY<STRUCT<name: STRING, fare: DECIMAL(6, 2)>>
) TBLPROPERTIES ('team' = 'fleet') COMMENT 'one a ride' PARTITIONED BY (day);
DESCRIBE trips;
--> col_name                | data_type | comment
--> id                      | bigint    | the ticket's number
--> seats                   | tinyint   | NULL
--> started                 | timestamp | NULL
--> day                     | date      | NULL
--> stops                   | array<struct<name:string,fare:decimal(6,2)>> | NULL
--> # Partition Information |           |
--> # col_name              | data_type | comment
--> day                     | date      | NULL
INSERT INTO trips (id, started) VALUES (7, TIMESTAMP '2031-02-03 04:05:06');
SELECT id, seats, day FROM trips;
--> id | seats | day
--> 7  | 1     | 2031-02-03
SHOW TBLPROPERTIES trips ('team');
--> key  | value
--> team | fleet
SHOW CREATE TABLE trips;
--> createtab_stmt
--> CREATE TABLE main.s.trips (*id bigint NOT NULL COMMENT 'the ticket\'s number',*seats tinyint DEFAULT 1,*day date GENERATED ALWAYS AS (CAST(started AS DATE)),*USING delta?PARTITIONED BY (day)?COMMENT 'one a ride'?TBLPROPERTIES (*'team' = 'fleet')

CREATE TABLE events (id BIGINT, at TIMESTAMP, kind STRING) USING ICEBERG
PARTITIONED BY (days(at), bucket(4, id), truncate(kind, 2));
DESCRIBE events;
--> col_name       | data_type         | comment
--> id             | bigint            | NULL
--> at             | timestamp         | NULL
--> kind           | string            | NULL
-->                |                   |
--> # Partitioning |                   |
--> Part 0         | days(at)          |
--> Part 1         | bucket(4, id)     |
--> Part 2         | truncate(2, kind) |
CREATE TABLE hive (id INT) PARTITIONED BY (region STRING);
SHOW COLUMNS IN hive IN s;
--> col_name
--> id
--> region

-- Both formats share one set of names.
CREATE TABLE TRIPS (id INT) USING ICEBERG;
--! already exists
CREATE TABLE IF NOT EXISTS events AS SELECT 1 AS other;
SELECT count(*) AS n FROM events;
--> n
--> 0

CREATE TABLE t;
--! a table needs columns
CREATE TABLE t (id INT) USING PARQUET;
--! only Delta and Iceberg
CREATE TABLE t (id INT) USING ICEBERG LOCATION '${storage}/t';
--! a managed Iceberg table takes no LOCATION: Tarn chooses its folder
CREATE EXTERNAL TABLE t (id INT);
--! needs a LOCATION
CREATE TABLE t (a INT, b INT) PARTITIONED BY (a) CLUSTER BY (b);
--! either partitioned or clustered
CREATE TABLE t (a INT) COMMENT 'x' COMMENT 'y';
--! Syntax error
CREATE TABLE t (a INT) PARTITIONED BY (weeks(a));
--! expected years, months
CREATE TABLE t (a BIGINT GENERATED ALWAYS AS IDENTITY);
--! identity columns
CREATE TABLE t (a BIGINT DEFAULT (SELECT max(id) FROM trips));
--! the column a
--! cannot use a
CREATE TABLE t (a INT DEFAULT 'abc');
--! the column a
CREATE TABLE t (a INT, b INT GENERATED ALWAYS AS (c + 1));
--! the column b
CREATE TABLE t (a INT) TBLPROPERTIES ('tarn.maxLag' = 'soon');
--! tarn.maxLag
CREATE TABLE t LIKE trips;
--! AS SELECT
REPLACE TABLE t (id INT);
--! does not exist
CREATE TABLE files.raw.t (id INT);
--! read-only

-- External tables.
CREATE TABLE made LOCATION '${storage}/made' AS SELECT id FROM trips;
CREATE EXTERNAL TABLE kept USING ICEBERG LOCATION '${storage}/kept' AS SELECT id FROM trips;
SELECT * FROM made JOIN kept USING (id);
--> id
--> 7
CREATE TABLE t LOCATION '${storage}/c' AS SELECT 1 AS id;
--! it is not empty
CREATE TABLE t (id INT) LOCATION '${storage}/kept/inside';
--! overlaps
CREATE TABLE t (id INT) LOCATION '${storage}/c';
--! has other columns
CREATE TABLE t PARTITIONED BY (product) LOCATION '${storage}/c';
--! has other partitions
CREATE TABLE t TBLPROPERTIES (a = 'b') LOCATION '${storage}/c';
--! has other properties
CREATE TABLE t PARTITIONED BY (region) LOCATION '${storage}/c';
CREATE EXTERNAL LOCATION lake URL '${lake}';
CREATE TABLE u (id INT) LOCATION '${lake}/mounted/u';
--! a mount would serve it

-- A table that is replaced keeps its format, its history and its grants.
CREATE USER ann;
GRANT USE CATALOG ON CATALOG main TO ann;
GRANT USE SCHEMA, CREATE TABLE ON SCHEMA s TO ann;
GRANT SELECT ON made TO ann;
GRANT SELECT ON kept TO ann;
CREATE OR REPLACE TABLE made AS SELECT id + 1 AS next FROM made;
CREATE OR REPLACE TABLE kept AS SELECT id + 2 AS next FROM kept;
CREATE OR REPLACE TABLE made USING ICEBERG AS SELECT 1 AS id;
--! cannot change its format
CREATE OR REPLACE TABLE made LOCATION '${storage}/elsewhere' AS SELECT 1 AS id;
--! cannot change its location
--as ann
SELECT * FROM s.made UNION ALL SELECT * FROM s.kept UNION ALL SELECT * FROM s.made VERSION AS OF 0 ORDER BY 1;
--> next
--> 7
--> 8
--> 9
CREATE OR REPLACE TABLE s.made (id INT);
--! lacks MODIFY
CREATE TABLE s.copy AS SELECT * FROM s.trips;
--! does not exist
CREATE TABLE s.mine (id INT) LOCATION '${lake}/mine';
--! may not create a table at

-- Commits are audited, and what a table was made from is on record.
--as admin
DESCRIBE system.access.table_lineage;
SELECT object, detail LIKE 'version %' AS delta FROM system.access.audit
WHERE action_name = 'commit' AND object IN ('TABLE main.s.made', 'TABLE main.s.kept') ORDER BY 1;
--> object            | delta
--> TABLE main.s.kept | false
--> TABLE main.s.kept | false
--> TABLE main.s.made | true
--> TABLE main.s.made | true
SELECT source_table_name AS source FROM system.access.table_lineage WHERE target_table_name = 'made' GROUP BY 1 ORDER BY 1;
--> source
--> made
--> trips

-- A managed Delta table can be recovered like any other.
DROP TABLE s.trips;
--restart
SHOW TABLES DROPPED IN s;
--> catalogName | schemaName | tableName | tableId | tableType | deletedAt | owner | comment
--> main        | s          | trips     | *       | MANAGED   | *         | admin | one a ride
UNDROP TABLE s.trips;
SELECT id FROM s.trips;
--> id
--> 7
