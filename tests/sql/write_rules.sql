CREATE SCHEMA s;
USE s;

-- A value is converted only if that leaves it as it is.
CREATE TABLE v (i INT, b TINYINT, m DECIMAL(5, 2), d DATE, t STRING, c CHAR(3), w VARCHAR(3), l ARRAY<STRUCT<x: INT>>);
INSERT INTO v VALUES (1.0, '-128', 0.1e0, TIMESTAMP '2024-01-01 00:00:00', 1e10, 'é', 'ab   ', array(struct(2L)));
SELECT i, b, m, d, t, concat(c, '.') AS c, concat(w, '.') AS w, l[0].x AS x FROM v;
--> i | b    | m    | d          | t      | c    | w    | x
--> 1 | -128 | 0.10 | 2024-01-01 | 1.0E10 | é  . | ab . | 2
INSERT INTO v (i) VALUES (1.5);
--! the value 1.5 does not fit column i
INSERT INTO v (i) VALUES (2147483648);
--! does not fit column i
INSERT INTO v (b) VALUES (128);
--! does not fit column b
INSERT INTO v (m) VALUES (1.005);
--! does not fit column m
INSERT INTO v (m) VALUES ('1.005');
--! does not fit column m
INSERT INTO v (d) VALUES (TIMESTAMP '2024-01-01 00:00:01');
--! does not fit column d
INSERT INTO v (d) VALUES ('2024-01-01 00:00:01');
--! does not fit column d
INSERT INTO v (w) VALUES ('abcd');
--! too long for column w
INSERT INTO v (l) VALUES (array(struct(0.5)));
--! does not fit column l.element.x
INSERT INTO v (i) VALUES (true);
--! cannot store boolean in column i

-- Each row of VALUES is converted by itself.
INSERT OVERWRITE v (t) VALUES ('007'), (8), (NULL);
SELECT t FROM v WHERE t IS NOT NULL ORDER BY t;
--> t
--> 007
--> 8

-- Delta reads an empty partition value as NULL.
CREATE TABLE p (p STRING, id INT) PARTITIONED BY (p);
ALTER TABLE p ADD CONSTRAINT known CHECK (p IS NOT NULL);
INSERT INTO p VALUES ('', 1);
--! CHECK constraint known

CREATE TABLE r (id INT, kind STRING DEFAULT 'plain', twice INT GENERATED ALWAYS AS (id * 2))
TBLPROPERTIES ('delta.feature.allowColumnDefaults' = 'supported');
ALTER TABLE r ADD CONSTRAINT positive CHECK (id > 0);
INSERT INTO r VALUES (1, DEFAULT, DEFAULT), (2, 'odd', 4), (3, NULL, DEFAULT);
INSERT INTO r VALUES (4, 'odd', 9);
--! column twice is generated as id * 2
INSERT INTO r (id) VALUES (NULL);
--! CHECK constraint positive (id > 0) is violated
UPDATE r SET id = id - 1;
--! CHECK constraint positive
-- A row that the query leaves out is not checked.
INSERT INTO r (id) SELECT id FROM range(-5, 5) WHERE id = 4;
UPDATE r SET id = 5, kind = DEFAULT WHERE id = 2;
SELECT * FROM r ORDER BY id;
--> id | kind  | twice
--> 1  | plain | 2
--> 3  | NULL  | 6
--> 4  | plain | 8
--> 5  | plain | 10
ALTER TABLE r ADD CONSTRAINT small CHECK (id < 4);
--! 2 rows violate

CREATE TABLE log (id INT) TBLPROPERTIES ('delta.appendOnly' = 'true');
MERGE INTO log USING r ON log.id = r.id WHEN NOT MATCHED THEN INSERT *;
DELETE FROM log WHERE id = 1;
--! appendOnly
INSERT INTO files.raw.m VALUES (1);
--! read-only

-- Changing rows takes MODIFY, and each source takes SELECT.
CREATE SERVICE PRINCIPAL loader;
GRANT USE CATALOG ON CATALOG main TO loader;
GRANT USE SCHEMA ON SCHEMA s TO loader;
GRANT SELECT, MODIFY ON TABLE r TO loader;
GRANT SELECT ON TABLE log TO loader;
--as loader
INSERT INTO main.s.r (id) SELECT * FROM main.s.log;
INSERT INTO main.s.log VALUES (1);
--! MODIFY
INSERT INTO main.s.r (id) SELECT i FROM main.s.v;
--! does not exist
DELETE FROM main.s.r WHERE id IN (SELECT i FROM main.s.v);
--! does not exist
UPDATE main.s.log SET id = 1;
--! MODIFY
MERGE INTO main.s.log USING main.s.r ON true WHEN NOT MATCHED THEN INSERT *;
--! MODIFY
TRUNCATE TABLE main.s.log;
--! MODIFY
REORG TABLE main.s.log APPLY (PURGE);
--! MODIFY
