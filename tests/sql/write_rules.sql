CREATE SCHEMA s;
USE s;

-- A value is converted as CAST does it: it may be rounded or cut, but must not overflow.
CREATE TABLE v (i INT, b TINYINT, m DECIMAL(5, 2), d DATE, t STRING, c CHAR(3), w VARCHAR(3), l ARRAY<STRUCT<x: INT>>);
INSERT INTO v VALUES (1.0, '-128', 0.1e0, TIMESTAMP '2024-01-01 00:00:00', 1e10, 'é', 'ab   ', array(struct(2L)));
SELECT i, b, m, d, t, concat(c, '.') AS c, concat(w, '.') AS w, l[0].x AS x FROM v;
--> i | b    | m    | d          | t      | c    | w    | x
--> 1 | -128 | 0.10 | 2024-01-01 | 1.0E10 | é  . | ab . | 2
INSERT OVERWRITE v (i, b, m, d, l) VALUES
  (1.9, 127.9, 1.005, TIMESTAMP '1969-12-31 23:59:59', array(struct(0.5))),
  (-1.9e0, -128.9, -1.005e0, '2024-01-01 23:59:59', NULL),
  (3, 0, 6e-5, NULL, NULL);
SELECT i, b, m, d, l[0].x AS x FROM v ORDER BY i;
--> i  | b    | m     | d          | x
--> -1 | -128 | -1.01 | 2024-01-01 | NULL
--> 1  | 127  | 1.01  | 1969-12-31 | 0
--> 3  | 0    | 0.00  | NULL       | NULL
UPDATE v SET m = m * 1.5;
SELECT m FROM v WHERE i = 1;
--> m
--> 1.52
INSERT INTO v (i) VALUES ('1.5');
--! the value 1.5 does not fit column i
INSERT INTO v (i) VALUES (double('NaN'));
--! does not fit column i
INSERT INTO v (i) VALUES (2147483648);
--! does not fit column i
INSERT INTO v (b) VALUES (128);
--! does not fit column b
INSERT INTO v (m) VALUES (999.995);
--! does not fit column m
INSERT INTO v (d) VALUES ('2024-02-30');
--! does not fit column d
INSERT INTO v (w) VALUES ('abcd');
--! too long for column w
INSERT INTO v (l) VALUES (array(struct(1e10)));
--! does not fit column l.element.x
INSERT INTO v (i) VALUES (true);
--! cannot store boolean in column i

-- Each row of VALUES is converted by itself.
INSERT OVERWRITE v (t) VALUES ('007'), (8), (NULL);
SELECT t FROM v WHERE t IS NOT NULL ORDER BY t;
--> t
--> 007
--> 8

-- No row of VALUES takes its decimals or its parts' types from another.
CREATE TABLE apart (t STRING, l ARRAY<STRING>, v VARIANT);
INSERT INTO apart VALUES (1, array('007'), 1.5), (2.50, array(8), array(-0.05, 0.25)::variant), (3.1, array(0.5), 'a:.5');
SELECT t, l[0] AS first, v FROM apart ORDER BY t;
--> t    | first | v
--> 1    | 007   | 1.5
--> 2.50 | 8     | [-0.05,0.25]
--> 3.1  | 0.5   | "a:.5"

-- A CHAR is compared with a constant as if both were padded.
CREATE TABLE padded (id INT, c CHAR(3)) PARTITIONED BY (c);
INSERT INTO padded VALUES (1, 'a'), (2, 'b'), (3, 'é'), (4, 'abc');
DELETE FROM padded WHERE c = 'b';
INSERT OVERWRITE padded PARTITION (c = 'a') VALUES (5);
UPDATE padded SET id = -id WHERE c IN ('é', NULL) OR c = 'abc  ';
SELECT id, c = 'a' AS same, string(c) = 'a' AS as_string, c <= 'a' AS before FROM (SELECT * FROM padded) ORDER BY id;
--> id | same  | as_string | before
--> -4 | false | false     | false
--> -3 | false | false     | false
--> 5  | true  | false     | true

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
