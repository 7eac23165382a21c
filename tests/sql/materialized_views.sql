-- Materialized views: when a refresh is skipped, whose rights it runs on, and who may write.
CREATE SCHEMA s;
CREATE USER ann;
CREATE USER bob;
GRANT USE CATALOG ON CATALOG main TO `account users`;
GRANT USE SCHEMA ON SCHEMA s TO `account users`;
USE s;
CREATE TABLE sales (shop STRING, amount INT);
INSERT INTO sales VALUES ('a', 1), ('b', 2);
INSERT INTO sales VALUES ('a', 3);
CREATE FUNCTION taxed(x BIGINT) RETURNS BIGINT RETURN x * 2;
CREATE VIEW shown AS SELECT * FROM sales;

CREATE MATERIALIZED VIEW totals (shop COMMENT 'where', total) COMMENT 'by shop'
  SCHEDULE CRON '0 30 2 ? * MON-FRI' AT TIME ZONE 'Europe/Paris'
  AS SELECT shop, taxed(sum(amount)) FROM shown GROUP BY shop;
--> outcome
--> inserted 2 rows
CREATE MATERIALIZED VIEW IF NOT EXISTS totals AS SELECT 1 AS other;
CREATE MATERIALIZED VIEW totals AS SELECT 1 AS other;
--! already exists
OPTIMIZE sales;
REFRESH MATERIALIZED VIEW totals;
--> outcome
--> skipped: no source has changed
DELETE FROM sales WHERE amount = 3;
REFRESH MATERIALIZED VIEW totals;
--> outcome
--> rebuilt with 2 rows
CREATE OR REPLACE FUNCTION taxed(x BIGINT) RETURNS BIGINT RETURN x * 10;
REFRESH TABLE totals;
SELECT * FROM totals ORDER BY shop;
--> shop | total
--> a | 10
--> b | 20
CREATE OR REPLACE VIEW shown AS SELECT * FROM sales WHERE shop = 'b';
REFRESH MATERIALIZED VIEW totals;
--> outcome
--> rebuilt with 1 row
--restart
USE s;
REFRESH MATERIALIZED VIEW totals;
--> outcome
--> skipped: no source has changed
REFRESH MATERIALIZED VIEW totals FULL;
--> outcome
--> rebuilt with 1 row

-- A definition that fails leaves the old one.
CREATE OR REPLACE MATERIALIZED VIEW totals AS SELECT missing FROM sales;
--! missing
CREATE OR REPLACE MATERIALIZED VIEW totals AS SELECT * FROM totals;
--! is defined by itself
REFRESH MATERIALIZED VIEW totals;
SELECT * FROM totals;
--> shop | total
--> b | 20
SHOW CREATE TABLE totals;
--> createtab_stmt
--> CREATE MATERIALIZED VIEW main.s.totals (*SCHEDULE CRON '0 30 2 ? * MON-FRI' AT TIME ZONE 'Europe/Paris'?AS SELECT shop, *
ALTER MATERIALIZED VIEW totals ALTER SCHEDULE CRON '0 30 2 * *';
--! this CRON has 5 fields
ALTER MATERIALIZED VIEW totals ALTER SCHEDULE CRON '0 0 0 30 2 ?';
--! names no time that is yet to come
ALTER MATERIALIZED VIEW totals ALTER SCHEDULE CRON '0 0 0 * * ?' AT TIME ZONE 'Mars/Base';
--! is not a time zone
ALTER MATERIALIZED VIEW totals ALTER SCHEDULE EVERY 0 HOURS;
--! from a second to a year
ALTER MATERIALIZED VIEW totals DROP SCHEDULE;

-- Only its refresh writes it, and maintenance still works.
INSERT INTO totals VALUES ('x', 1);
--! is a materialized view, which only its refresh may write
DELETE FROM totals;
--! only its refresh may write
CREATE OR REPLACE TABLE totals AS SELECT 1 AS other;
--! only its refresh may write
RESTORE totals TO VERSION AS OF 0;
--! only its refresh may write
ALTER TABLE totals ADD COLUMN more INT;
--! only its refresh may write
OPTIMIZE totals;
VACUUM totals;
REORG TABLE totals APPLY (PURGE);

-- As Iceberg, empty at first, and with columns that follow its query's.
CREATE TABLE later (id INT) USING ICEBERG;
CREATE MATERIALIZED VIEW ice USING ICEBERG AS SELECT * FROM later;
REFRESH MATERIALIZED VIEW ice;
--> outcome
--> skipped: no source has changed
INSERT INTO later VALUES (1);
REFRESH MATERIALIZED VIEW ice;
ALTER TABLE later ADD COLUMN note STRING;
REFRESH MATERIALIZED VIEW ice;
SELECT * FROM ice;
--> id | note
--> 1 | NULL
REFRESH MATERIALIZED VIEW ice;
--> outcome
--> skipped: no source has changed
CREATE MATERIALIZED VIEW clock AS SELECT now() AS moment;
REFRESH MATERIALIZED VIEW clock;
--> outcome
--> rebuilt with 1 row
SELECT table_name, table_type, data_source_format FROM information_schema.tables
  WHERE table_name IN ('ice', 'totals') ORDER BY 1;
--> table_name | table_type | data_source_format
--> ice | MATERIALIZED_VIEW | ICEBERG
--> totals | MATERIALIZED_VIEW | DELTA
SELECT DISTINCT source_table_name FROM system.access.table_lineage WHERE target_table_name = 'ice';
--> source_table_name
--> later

-- It runs on its definer's rights, and through its sources' policies.
GRANT SELECT ON TABLE sales TO ann;
--as ann
CREATE MATERIALIZED VIEW s.hers AS SELECT * FROM s.sales;
--! lacks CREATE MATERIALIZED VIEW
--as admin
GRANT CREATE MATERIALIZED VIEW ON SCHEMA s TO ann;
--as ann
CREATE MATERIALIZED VIEW s.hers AS SELECT * FROM s.sales;
GRANT SELECT, REFRESH ON MATERIALIZED VIEW s.hers TO bob;
--as admin
CREATE FUNCTION s.only_a(shop STRING) RETURNS BOOLEAN RETURN shop = 'a' OR current_user() <> 'ann';
ALTER TABLE s.sales SET ROW FILTER s.only_a ON (shop);
--as bob
REFRESH MATERIALIZED VIEW s.hers;
SELECT * FROM s.hers;
--> shop | amount
--> a | 1
REFRESH MATERIALIZED VIEW s.hers;
--> outcome
--> skipped: no source has changed
REFRESH MATERIALIZED VIEW s.hers FULL;
--! lacks MANAGE
--as admin
REVOKE SELECT ON TABLE s.sales FROM ann;
REFRESH MATERIALIZED VIEW s.hers;
--! sales
--as bob
REFRESH MATERIALIZED VIEW s.hers;
--! the cause is withheld
--as admin
DROP STREAMING TABLE s.hers;
--! is not a streaming table
DROP MATERIALIZED VIEW s.sales;
--! is not a materialized view
DROP MATERIALIZED VIEW s.hers;
DROP MATERIALIZED VIEW IF EXISTS s.hers;

-- Stating it again without the right to its sources does not take it over.
CREATE STREAMING TABLE s.his AS SELECT CAST(shop AS INT) AS n FROM STREAM s.sales WHERE amount > 8;
GRANT MANAGE, REFRESH ON TABLE s.his TO bob;
GRANT CREATE TABLE ON SCHEMA s TO bob;
--as bob
CREATE OR REFRESH STREAMING TABLE s.his AS SELECT CAST(shop AS INT) AS n FROM STREAM s.sales WHERE amount > 8;
--! sales
REFRESH TABLE s.his;

-- Why it failed is not told to whoever has its name next.
--as admin
INSERT INTO s.sales VALUES ('secret', 9);
REFRESH TABLE s.his;
--! secret
DROP TABLE s.his;
--as bob
CREATE TABLE s.his (n INT);
SHOW JOBS LIMIT 1;
--> id | kind | table | operation | state | attempts | created_at | reason | outcome | due_at
--> * | refresh | main.s.his | * | failed | * | * | * |  | NULL
