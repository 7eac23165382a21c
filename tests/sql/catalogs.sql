SHOW CATALOGS;
--> catalog
--> files
--> main
CREATE CATALOG Prod COMMENT 'for real';
CREATE CATALOG PROD;
--! Catalog already exists: prod
CREATE CATALOG IF NOT EXISTS prod COMMENT 'ignored';
CREATE CATALOG `a.b`;
--! cannot name a catalog
CREATE CATALOG other MANAGED LOCATION '${storage}/x';
--! has no location of its own
SHOW CATALOGS LIKE 'P*|.ain';
--> catalog
--> main
--> prod

CREATE SCHEMA nowhere.s;
--! Catalog does not exist: nowhere
CREATE SCHEMA prod.Gold COMMENT 'shiny' WITH DBPROPERTIES (team = 'bi', a.b 1.5, 'c d' = true);
CREATE DATABASE prod.GOLD;
--! already exists
CREATE SCHEMA IF NOT EXISTS prod.gold;
CREATE SCHEMA IF NOT EXISTS prod.silver;
ALTER SCHEMA prod.gold SET DBPROPERTIES (team = 'ml');
ALTER SCHEMA prod.gold UNSET DBPROPERTIES (a.b);

--restart
DESCRIBE CATALOG EXTENDED prod;
--> info_name    | info_value
--> Catalog Name | prod
--> Comment      | for real
--> Owner        | admin
--> Catalog Type | Regular
DESCRIBE SCHEMA EXTENDED prod.gold;
--> database_description_item | database_description_value
--> Catalog Name   | prod
--> Namespace Name | gold
--> Comment        | shiny
--> Location       |
--> Owner          | admin
--> Properties     | [c d=true, team=ml]

USE CATALOG nowhere;
--! Catalog does not exist
USE prod.nowhere;
--! does not exist: nowhere
USE CATALOG prod;
SHOW SCHEMAS;
--> databaseName
--> Gold
--> silver
USE SCHEMA silver;
SHOW CURRENT SCHEMA;
--> catalog | namespace
--> prod    | silver
SHOW DATABASES FROM files;
--> databaseName
--> raw

-- Nothing that holds something goes without CASCADE, and what CASCADE drops can be recovered.
--iceberg prod.gold.managed
CREATE TABLE gold.external USING DELTA LOCATION '${storage}/c';
CREATE SCHEMA prod.gold.inner;
--iceberg prod.gold.inner.deep
DROP CATALOG prod;
--! CATALOG prod is not empty: it holds SCHEMA prod.Gold
--! CASCADE
DROP SCHEMA prod.gold.inner RESTRICT;
--! it holds TABLE prod.gold.inner.deep
DROP SCHEMA silver;
DROP SCHEMA silver;
--! does not exist
DROP SCHEMA IF EXISTS silver;
DROP CATALOG prod CASCADE;
DROP CATALOG prod;
--! Catalog does not exist: prod
DROP CATALOG IF EXISTS prod;
DESCRIBE prod.gold.managed;
--! Table does not exist
DESCRIBE prod.gold.external;
--! Table does not exist
CREATE CATALOG prod;
SHOW SCHEMAS IN prod;
--> databaseName
UNDROP TABLE prod.gold.managed;
--! Namespace does not exist
CREATE SCHEMA prod.gold;
UNDROP TABLE prod.gold.managed;
UNDROP TABLE prod.gold.external;
SHOW TABLES IN prod.gold;
--> database | tableName | isTemporary
--> gold     | external  | false
--> gold     | managed   | false

DROP CATALOG main;
--! cannot be dropped
DROP CATALOG files CASCADE;
--! files.raw is mounted
DROP SCHEMA files.raw CASCADE;
--! read-only
CREATE SCHEMA files.raw;
--! already exists
