CREATE SCHEMA s;
USE s;
CREATE TABLE d (id INT, who STRUCT<name: STRING>) TBLPROPERTIES ('delta.columnMapping.mode' = 'name');
CREATE TABLE i (id INT, who STRUCT<name: STRING>) USING ICEBERG;
INSERT INTO d VALUES (1, named_struct('name', 'ada'));
INSERT INTO i VALUES (1, named_struct('name', 'ada'));

ALTER TABLE d ADD COLUMNS (tag STRING COMMENT 'free text' FIRST, who.age INT, note STRING AFTER id);
ALTER TABLE d RENAME COLUMN id TO key;
ALTER TABLE d RENAME COLUMN who.name TO called;
ALTER TABLE d DROP COLUMNS IF EXISTS (note, nothing);
DESCRIBE d;
--> col_name | data_type                     | comment
--> tag      | string                        | free text
--> key      | int                           | NULL
--> who      | struct<called:string,age:int> | NULL
ALTER TABLE i ADD COLUMN tag STRING COMMENT 'free text' FIRST, who.age INT, note STRING AFTER id;
ALTER TABLE i RENAME COLUMN id TO key;
ALTER TABLE i RENAME COLUMN who.name TO called;
ALTER TABLE i DROP COLUMN note;
DESCRIBE i;
--> col_name | data_type                     | comment
--> tag      | string                        | free text
--> key      | int                           | NULL
--> who      | struct<called:string,age:int> | NULL
SELECT tag, key, who.called FROM d UNION ALL SELECT tag, key, who.called FROM i;
--> tag  | key | called
--> NULL | 1   | ada
--> NULL | 1   | ada
ALTER TABLE i DROP COLUMN nothing;
--! nothing
ALTER TABLE files.raw.m ADD COLUMN x INT;
--! read-only

ALTER TABLE d ADD CONSTRAINT big CHECK (key > 1);
--! big
ALTER TABLE d ADD CONSTRAINT known CHECK (key IN (SELECT key FROM i));
--! cannot use a
ALTER TABLE d ADD CONSTRAINT positive CHECK (key > 0);
INSERT INTO d (key) VALUES (0);
--! positive
ALTER TABLE d DROP CONSTRAINT positive;
ALTER TABLE d DROP CONSTRAINT IF EXISTS positive;
INSERT INTO d (key) VALUES (0);

ALTER TABLE i SET TBLPROPERTIES (team = 'fleet', 'tier' = 2);
ALTER TABLE i UNSET TBLPROPERTIES (tier, nothing);
--! has no property nothing
ALTER TABLE i UNSET TBLPROPERTIES IF EXISTS (tier, nothing);
SHOW TBLPROPERTIES i (team, tier);
--> key  | value
--> team | fleet
--> tier | *does not have property*

ALTER TABLE i CLUSTER BY (key);
ALTER TABLE i CLUSTER BY AUTO;
--restart
SHOW CREATE TABLE i;
--> createtab_stmt
--> *USING iceberg?CLUSTER BY AUTO*
ALTER TABLE i CLUSTER BY (tag);
SHOW CREATE TABLE i;
--> createtab_stmt
--> *USING iceberg?CLUSTER BY (tag)*
ALTER TABLE d CLUSTER BY (key);
DESCRIBE d;
--> col_name                 | data_type | comment
--> tag                      | string    | free text
--> key                      | int       | NULL
--> who                      | *         | NULL
--> # Clustering Information |           |
--> # col_name               | data_type | comment
--> key                      | int       | NULL
ALTER TABLE d CLUSTER BY NONE;
SHOW CREATE TABLE d;
--> createtab_stmt
--> *USING delta?TBLPROPERTIES*

CREATE TABLE r AS SELECT 1 AS n;
INSERT OVERWRITE r VALUES (2);
RESTORE TABLE r TO VERSION AS OF 0;
--> table_size_after_restore | num_of_files_after_restore | num_removed_files | num_restored_files | removed_files_size | restored_files_size
--> =size                    | 1                          | 1                 | 1                  | *                  | *
SELECT * FROM r;
--> n
--> 1
DESCRIBE HISTORY r LIMIT 2;
--> version | timestamp | userName | operation | operationParameters | operationMetrics | engineInfo
--> 2       | 20*Z      | admin    | RESTORE   | *                   | *                | *
--> 1       | 20*Z      | admin    | WRITE     | *Overwrite*         | *                | *
RESTORE r VERSION AS OF 9;
--! 9
RESTORE r TIMESTAMP AS OF '1999-01-01';
--! 1999

CREATE TABLE q USING ICEBERG AS SELECT 1 AS n;
DESCRIBE HISTORY q;
--> version | timestamp | userName | operation | operationParameters | operationMetrics | engineInfo
--> =first  | 20*Z      | admin    | *         | *                   | *                | *
INSERT OVERWRITE q VALUES (2);
RESTORE q TO VERSION AS OF ${first};
SELECT * FROM q;
--> n
--> 1

CREATE USER ann;
GRANT USE CATALOG, USE SCHEMA, BROWSE ON CATALOG main TO ann;
--as ann
SHOW COLUMNS IN s.r;
--> col_name
--> n
DESCRIBE HISTORY s.r;
--! lacks SELECT
DESCRIBE DETAIL s.r;
--! lacks SELECT
ALTER TABLE s.r ADD COLUMN x INT;
--! MODIFY
RESTORE s.r VERSION AS OF 1;
--! MODIFY

-- Policies outlast a change of definition.
--as admin
USE s;
CREATE FUNCTION hidden(v STRING) RETURN '***';
CREATE FUNCTION odd(n INT) RETURN n % 2 = 1;
CREATE TABLE p TBLPROPERTIES ('delta.columnMapping.mode' = 'name') AS SELECT 1 AS n, 'a' AS secret;
CREATE TABLE j USING ICEBERG AS SELECT 1 AS n, 'a' AS secret;
ALTER TABLE p ALTER COLUMN secret SET MASK hidden;
ALTER TABLE j ALTER COLUMN secret SET MASK hidden;
ALTER TABLE p SET ROW FILTER odd ON (n);
ALTER TABLE p DROP COLUMN secret;
--! a row filter or a mask uses the column secret
CREATE OR REPLACE TABLE p AS SELECT 1 AS n;
--! uses the column secret
CREATE OR REPLACE TABLE p AS SELECT * FROM VALUES ('b', 2), ('c', 3) AS v (secret, n);
CREATE OR REPLACE TABLE j AS SELECT 'd' AS secret, 5 AS n;
SHOW CREATE TABLE p;
--> createtab_stmt
--> *ALTER TABLE main.s.p SET ROW FILTER main.s.odd ON (n);?ALTER TABLE main.s.p ALTER COLUMN secret SET MASK main.s.hidden
GRANT SELECT ON SCHEMA s TO ann;
--as ann
SELECT * FROM s.p UNION ALL SELECT * FROM s.j ORDER BY n;
--> secret | n
--> ???    | 3
--> ???    | 5
DESCRIBE HISTORY s.p LIMIT 1;
--> version | timestamp | userName | operation | operationParameters | operationMetrics | engineInfo
--> 1       | *         | admin    | *REPLACE* | {}                  | {}               | *
