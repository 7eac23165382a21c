-- Streaming tables over tables: what is new, what is refused, and upserts.
CREATE SCHEMA s;
USE s;
CREATE TABLE d (id INT, kind STRING);
CREATE TABLE i (id INT, kind STRING) USING ICEBERG;
CREATE TABLE kinds AS SELECT 'a' AS kind, 'Ay' AS label;
INSERT INTO d VALUES (1, 'a');

CREATE OR REFRESH STREAMING TABLE both AS
  WITH fresh AS (SELECT * FROM STREAM d UNION ALL SELECT * FROM STREAM(i))
  SELECT id, label FROM fresh LEFT JOIN kinds USING (kind) WHERE id > 0;
--> outcome
--> inserted 1 row
REFRESH STREAMING TABLE both;
--> outcome
--> skipped: no source has changed
INSERT INTO i VALUES (2, 'b');
REFRESH STREAMING TABLE both;
INSERT INTO d VALUES (3, 'a'), (-1, 'a');
INSERT INTO i VALUES (4, 'a');
OPTIMIZE d;
OPTIMIZE i;
OPTIMIZE both;
--restart
USE s;
REFRESH STREAMING TABLE both;
--> outcome
--> inserted 2 rows
SELECT * FROM both ORDER BY id;
--> id | label
--> 1 | Ay
--> 2 | NULL
--> 3 | Ay
--> 4 | Ay
INSERT INTO both VALUES (5, 'x');
--! is a streaming table, which only its refresh may write

-- A change of a source's rows is never passed over unasked.
CREATE STREAMING TABLE lenient AS SELECT * FROM STREAM i WITH (SKIPCHANGECOMMITS);
UPDATE i SET kind = 'c' WHERE id = 2;
ALTER TABLE i ADD COLUMN extra STRUCT<x: INT>;
INSERT INTO i VALUES (5, 'a', named_struct('x', 1));
REFRESH STREAMING TABLE lenient;
ALTER TABLE i ADD COLUMN extra.y INT;
INSERT INTO i VALUES (6, 'a', named_struct('x', 2, 'y', 3));
REFRESH STREAMING TABLE lenient;
SELECT id, kind, extra.x, extra.y FROM lenient ORDER BY id;
--> id | kind | x | y
--> 2 | b | NULL | NULL
--> 4 | a | NULL | NULL
--> 5 | a | 1 | NULL
--> 6 | a | 2 | 3
CREATE OR REPLACE TABLE i USING ICEBERG AS SELECT 9 AS id, 'a' AS kind;
REFRESH STREAMING TABLE lenient;
--! cannot go on streaming from main.s.i: it was replaced
--! REFRESH ... FULL
REFRESH STREAMING TABLE both FULL;
--> outcome
--> rebuilt with 3 rows
DELETE FROM d WHERE id = 1;
REFRESH STREAMING TABLE both;
--! of main.s.d deleted or changed rows
--! skipChangeCommits
CREATE OR REFRESH STREAMING TABLE both AS
  SELECT id, kind AS label FROM STREAM d WITH (skipChangeCommits = true);
--> outcome
--> inserted 0 rows
DROP TABLE d;
CREATE TABLE d AS SELECT 7 AS id, 'a' AS kind;
REFRESH STREAMING TABLE both;
--! it was replaced

-- Fields are added within lists and maps too.
CREATE TABLE deep AS SELECT array(named_struct('x', 1)) AS l, map('k', named_struct('x', 1)) AS m;
CREATE STREAMING TABLE deeper AS SELECT * FROM STREAM deep;
ALTER TABLE deep ADD COLUMNS (l.element.y INT, m.value.y INT);
INSERT INTO deep SELECT array(named_struct('x', 2, 'y', 3)), map('k', named_struct('x', 4, 'y', 5));
REFRESH STREAMING TABLE deeper;
SELECT l[0].x AS x, l[0].y AS y, m['k'].y AS z FROM deeper ORDER BY x;
--> x | y | z
--> 1 | NULL | NULL
--> 2 | 3 | 5

-- A source that is renamed goes on from where it was.
CREATE TABLE first AS SELECT 1 AS id;
CREATE STREAMING TABLE follower AS SELECT * FROM STREAM first;
ALTER TABLE first RENAME TO second;
INSERT INTO second VALUES (2);
CREATE OR REFRESH STREAMING TABLE follower AS SELECT * FROM STREAM second;
ALTER TABLE second RENAME TO first;
INSERT INTO first VALUES (3);
CREATE OR REFRESH STREAMING TABLE follower AS SELECT * FROM STREAM first;
SELECT count(*) AS n, sum(id) AS total FROM follower;
--> n | total
--> 3 | 6

-- No value is rounded unasked, and a field that the source loses is NULL.
CREATE TABLE prices USING ICEBERG AS
  SELECT CAST(0.5 AS FLOAT) AS price, array(named_struct('x', 1, 'y', 2)) AS l;
CREATE STREAMING TABLE priced AS SELECT * FROM STREAM prices;
CREATE STREAMING TABLE cents (price DECIMAL(3, 2), l ARRAY<STRUCT<x: INT>>) AS
  SELECT price / 3 AS price, l FROM STREAM prices;
SELECT price, l[0].y AS y FROM cents;
--> price | y
--> 0.17 | 2
CREATE STREAMING TABLE no (price INT) AS SELECT price FROM STREAM prices;
--! the value 0.5 does not fit column price, which is int
ALTER TABLE prices DROP COLUMN l.element.x;
INSERT INTO prices SELECT 0.25, array(named_struct('y', 3));
CREATE OR REFRESH STREAMING TABLE priced AS SELECT price * 1D AS price, l FROM STREAM prices;
SELECT price, l[0].x AS x, l[0].y AS y FROM priced ORDER BY y;
--> price | x | y
--> 0.5 | 1 | 2
--> 0.25 | NULL | 3
INSERT INTO prices SELECT 1, NULL;
CREATE OR REFRESH STREAMING TABLE priced AS SELECT price / 10D AS price, l FROM STREAM prices;
--! the value 0.1 does not fit column price, which is float

-- What is declared anew holds, or is refused.
CREATE OR REFRESH STREAMING TABLE follower (id BIGINT) AS SELECT * FROM STREAM first;
--! keeps the type and rules of its column id
CREATE OR REFRESH STREAMING TABLE follower (id INT NOT NULL) AS SELECT * FROM STREAM first;
--! keeps the type and rules of its column id
CREATE OR REFRESH STREAMING TABLE follower (id INT, more INT NOT NULL) AS SELECT * FROM STREAM first;
--! NOT NULL
CREATE OR REFRESH STREAMING TABLE follower (id INT, more TINYINT COMMENT 'new') AS
  SELECT * FROM STREAM first;
DESCRIBE follower;
--> col_name | data_type | comment
--> id | int | NULL
--> more | tinyint | new

-- Properties follow the statement that stands.
CREATE STREAMING TABLE marked USING ICEBERG TBLPROPERTIES ('format-version' = '2', 'a' = 'old') AS
  SELECT * FROM STREAM first;
INSERT INTO first VALUES (4);
CREATE OR REFRESH STREAMING TABLE marked TBLPROPERTIES ('b' = 'new') AS
  SELECT CAST(id || 'x' AS INT) AS id FROM STREAM first;
--! 4x
SHOW CREATE TABLE marked;
--> createtab_stmt
--> *TBLPROPERTIES (???'a' = 'old',???'format-version' = '2',*
CREATE OR REFRESH STREAMING TABLE marked TBLPROPERTIES ('tarn.progress' = '1') AS
  SELECT * FROM STREAM first;
--> outcome
--> inserted 1 row

-- What is not row by row.
CREATE STREAMING TABLE no AS SELECT count(*) AS n FROM STREAM d;
--! cannot be used with GROUP BY or an aggregate
CREATE STREAMING TABLE no AS WITH w AS (SELECT * FROM STREAM d) SELECT DISTINCT id FROM w;
--! DISTINCT
CREATE STREAMING TABLE no AS SELECT * FROM (SELECT * FROM STREAM d) LIMIT 1;
--! LIMIT
CREATE STREAMING TABLE no AS SELECT rank() OVER (ORDER BY id) AS r FROM STREAM d;
--! a window
CREATE STREAMING TABLE no AS SELECT id FROM kinds LEFT JOIN STREAM d USING (kind);
--! asks which rows of a table it matches
CREATE STREAMING TABLE no AS SELECT id FROM STREAM d JOIN STREAM i USING (id);
--! another STREAM
CREATE STREAMING TABLE no AS SELECT * FROM kinds WHERE kind IN (SELECT kind FROM STREAM d);
--! a subquery
CREATE STREAMING TABLE no AS SELECT * FROM STREAM d UNION ALL SELECT * FROM i;
--! what is no STREAM
CREATE STREAMING TABLE no AS SELECT * FROM STREAM d UNION SELECT * FROM STREAM i;
--! UNION
CREATE STREAMING TABLE no AS SELECT * FROM d;
--! must read a STREAM
CREATE MATERIALIZED VIEW no AS SELECT * FROM STREAM d;
--! only for the query of a streaming table
SELECT * FROM STREAM d;
--! only for the query of a streaming table

-- A source's mask holds for the definer, and the table may have a policy of its own.
CREATE FUNCTION hide(kind STRING) RETURNS STRING RETURN 'hidden';
CREATE FUNCTION small(id INT) RETURNS BOOLEAN RETURN id < 9;
ALTER TABLE d ALTER COLUMN kind SET MASK hide;
CREATE STREAMING TABLE masked WITH ROW FILTER small ON (id) AS SELECT * FROM STREAM d;
INSERT INTO d VALUES (8, 'b'), (9, 'c');
REFRESH STREAMING TABLE masked;
SELECT * FROM masked ORDER BY id;
--> id | kind
--> 7 | hidden
--> 8 | hidden

-- Upserts: late events, duplicates, and a deleted key that stays deleted.
CREATE TABLE events (id INT, name STRING, op STRING, seq INT);
INSERT INTO events VALUES (1, 'new', 'U', 2), (1, 'old', 'I', 1), (2, 'two', 'I', 1), (2, 'two', 'I', 1);
CREATE OR REFRESH STREAMING TABLE people;
CREATE FLOW changes AS AUTO CDC INTO people FROM stream(events) KEYS (id)
  APPLY AS DELETE WHEN op = 'D' SEQUENCE BY seq COLUMNS * EXCEPT (op, seq) STORED AS SCD TYPE 1;
INSERT INTO events VALUES (2, NULL, 'D', 5), (1, 'late', 'U', 1), (3, NULL, 'D', 9), (NULL, 'none', 'I', 1);
REFRESH STREAMING TABLE people;
--> outcome
--> inserted 1 row, updated 0, deleted 1
INSERT INTO events VALUES (2, 'late', 'U', 4), (2, 'tied', 'U', 5), (3, 'late', 'I', 8), (NULL, 'null', 'U', 2);
CREATE OR REFRESH STREAMING TABLE people;
SELECT * FROM people ORDER BY id;
--> id | name
--> NULL | null
--> 1 | new
CREATE FLOW other AS AUTO CDC INTO people FROM STREAM events KEYS (id) SEQUENCE BY seq;
--! takes only one
CREATE FLOW changes AS AUTO CDC INTO people FROM STREAM events KEYS (name) SEQUENCE BY seq;
--! CREATE OR REPLACE STREAMING TABLE
INSERT INTO events VALUES (4, 'x', 'I', NULL);
REFRESH STREAMING TABLE people;
--! an event has NULL for SEQUENCE BY seq
CREATE STREAMING TABLE no FLOW AUTO CDC FROM STREAM events KEYS (id) SEQUENCE BY seq STORED AS SCD TYPE 2;
--! any type but 1
CREATE STREAMING TABLE no FLOW AUTO CDC FROM STREAM events KEYS (id) SEQUENCE BY seq COLUMNS (name);
--! the key id is not among the columns

-- From a table that is itself updated in place.
CREATE TABLE bronze (id INT, name STRING, day INT, tick INT);
INSERT INTO bronze VALUES (1, 'a', 1, 1), (2, 'b', 1, 1);
CREATE STREAMING TABLE strict FLOW AUTO CDC FROM STREAM bronze KEYS (id) SEQUENCE BY day, tick;
CREATE STREAMING TABLE mirror USING ICEBERG
  FLOW AUTO CDC FROM STREAM bronze WITH (propagateDeletes) KEYS (id) SEQUENCE BY STRUCT(day, tick);
UPDATE bronze SET name = 'A', day = 2, tick = 0 WHERE id = 1;
REFRESH STREAMING TABLE strict;
SELECT id, name FROM strict ORDER BY id;
--> id | name
--> 1 | A
--> 2 | b
DELETE FROM bronze WHERE id = 2;
REFRESH STREAMING TABLE strict;
--! WITH (propagateDeletes)
REFRESH STREAMING TABLE mirror;
SELECT id, name FROM mirror;
--> id | name
--> 1 | A

-- A late event does not undo a delete, though one refresh takes both.
INSERT INTO bronze VALUES (3, 'c', 5, 0), (4, 'd', 5, 0);
REFRESH STREAMING TABLE mirror;
DELETE FROM bronze WHERE id > 2;
INSERT INTO bronze VALUES (3, 'late', 4, 0), (4, 'back', 5, 0);
REFRESH STREAMING TABLE mirror;
SELECT id, name FROM mirror ORDER BY id;
--> id | name
--> 1 | A
--> 4 | back
