-- Queries over both formats, and the files that they skip.
CREATE SCHEMA s;
USE s;
CREATE TABLE d (id INT, day DATE, at TIMESTAMP, name STRING, pos STRUCT<x: INT>) USING DELTA;
INSERT INTO d VALUES (1, DATE '2024-01-01', TIMESTAMP '2024-01-01 10:00', 'ann', named_struct('x', 1));
INSERT INTO d VALUES (2, DATE '2024-02-01', TIMESTAMP '2024-02-01 10:00', 'bob', named_struct('x', 2));
INSERT INTO d VALUES (3, DATE '2024-03-01', TIMESTAMP '2024-03-01 10:00', NULL, named_struct('x', 3));
CREATE TABLE i (id BIGINT, price DECIMAL(9, 2)) USING ICEBERG;
INSERT INTO i VALUES (1, 1.50);
INSERT INTO i VALUES (2, 2.50);

SELECT main.s.d.id, D.NAME, price FROM d LEFT JOIN s.i USING (id) ORDER BY price DESC;
--> id | NAME | price
--> 2 | bob | 2.50
--> 1 | ann | 1.50
--> 3 | NULL | NULL
SELECT at, day, pos FROM IDENTIFIER('s.d') WHERE id = 1;
--> at | day | pos
--> 2024-01-01T10:00:00.000Z | 2024-01-01 | {"x":"1"}
SELECT id FROM d QUALIFY row_number() OVER (ORDER BY id DESC) = 1;
--> id
--> 3
SELECT current_user(), is_member('ADMINS') a, is_account_group_member(name) b, current_schema() c FROM d WHERE id = 1;
--> current_user() | a | b | c
--> admin | true | false | s
SELECT iff(true, 1, 2) a, charindex('b', 'ab') b, getdate() = now() c, current_catalog() d;
--> a | b | c | d
--> 1 | 2 | true | main

-- Time travel.
SELECT (SELECT count(*) FROM d VERSION AS OF 1) a, (SELECT count(*) FROM d@v2) b, count(*) c FROM d;
--> a | b | c
--> 1 | 2 | 3
SELECT count(*) n FROM i TIMESTAMP AS OF current_timestamp() + INTERVAL 1 SECOND;
--> n
--> 2
SELECT count(*) n FROM i FOR VERSION AS OF 'main' AS t;
--> n
--> 2
SELECT * FROM d VERSION AS OF 9;
--! 9
SELECT * FROM d TIMESTAMP AS OF '2001-01-01';
--! 2001

-- What a condition implies for files.
EXPLAIN SELECT * FROM d WHERE id = '2';
--> plan
--> Scan main.s.d: 1 of 3 files, *
EXPLAIN SELECT * FROM d WHERE day < DATE '2024-03-01' - INTERVAL 1 MONTH OR name IS NULL;
--> plan
--> Scan main.s.d: 2 of 3 files, *
EXPLAIN SELECT * FROM d WHERE CAST(at AS DATE) = '2024-02-01';
--> plan
--> Scan main.s.d: 1 of 3 files, *
EXPLAIN SELECT * FROM d WHERE NOT (pos.x BETWEEN 2 AND 9) AND at >= '2024-01-01' AND name LIKE 'a%';
--> plan
--> Scan main.s.d: 1 of 3 files, *
EXPLAIN WITH c AS (SELECT id AS k, count(*) n FROM d GROUP BY id) SELECT * FROM c, i WHERE k IN (1, 3) AND price > 2;
--> plan
--> Scan main.s.d: 2 of 3 files, *
--> Scan main.s.i: 1 of 2 files, *
EXPLAIN SELECT * FROM d LEFT JOIN i ON d.id = 1 AND i.id = 1;
--> plan
--> Scan main.s.d: 3 of 3 files, *
--> Scan main.s.i: 1 of 2 files, *

-- And where it implies nothing.
SELECT d.id FROM d LEFT JOIN i ON d.id = i.id WHERE i.price IS NULL;
--> id
--> 3
SELECT d.id FROM d LEFT JOIN i ON d.id = i.id WHERE (i.price < 2) IS NOT TRUE ORDER BY 1;
--> id
--> 2
--> 3
WITH c AS (SELECT * FROM d) SELECT count(*) n FROM c a, c b WHERE a.id = 1;
--> n
--> 3
SELECT count(*) n FROM (SELECT * FROM d ORDER BY id LIMIT 1) WHERE id = 2;
--> n
--> 0
SELECT n FROM (SELECT id, count(*) OVER () n FROM d) WHERE id = 2;
--> n
--> 3
SELECT count(*) n FROM d WHERE NOT EXISTS (SELECT 1 FROM i WHERE d.id = 1);
--> n
--> 2
SELECT count(*) n FROM d ANTI JOIN i ON d.id = 1;
--> n
--> 2
SELECT count(*) n FROM i WHERE CAST(price AS INT) = 2;
--> n
--> 1

-- Errors.
SELECT nme FROM d;
--! there is no column nme
--! id, day, at, name, pos
SELECT id FROM d, i;
--! id is ambiguous
SELECT name, count(*) FROM d;
--! "name" must appear in the GROUP BY clause
SELECT grouping(id + 1) FROM d GROUP BY ROLLUP (id);
--! GROUPING child (an expression) must be a grouping column
SELECT id,
  FROM d;
--! line 2, column 3: expected an expression
SELECT * FROM d SORT BY id;
--! use ORDER BY
WITH w AS (SELECT 1 +) TABLE w;
--! line 1, column 22: expected an expression

-- A bare count is taken from footers, and nothing that only looks like one is.
CREATE TABLE counted TBLPROPERTIES ('delta.enableDeletionVectors' = 'true') AS SELECT id FROM range(10);
DELETE FROM counted WHERE id < 3;
CREATE VIEW few AS SELECT * FROM counted WHERE id > 7;
SELECT (SELECT count(*) FROM counted) a, (SELECT count(1) FROM counted VERSION AS OF 0) b,
  (SELECT count(*) FROM few) c, (SELECT count(*) FILTER (WHERE id = 3) FROM counted) d,
  (SELECT count(*) FROM counted, few) e, (SELECT count(NULL) FROM counted) f,
  (SELECT count(*) FROM counted HAVING count(*) > 7) g, (SELECT count(*) FROM counted LIMIT 0) h,
  (SELECT count(*) FROM (TABLE counted LIMIT 4)) i, (SELECT count(*) FROM counted GROUP BY ALL) j,
  typeof((SELECT count(*) FROM counted)) k;
--> a | b | c | d | e | f | g | h | i | j | k
--> 7 | 10 | 2 | 1 | 14 | 0 | NULL | NULL | 4 | 7 | bigint
SELECT count(*) OVER () AS n FROM few;
--> n
--> 2
--> 2
CREATE CATALOG values;
CREATE CATALOG lateral;
SELECT count(*) AS n FROM values.information_schema.views, lateral.information_schema.views;
--> n
--> 0
