CREATE CATALOG prod;
CREATE SCHEMA prod.gold;
--iceberg prod.gold.orders
--iceberg prod.gold.wages
CREATE USER ann;
CREATE USER bob;
CREATE GROUP analysts;
ALTER GROUP analysts ADD USER bob;

-- Any letter case, and the older spelling with underscores.
grant use_catalog on catalog PROD to Analysts;
GRANT USE SCHEMA, SELECT ON SCHEMA prod.gold TO analysts;
GRANT MODIFY ON prod.gold.orders TO `bob`;
SHOW GRANTS ON TABLE prod.gold.orders;
--> Principal | ActionType | ObjectType | ObjectKey
--> bob | MODIFY | TABLE | prod.gold.orders
--> analysts | SELECT | SCHEMA | prod.gold

GRANT USE SCHEMA ON TABLE prod.gold.orders TO bob;
--! USE SCHEMA does not apply to a TABLE
GRANT SELEC ON TABLE prod.gold.orders TO bob;
--! line 1, column 7
--! not a privilege
GRANT SELECT ON TABLE prod.gold.absent TO bob;
--! Table does not exist
GRANT SELECT ON TABLE prod.gold.orders TO nobody;
--! Principal does not exist: nobody

-- Mounted tables take grants like any other.
GRANT SELECT ON TABLE files.raw.m TO bob;
GRANT SELECT ON TABLE files.raw.absent TO bob;
--! Table does not exist

--restart
--as bob
SHOW GRANTS bob ON TABLE prod.gold.orders;
--> Principal | ActionType | ObjectType | ObjectKey
--> bob | MODIFY | TABLE | prod.gold.orders
SHOW GRANTS ON TABLE prod.gold.orders;
--! bob lacks MANAGE on TABLE prod.gold.orders
GRANT SELECT ON TABLE prod.gold.orders TO ann;
--! GRANT MANAGE ON TABLE prod.gold.orders TO bob
COMMENT ON TABLE prod.gold.orders IS 'mine';
--! lacks MANAGE
ALTER TABLE prod.gold.orders OWNER TO bob;
--! lacks MANAGE
GRANT CREATE CATALOG ON METASTORE TO bob;
--! bob is not an admin
ALTER METASTORE SET EXTERNAL ACCESS OFF;
--! bob is not an admin
SHOW AUDIT;
--! bob is not an admin

-- Ann holds nothing, so she learns nothing.
--as ann
GRANT SELECT ON TABLE prod.gold.orders TO ann;
--! Table does not exist: gold.orders
SHOW GRANTS ON CATALOG prod;
--! Catalog does not exist: prod

-- A schema's owner manages its tables once she can reach it, but may not open it to engines.
--as admin
ALTER SCHEMA prod.gold SET OWNER TO ann;
--as ann
REVOKE MODIFY ON TABLE prod.gold.orders FROM bob;
--! ann lacks USE CATALOG on CATALOG prod
--as admin
GRANT USE CATALOG ON CATALOG prod TO `account users`;
--as ann
REVOKE MODIFY ON TABLE prod.gold.orders FROM bob;
COMMENT ON TABLE prod.gold.orders IS 'it''s ours';
COMMENT ON TABLE prod.gold.orders IS NULL;
GRANT EXTERNAL USE SCHEMA ON SCHEMA prod.gold TO bob;
--! only the owner of CATALOG prod may grant EXTERNAL USE SCHEMA
--as admin
ALTER CATALOG prod OWNER TO analysts;
--as bob
GRANT EXTERNAL USE SCHEMA, ALL PRIVILEGES ON SCHEMA prod.gold TO analysts;
REVOKE ALL PRIVILEGES ON SCHEMA prod.gold FROM analysts;
SHOW GRANTS ON SCHEMA prod.gold;
--> Principal | ActionType | ObjectType | ObjectKey
--> analysts | EXTERNAL USE SCHEMA | SCHEMA | prod.gold

-- A new principal of an old name starts with nothing.
--as admin
DROP USER bob;
CREATE USER bob;
SHOW GRANTS ON TABLE files.raw.m;
--> Principal | ActionType | ObjectType | ObjectKey

ALTER METASTORE SET EXTERNAL ACCESS OFF;
--restart
DESCRIBE METASTORE;
--> info_name | info_value
--> External Access | OFF
