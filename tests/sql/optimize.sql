-- OPTIMIZE, clustering, ANALYZE and the switch of predictive optimization.
CREATE SCHEMA main.farm;
USE main.farm;

CREATE OR REPLACE TABLE main.farm.hens (c1 INT)
USING iceberg;
ALTER TABLE main.farm.hens
SET TBLPROPERTIES (
  'delta.enableDeletionVectors' = false,
  'delta.enableRowTracking' = false
);
ALTER TABLE main.farm.hens
CLUSTER BY (c1);
INSERT INTO main.farm.hens VALUES (11);
INSERT INTO hens VALUES (3), (NULL);
OPTIMIZE hens;
--> num_files_removed | num_files_added | num_bytes_removed | num_bytes_added | num_files_yielded
--> 2                 | 1               | *                 | *               | 0
SELECT * FROM hens;
--> c1
--> 3
--> 11
--> NULL
OPTIMIZE hens;
--> num_files_removed | num_files_added | num_bytes_removed | num_bytes_added | num_files_yielded
--> 0                 | 0               | 0                 | 0               | 0
OPTIMIZE hens ZORDER BY (c1);
--! clustering keys of its own

CREATE TABLE eggs (day INT, size STRING, grams DOUBLE, trays ARRAY<INT>) PARTITIONED BY (day);
INSERT INTO eggs VALUES (1, 'small', 40, NULL), (2, 'large', 70, NULL);
INSERT INTO eggs VALUES (1, 'jumbo!', 80, NULL), (2, NULL, 70, NULL);
OPTIMIZE eggs WHERE day = 2;
--> num_files_removed | num_files_added | num_bytes_removed | num_bytes_added | num_files_yielded
--> 2                 | 1               | *                 | *               | 0
OPTIMIZE eggs ZORDER BY (size, grams);
--> num_files_removed | num_files_added | num_bytes_removed | num_bytes_added | num_files_yielded
--> 3                 | 2               | *                 | *               | 0
OPTIMIZE eggs ZORDER BY trays;
--! no statistics

ANALYZE TABLE eggs COMPUTE STATISTICS FOR ALL COLUMNS;
DESCRIBE EXTENDED eggs size;
--> info_name      | info_value
--> col_name       | size
--> data_type      | string
--> comment        | NULL
--> min            | jumbo!
--> max            | small
--> num_nulls      | 1
--> distinct_count | 3
--> avg_col_len    | 6
--> max_col_len    | 6
ANALYZE TABLE eggs COMPUTE STATISTICS FOR COLUMNS weight;
--! weight

CREATE USER ana;
GRANT USE CATALOG, USE SCHEMA, BROWSE ON CATALOG main TO ana;
--as ana
DESCRIBE EXTENDED main.farm.eggs size;
--> info_name      | info_value
--> col_name       | size
--> data_type      | string
--> comment        | NULL
--> min            | NULL
--> max            | NULL
--> num_nulls      | NULL
--> distinct_count | NULL
--> avg_col_len    | NULL
--> max_col_len    | NULL
OPTIMIZE main.farm.eggs;
--! lacks
ALTER SCHEMA main.farm DISABLE PREDICTIVE OPTIMIZATION;
--! lacks

--as admin
CREATE EXTERNAL LOCATION lake URL '${lake}/a';
CREATE TABLE main.farm.theirs LOCATION '${lake}/a';
ALTER TABLE main.farm.theirs ENABLE PREDICTIVE OPTIMIZATION;
--! is not a managed table
GRANT SELECT, MODIFY ON SCHEMA main.farm TO ana;
--as ana
OPTIMIZE main.farm.eggs;
OPTIMIZE main.farm.theirs;
--! lacks MANAGE
--as admin
OPTIMIZE main.farm.theirs;
--> num_files_removed | num_files_added | num_bytes_removed | num_bytes_added | num_files_yielded
--> *                 | 3               | *                 | *               | 0
