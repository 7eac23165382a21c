CREATE SCHEMA s;
CREATE SCHEMA other;
USE s;
--iceberg main.s.ice
CREATE TABLE Orders USING DELTA LOCATION '${storage}/c/' COMMENT 'by region';
SHOW TABLES;
--> database | tableName | isTemporary
--> s        | ice       | false
--> s        | Orders    | false
SHOW TABLES FROM files.raw LIKE 'm|n';
--> database | tableName | isTemporary
--> raw      | m         | false
SHOW TABLES IN nowhere;
--! does not exist

-- Both formats share one set of names, and no two tables share a folder.
CREATE TABLE ICE LOCATION '${storage}/d';
--! Table already exists
CREATE TABLE orders LOCATION '${storage}/d';
--! Table already exists
CREATE TABLE IF NOT EXISTS orders LOCATION '${storage}/d';
CREATE TABLE twin LOCATION '${storage}/c';
--! overlaps the files of the table Orders
CREATE TABLE t LOCATION '${storage}/d/region=asia';
--! overlaps the Delta table
CREATE TABLE t LOCATION '${storage}/empty';
--! there is no Delta table at
CREATE TABLE t LOCATION '${lake}/a';
--! nor in an external location
CREATE TABLE t LOCATION '${storage}/../lake/a';
--! two dots
CREATE TABLE files.raw.t LOCATION '${storage}/d';
--! read-only
CREATE EXTERNAL LOCATION lake URL '${lake}';
CREATE EXTERNAL TABLE a USING delta LOCATION '${lake}/a';
CREATE TABLE t LOCATION '${lake}/mounted/m';
--! a mount serves it

--restart
DESCRIBE ice;
--> col_name | data_type | comment
--> id       | bigint    | NULL
DESCRIBE TABLE EXTENDED orders;
--> col_name                     | data_type     | comment
--> order_id                     | bigint        | NULL
--> ordered_at                   | timestamp     | NULL
--> product                      | string        | NULL
--> quantity                     | int           | NULL
--> amount                       | decimal(10,2) | NULL
--> region                       | string        | NULL
--> # Partition Information      |               |
--> # col_name                   | data_type     | comment
--> region                       | string        | NULL
-->                              |               |
--> # Delta Uniform Iceberg      |               |
--> Metadata location            | ${storage}/c/_iceberg/metadata/v1.metadata.json |
--> Converted delta version      | 2             |
--> Converted delta timestamp    | 20??-??-??T*Z |
--> *convertedDeltaVersion       | 2             |
--> Lag                          | 0 ms          |
--> Last error                   |               |
-->                              |               |
--> # Detailed Table Information |               |
--> Catalog                      | main          |
--> Database                     | s             |
--> Table                        | orders        |
--> Owner                        | admin         |
--> Comment                      | by region     |
--> Type                         | EXTERNAL      |
--> Location                     | ${storage}/c  |
--> Provider                     | delta         |
--> Table Properties             | [*convertedDeltaVersion=2*] |
DESC files.raw.m;
DESC files.raw.nothing;
--! Table does not exist

ALTER TABLE orders RENAME TO ice;
--! already exists
ALTER TABLE orders RENAME TO files.s.orders;
--! another catalog
ALTER TABLE files.raw.m RENAME TO files.raw.n;
--! read-only
ALTER TABLE orders RENAME TO other.moved;
ALTER TABLE ice RENAME TO orders;
DESCRIBE orders;
--> col_name | data_type | comment
--> id       | bigint    | NULL
DESCRIBE other.moved;
DROP SCHEMA other;
--! it holds TABLE main.other.moved

-- UNDROP takes the last that was dropped, or any by its id.
DROP VIEW orders;
--! write TABLE in place of VIEW
DROP TABLE orders;
DROP TABLE orders;
--! Table does not exist
DROP TABLE IF EXISTS orders;
ALTER TABLE other.moved RENAME TO orders;
DROP TABLE orders;
DESCRIBE orders;
--! Table does not exist
SHOW TABLES DROPPED;
--> catalogName | schemaName | tableName | tableId  | tableType | deletedAt | owner | comment
--> main        | s          | orders    | =delta   | EXTERNAL  | 20*Z      | admin | by region
--> main        | s          | orders    | =managed | MANAGED   | 20*Z      | admin |
UNDROP TABLE ORDERS;
UNDROP TABLE WITH ID '${delta}';
--! there is no dropped table
UNDROP TABLE WITH ID '${managed}';
--! TABLE main.s.orders already exists
ALTER TABLE orders RENAME TO back;
UNDROP TABLE WITH ID '${managed}';
SHOW TBLPROPERTIES back;
DESCRIBE orders;
--> col_name | data_type | comment
--> id       | bigint    | NULL
SHOW TABLES DROPPED IN s LIMIT 5;
--> catalogName | schemaName | tableName | tableId | tableType | deletedAt | owner | comment

-- Registering its folder again ends a dropped table's recovery.
DROP TABLE back;
CREATE TABLE again LOCATION '${storage}/c';
UNDROP TABLE back;
--! there is no dropped table
