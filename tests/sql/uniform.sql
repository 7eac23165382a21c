-- UniForm, turned on and off as it is in Databricks.
CREATE CATALOG harbour;
CREATE SCHEMA harbour.gold;
CREATE TABLE harbour.gold.vessels (
  vessel_id BIGINT,
  name STRING,
  flag STRING,
  updated_at TIMESTAMP
)
TBLPROPERTIES (
  'delta.columnMapping.mode' = 'name',
  'delta.enableIcebergCompatV2' = 'true',
  'delta.universalFormat.enabledFormats' = 'iceberg'
);
CREATE TABLE harbour.gold.berths AS SELECT 1 AS berth;
CREATE TABLE harbour.gold.calls TBLPROPERTIES ('delta.enableDeletionVectors' = 'true')
AS SELECT * FROM VALUES (1), (2), (3) AS v (call);
--listed harbour.gold vessels

-- Name mapping comes with the two properties.
USE CATALOG harbour;
ALTER TABLE gold.berths SET TBLPROPERTIES(
  'delta.enableIcebergCompatV2' = 'true',
  'delta.universalFormat.enabledFormats' = 'iceberg'
);
SHOW TBLPROPERTIES gold.berths ('delta.columnMapping.mode', 'delta.universalFormat.icebergCompat.convertedDeltaVersion');
--> key                      | value
--> delta.columnMapping.mode | name
--> *convertedDeltaVersion   | 1
DESCRIBE EXTENDED gold.berths;
--> col_name                     | data_type | comment
--> berth                        | int       | NULL
-->                              |           |
--> # Delta Uniform Iceberg      |           |
--> Metadata location            | ${storage}/managed/*/_iceberg/metadata/v1.metadata.json |
--> Converted delta version      | 1         |
--> Converted delta timestamp    | 20*Z      |
--> delta.universalFormat.icebergCompat.convertedDeltaVersion | 1 |
--> Lag                          | 0 ms      |
--> Last error                   |           |
-->                              |           |
--> # Detailed Table Information |           |
--> Catalog                      | harbour   |
--> Database                     | gold      |
--> Table                        | berths    |
--> Owner                        | admin     |
--> Comment                      |           |
--> Type                         | MANAGED   |
--> Location                     | ${storage}/managed/????????-????-????-????-???????????? |
--> Provider                     | delta     |
--> Predictive Optimization      | *         |
--> Table Properties             | [*delta.enableIcebergCompatV2=true*] |
DESCRIBE HISTORY gold.berths;
--> version | timestamp | userName | operation              | operationParameters | operationMetrics | engineInfo
--> 1       | *         | admin    | SET TBLPROPERTIES      | *                   | *                | *
--> 0       | *         | admin    | CREATE TABLE AS SELECT | *                   | *                | *

-- Deletion vectors have to be disabled and purged first.
DELETE FROM gold.calls WHERE call = 2;
ALTER TABLE harbour.gold.calls
SET TBLPROPERTIES ('delta.enableDeletionVectors' = 'false');
ALTER TABLE gold.calls SET TBLPROPERTIES ('delta.enableIcebergCompatV2' = 'true');
--! REORG
REORG TABLE harbour.gold.calls APPLY (PURGE);
ALTER TABLE harbour.gold.calls
SET TBLPROPERTIES (
  'delta.columnMapping.mode' = 'name',
  'delta.enableIcebergCompatV2' = 'true',
  'delta.universalFormat.enabledFormats' = 'iceberg'
);
MSCK REPAIR TABLE gold.calls SYNC METADATA;
--> notice
--> harbour.gold.calls is published as Iceberg format 2 at Delta version 4; 0 of its 1 files need repaired copies, which take 0 bytes
ALTER TABLE gold.berths UNSET TBLPROPERTIES ('delta.universalFormat.enabledFormats');
--listed harbour.gold calls vessels
MSCK REPAIR TABLE gold.berths SYNC METADATA;
--> notice
--> harbour.gold.berths is not published as Iceberg

CREATE SERVICE PRINCIPAL `trino-reader`;
GRANT USE CATALOG ON CATALOG harbour TO `trino-reader`;
GRANT USE SCHEMA ON SCHEMA harbour.gold TO `trino-reader`;
GRANT SELECT ON TABLE harbour.gold.calls TO `trino-reader`;
--as trino-reader
SELECT sum(call) AS total FROM harbour.gold.calls;
--> total
--> 4
ALTER TABLE harbour.gold.calls PAUSE PUBLISHING;
--! lacks MANAGE
--as admin

-- A managed Iceberg table.
CREATE SCHEMA main.schema;
CREATE OR REPLACE TABLE main.schema.tides (c1 INT)
USING iceberg;
ALTER TABLE main.schema.tides
SET TBLPROPERTIES (
  'delta.enableDeletionVectors' = false,
  'delta.enableRowTracking' = false
);
ALTER TABLE main.schema.tides
CLUSTER BY (c1);
INSERT INTO main.schema.tides VALUES (11);
ALTER TABLE main.schema.tides START PUBLISHING;
--! is not a Delta table

-- Publishing with no commit.
USE harbour.gold;
CREATE TABLE plain AS SELECT 1 AS id;
ALTER TABLE plain PAUSE PUBLISHING;
--! ALTER TABLE harbour.gold.plain START PUBLISHING
ALTER TABLE plain START PUBLISHING;
--> notice
--> * at Delta version 0; *
CREATE TABLE orders LOCATION '${storage}/c';
ALTER TABLE plain RENAME TO simple;
--restart
--listed harbour.gold calls orders simple vessels
ALTER TABLE simple STOP PUBLISHING;
ALTER TABLE orders UNSET TBLPROPERTIES ('delta.universalFormat.enabledFormats');
ALTER TABLE calls STOP PUBLISHING;
--! UNSET TBLPROPERTIES ('delta.universalFormat.enabledFormats')
ALTER TABLE files.raw.m STOP PUBLISHING;
--! published by its mount
--restart
--listed harbour.gold calls vessels

-- IcebergCompatV3 asks for format 3, also of a table that is published already.
CREATE TABLE newer LOCATION '${storage}/d';
MSCK REPAIR TABLE newer SYNC METADATA;
--> notice
--> * Iceberg format 2 at *
ALTER TABLE newer SET TBLPROPERTIES ('delta.enableIcebergCompatV3' = 'true', 'delta.universalFormat.enabledFormats' = 'iceberg');
MSCK REPAIR TABLE newer SYNC METADATA;
--> notice
--> * Iceberg format 3 at *
--> the view is in Iceberg format 3, *
DROP TABLE newer;

-- A contract.
ALTER TABLE vessels SET CONTRACT MAX LAG '5 minutes' SCHEMA ONLY GROWS;
ALTER TABLE vessels ADD COLUMN tonnage INT;
ALTER TABLE vessels DROP COLUMN tonnage;
--! its schema may only grow, and the column tonnage is dropped or renamed
--! ALTER TABLE harbour.gold.vessels DROP CONTRACT
ALTER TABLE vessels RENAME COLUMN flag TO ensign;
--! the column flag is dropped or renamed
RESTORE vessels VERSION AS OF 0;
--! the column tonnage
CREATE OR REPLACE TABLE vessels TBLPROPERTIES ('delta.universalFormat.enabledFormats' = 'iceberg', 'delta.enableIcebergCompatV2' = 'true')
AS SELECT vessel_id, name, 1 AS flag, updated_at, tonnage FROM vessels;
--! the column flag changes from string to int
ALTER TABLE vessels UNSET TBLPROPERTIES ('delta.universalFormat.enabledFormats');
--! it would no longer be published
ALTER TABLE vessels DROP CONTRACT;
ALTER TABLE vessels DROP COLUMN tonnage;
ALTER TABLE simple START PUBLISHING;
ALTER TABLE simple SET CONTRACT MAX LAG '1m';
ALTER TABLE simple ADD COLUMN extra VARIANT;
--! Iceberg format 2 cannot hold the variant extra
ALTER TABLE simple STOP PUBLISHING;
--! it would no longer be published
--listed harbour.gold calls simple vessels
