CREATE TABLE t (id INT, n BIGINT, s STRUCT<a: INT, b: STRUCT<c: STRING, d: INT>>) ${using} ${properties};
INSERT INTO t SELECT id, id * 10, if(id = 2, NULL, struct(id, struct('x', 0))) FROM range(1, 8);

-- Every value is computed from the row as it was.
UPDATE t AS x SET x.id = n, n = id, s.b.c = 'y' WHERE id <= 2;
--> num_affected_rows
--> 2
UPDATE t SET n = (SELECT max(id) FROM t o WHERE o.id < t.id) WHERE id IN (SELECT min(id) + 1 FROM t);
DELETE FROM t WHERE id = 5 OR s.a > 6;
--> num_affected_rows
--> 2
DELETE FROM t WHERE id NOT IN (3, NULL);
--> num_affected_rows
--> 0
SELECT id, n, s.a, s.b.c, s.b.d FROM t ORDER BY id;
--> id | n  | a    | c | d
--> 3  | 30 | 3    | x | 0
--> 4  | 3  | 4    | x | 0
--> 6  | 60 | 6    | x | 0
--> 10 | 1  | 1    | y | 0
--> 20 | 2  | NULL | y | NULL
UPDATE t SET s = NULL, s.a = 1;
--! it is set twice
UPDATE t SET n = DATE '2024-01-01' WHERE false;
--! cannot store date in column n

-- Unqualified names mean the source in WHEN NOT MATCHED, and the target in BY SOURCE.
MERGE INTO t USING (VALUES (3, 1), (4, 0), (6, NULL), (7, 7), (8, 8), (9, NULL)) AS src (id, n)
ON t.id = src.id
WHEN MATCHED AND src.n = 0 THEN DELETE
WHEN MATCHED AND src.n IS NOT NULL THEN UPDATE SET n = CASE WHEN true THEN t.n / src.n + 1 END
WHEN NOT MATCHED AND n = 7 THEN INSERT (id, n) VALUES (id, -n)
WHEN NOT MATCHED BY TARGET AND n > 0 THEN INSERT * EXCEPT (s)
WHEN NOT MATCHED BY SOURCE AND id = 10 THEN UPDATE SET n = n + 100
WHEN NOT MATCHED BY SOURCE THEN DELETE;
--> num_affected_rows | num_updated_rows | num_deleted_rows | num_inserted_rows
--> 6                 | 2                | 2                | 2
CREATE TABLE u ${using} ${properties} AS SELECT s, n * 2 AS n, id FROM t WHERE id = 3 UNION ALL SELECT NULL, 0, 11;
MERGE INTO t USING u ON t.id = u.id WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *;
SELECT id, n, s.a FROM t ORDER BY id;
--> id | n   | a
--> 3  | 62  | 3
--> 6  | 60  | 6
--> 7  | -7  | NULL
--> 8  | 8   | NULL
--> 10 | 101 | 1
--> 11 | 0   | NULL

MERGE INTO t USING (VALUES (3), (3)) v (k) ON id = k WHEN MATCHED THEN UPDATE SET n = 0;
--! multiple source rows matched
MERGE INTO t USING (VALUES (3), (3)) v (k) ON id = k WHEN MATCHED THEN DELETE;
--> num_affected_rows | num_updated_rows | num_deleted_rows | num_inserted_rows
--> 1                 | 0                | 1                | 0
MERGE INTO t USING u ON true WHEN MATCHED THEN DELETE WHEN MATCHED AND true THEN DELETE;
--! only the last clause of a kind
MERGE INTO t USING (SELECT 1 AS id) ON false WHEN NOT MATCHED THEN INSERT *;
--! needs column n, which the source lacks

-- A source that was computed twice would both update and insert some keys, or do neither.
INSERT OVERWRITE t (id, n) SELECT id * 2, 0 FROM range(500);
MERGE INTO t USING (SELECT id * 2 + if(rand() < 0.5, 0, 1) AS k FROM range(500)) ON id = k
WHEN MATCHED THEN UPDATE SET n = 1 WHEN NOT MATCHED THEN INSERT (id, n) VALUES (k, 1);
SELECT count(*) AS n, count(DISTINCT id DIV 2) AS pairs FROM t WHERE n = 1;
--> n   | pairs
--> 500 | 500
