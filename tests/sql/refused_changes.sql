-- A refused statement changes nothing.
CREATE SCHEMA s;
CREATE FUNCTION s.hide(x STRING) RETURN 'hidden';
CREATE TABLE s.t (a STRING, b STRING);
INSERT INTO s.t VALUES ('one', 'two');
CREATE OR REPLACE TABLE s.t (a STRING MASK s.hide, b STRING) AS SELECT a, CAST(b AS INT) FROM s.t;
--! two
SELECT * FROM s.t;
--> a | b
--> one | two
CREATE OR REPLACE TABLE s.t (a STRING MASK s.hide, b STRING) AS SELECT * FROM s.t;
CREATE OR REPLACE TABLE s.t (a STRING, b STRING MASK s.hide) AS SELECT * FROM s.t;
--! cannot rewrite main.s.t from a query of itself
SELECT * FROM s.t;
--> a | b
--> hidden | two
ALTER TABLE s.t ALTER COLUMN a DROP MASK;
SELECT * FROM s.t;
--> a | b
--> one | two

CREATE TABLE s.v (id INT, v VARIANT) TBLPROPERTIES ('delta.enableDeletionVectors' = 'true');
INSERT INTO s.v VALUES (1, 1), (2, 2);
DELETE FROM s.v WHERE id = 1;
REORG TABLE s.v APPLY (UPGRADE UNIFORM (ICEBERG_COMPAT_VERSION = 2));
--! IcebergCompatV2 does not allow column v
SELECT id FROM s.v VERSION AS OF 2;
--> id
--> 2
SELECT id FROM s.v VERSION AS OF 3;
--! version 3
REORG TABLE s.v APPLY (UPGRADE UNIFORM (ICEBERG_COMPAT_VERSION = 3));
--> num_removed_files | num_added_files | notices
--> 1 | 1 | *

CREATE TABLE s.u (id INT) TBLPROPERTIES ('delta.enableDeletionVectors' = 'true');
INSERT INTO s.u VALUES (1), (2);
DELETE FROM s.u WHERE id = 1;
REORG TABLE s.u APPLY (UPGRADE UNIFORM (ICEBERG_COMPAT_VERSION = 2));
--> num_removed_files | num_added_files | notices
--> 2 | 2 | *is published as Iceberg*
