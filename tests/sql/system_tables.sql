-- information_schema, the audit and lineage, each as far as the caller may see.
CREATE SCHEMA main.shop COMMENT 'what we sell';
CREATE TABLE main.shop.items (id BIGINT NOT NULL COMMENT 'its key', price DECIMAL(9, 2), kind STRING)
  PARTITIONED BY (kind);
CREATE TABLE main.shop.cheap USING ICEBERG AS SELECT id FROM main.shop.items WHERE price < 5;
CREATE VIEW main.shop.ids AS SELECT id FROM main.shop.items;
CREATE USER ana;
GRANT USE CATALOG ON CATALOG main TO ana;
GRANT USE SCHEMA ON SCHEMA main.shop TO ana;
GRANT SELECT ON TABLE main.shop.cheap TO ana;

SELECT table_name, table_type, data_source_format, table_owner FROM information_schema.tables
  ORDER BY 1;
--> table_name | table_type | data_source_format | table_owner
--> cheap      | MANAGED    | ICEBERG            | admin
--> ids        | VIEW       | NULL               | admin
--> items      | MANAGED    | DELTA              | admin
SELECT column_name, ordinal_position, is_nullable, full_data_type, data_type, partition_index, comment
  FROM main.information_schema.columns WHERE table_name = 'items' ORDER BY 2;
--> column_name | ordinal_position | is_nullable | full_data_type | data_type | partition_index | comment
--> id          | 0                | NO          | bigint         | LONG      | NULL            | its key
--> price       | 1                | YES         | decimal(9,2)   | DECIMAL   | NULL            | NULL
--> kind        | 2                | YES         | string         | STRING    | 0               | NULL
SELECT * FROM system.information_schema.schemata ORDER BY 1;
--> catalog_name | schema_name | schema_owner | comment
--> files        | raw         | admin        | NULL
--> main         | shop        | admin        | what we sell
SELECT table_name, table_type FROM files.information_schema.tables;
--> table_name | table_type
--> m          | EXTERNAL
SELECT view_definition FROM information_schema.views;
--> view_definition
--> SELECT id FROM main.shop.items
SELECT * FROM nowhere.information_schema.tables;
--! does not exist
CREATE CATALOG system;
--! reserved
CREATE SCHEMA main.INFORMATION_SCHEMA;
--! reserved

--as ana
SELECT table_name FROM system.information_schema.tables;
--> table_name
--> cheap
SELECT DISTINCT table_name FROM information_schema.columns;
--> table_name
--> cheap
SELECT table_name, grantee, privilege_type, inherited_from FROM information_schema.table_privileges;
--> table_name | grantee | privilege_type | inherited_from
--> cheap      | ana     | SELECT         | NONE
SELECT * FROM files.information_schema.tables;
--! does not exist
SELECT count(*) FROM main.shop.cheap;
SELECT * FROM main.shop.items;
--! does not exist
SELECT * FROM system.access.audit;
--! ana is not an admin
SELECT count(*) AS n FROM system.access.table_lineage;
--> n
--> 0

--as admin
--restart
SELECT user_identity.email, action_name, object, service_name FROM system.access.audit
  WHERE outcome = 'denied' AND object LIKE 'TABLE%' AND event_date >= DATE '2020-01-01';
--> email | action_name | object                | service_name
--> ana   | read        | TABLE main.shop.items | sql
SELECT count(*) AS n FROM system.access.audit WHERE event_time > TIMESTAMP '2999-01-01 00:00:00';
--> n
--> 0
SELECT source_table_full_name AS source, target_table_full_name AS target, created_by, entity_type
  FROM system.access.table_lineage WHERE 'cheap' IN (source_table_name, target_table_name)
  ORDER BY created_by;
--> source          | target          | created_by | entity_type
--> main.shop.items | main.shop.cheap | admin      | SQL
--> main.shop.cheap | NULL            | ana        | SQL

-- Its owner sees who reads a table, but no name that she may not browse.
ALTER TABLE main.shop.cheap OWNER TO ana;
--as ana
SELECT source_table_name, target_table_name FROM system.access.table_lineage;
--> source_table_name | target_table_name
--> cheap             | NULL

-- Nor does a new table inherit the readers of its name.
--as admin
DROP TABLE main.shop.cheap;
GRANT CREATE TABLE ON SCHEMA main.shop TO ana;
--as ana
CREATE TABLE main.shop.cheap (id INT);
SELECT count(*) AS n FROM system.access.table_lineage WHERE source_table_name = 'cheap';
--> n
--> 0

--as admin
DESCRIBE EXTENDED files.raw.m;
SELECT table_name, state, converted_delta_version, lag_ms, last_error
  FROM system.storage.published_tables;
--> table_name | state   | converted_delta_version | lag_ms | last_error
--> m          | CURRENT | 2                       | 0      | NULL
