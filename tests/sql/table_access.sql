CREATE USER ann;
CREATE USER bob;
CREATE CATALOG prod;
CREATE SCHEMA prod.gold;
CREATE SCHEMA prod.hidden;
CREATE EXTERNAL LOCATION lake URL '${lake}';
CREATE TABLE prod.gold.secret LOCATION '${storage}/c';

-- What is hidden answers as what is absent does.
--as ann
SHOW CATALOGS LIKE 'prod|files';
--> catalog
CREATE CATALOG mine;
--! GRANT CREATE CATALOG ON METASTORE TO ann
USE CATALOG prod;
--! Catalog does not exist: prod
DESCRIBE CATALOG prod;
--! Catalog does not exist: prod
SHOW SCHEMAS IN prod;
--! Catalog does not exist: prod
CREATE SCHEMA prod.mine;
--! Catalog does not exist: prod
CREATE SCHEMA absent.mine;
--! Catalog does not exist: absent
DROP CATALOG IF EXISTS prod CASCADE;
DROP SCHEMA IF EXISTS prod.hidden;
DROP TABLE IF EXISTS prod.gold.secret;
DESCRIBE prod.gold.secret;
--! Table does not exist
DESCRIBE files.raw.m;
--! Table does not exist

--as admin
GRANT USE CATALOG ON CATALOG prod TO `account users`;
GRANT USE SCHEMA ON SCHEMA prod.gold TO `account users`;
--as ann
USE prod.gold;
SHOW SCHEMAS;
--> databaseName
--> gold
SHOW TABLES;
--> database | tableName | isTemporary
CREATE SCHEMA mine;
--! GRANT CREATE SCHEMA ON CATALOG prod TO ann
ALTER SCHEMA gold SET DBPROPERTIES (a = 1);
--! lacks MANAGE
DROP SCHEMA gold CASCADE;
--! lacks MANAGE
DROP CATALOG prod CASCADE;
--! lacks MANAGE
CREATE TABLE a LOCATION '${lake}/a';
--! GRANT CREATE TABLE ON SCHEMA prod.gold TO ann
--as admin
GRANT CREATE TABLE ON SCHEMA prod.gold TO `account users`;
--as ann
CREATE TABLE prod.gold.a LOCATION '${lake}/a';
--! CREATE EXTERNAL TABLE
--as admin
GRANT CREATE EXTERNAL TABLE ON EXTERNAL LOCATION lake TO `account users`;

-- Grants follow a table through a rename, a drop and its recovery.
--as ann
USE prod.gold;
CREATE TABLE a LOCATION '${lake}/a';
GRANT SELECT ON TABLE a TO bob;
ALTER TABLE a RENAME TO prod.hidden.a;
--! Namespace does not exist
ALTER TABLE a RENAME TO b;
DROP TABLE b;
SHOW TABLES DROPPED;
--> catalogName | schemaName | tableName | tableId | tableType | deletedAt | owner | comment
--> prod        | gold       | b         | =id     | EXTERNAL  | *         | ann   |
--as bob
USE prod.gold;
SHOW TABLES DROPPED;
--> catalogName | schemaName | tableName | tableId | tableType | deletedAt | owner | comment
UNDROP TABLE b;
--! there is no dropped table
UNDROP TABLE WITH ID '${id}';
--! there is no dropped table
CREATE TABLE stolen LOCATION '${lake}/a';
--! its owner can still recover
--as ann
UNDROP TABLE prod.gold.b;
--as bob
USE prod.gold;
SHOW TABLES;
--> database | tableName | isTemporary
--> gold     | b         | false
DESCRIBE b;
DROP TABLE b;
--! lacks MANAGE
ALTER TABLE b RENAME TO c;
--! lacks MANAGE

-- Making a schema of the same name gives no right to the tables that were dropped with the old one.
--as admin
SHOW TABLES IN prod.gold;
--> database | tableName | isTemporary
--> gold     | b         | false
--> gold     | secret    | false
DROP CATALOG prod CASCADE;
GRANT CREATE CATALOG ON METASTORE TO bob;
--as bob
CREATE CATALOG prod;
CREATE SCHEMA prod.gold;
SHOW GRANTS ON SCHEMA prod.gold;
--> Principal | ActionType | ObjectType | ObjectKey
UNDROP TABLE prod.gold.secret;
--! there is no dropped table
DROP CATALOG prod CASCADE;
