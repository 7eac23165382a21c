-- Views, and whose rights they run on.
CREATE SCHEMA s;
CREATE USER ann;
CREATE USER bob;
GRANT USE CATALOG ON CATALOG main TO `account users`;
GRANT USE SCHEMA, CREATE TABLE ON SCHEMA s TO `account users`;
USE s;
CREATE TABLE t (id INT, note STRING, pay INT) USING ICEBERG;
INSERT INTO t VALUES (1, '10', 5), (2, 'hidden', 6);
INSERT INTO t VALUES (3, '30', 7);
CREATE TABLE secret AS SELECT 'hidden' AS word;
GRANT SELECT ON TABLE t TO ann;

CREATE VIEW v (k COMMENT 'the key', twice) COMMENT 'about' AS SELECT id, pay * 2 FROM t;
USE CATALOG files;
SELECT v.k, twice FROM main.s.v WHERE k = 3;
--> k | twice
--> 3 | 14
USE main.s;
EXPLAIN SELECT * FROM v WHERE k = 3;
--> plan
--> Scan main.s.t: 1 of 2 files, *
CREATE VIEW v AS SELECT 1;
--! already exists
CREATE VIEW IF NOT EXISTS v AS SELECT 1 AS other;
CREATE OR REPLACE VIEW t AS SELECT 1 AS other;
--! already exists
CREATE VIEW w (a) AS SELECT 1, 2;
--! names 1 columns, and its query has 2
CREATE VIEW w AS SELECT id, id FROM t;
--! two columns named id
CREATE VIEW w AS SELECT id, count(*) n FROM t;
--! GROUP BY
SELECT * FROM v VERSION AS OF 1;
--! has no versions

-- It keeps its columns when its table changes, and does not see its reader's WITH.
CREATE OR REPLACE VIEW v AS SELECT * FROM t;
ALTER TABLE t ADD COLUMN extra INT FIRST;
WITH t AS (SELECT 9 AS id) SELECT * FROM v WHERE id = 1;
--> id | note | pay
--> 1 | 10 | 5
ALTER TABLE t DROP COLUMN pay;
SELECT * FROM v;
--! in main.s.v: it no longer has the column pay

-- No view can be its own source.
ALTER VIEW v AS SELECT id FROM t;
CREATE VIEW w AS SELECT * FROM v;
ALTER VIEW v AS SELECT * FROM w;
--! would be defined by itself
DROP VIEW v;
ALTER VIEW w RENAME TO v;
SELECT * FROM v;
--! main.s.v is defined by itself
DROP VIEW v;

-- A reader needs the view alone, and it is still the current user.
--as ann
CREATE VIEW s.leak AS SELECT * FROM s.secret;
--! does not exist
CREATE VIEW s.v AS SELECT id, note, current_user() AS who FROM s.t WHERE length(md5(id || 'x')) * id <> 64;
GRANT SELECT ON VIEW s.v TO bob;
--as bob
SELECT * FROM s.v ORDER BY id;
--> id | note | who
--> 1 | 10 | bob
--> 3 | 30 | bob
SELECT * FROM s.t;
--! does not exist
CREATE OR REPLACE VIEW s.v AS SELECT 1 AS x;
--! bob lacks MANAGE
-- A condition that would fail on a row which the view leaves out never sees it.
SELECT count(*) n FROM s.v WHERE parse_json(note) IS NULL;
--> n
--> 0
EXPLAIN SELECT * FROM s.v WHERE note = 'hidden';
--> plan
--> Scan a table on its view's or function's rights

-- It has only the rights that its owner has now.
--as admin
REVOKE SELECT ON TABLE s.t FROM ann;
--as bob
SELECT * FROM s.v;
--! in main.s.v

-- Giving it away lends it nobody's rights, nor does its owner's end.
--as ann
ALTER VIEW s.v OWNER TO admin;
--as bob
SELECT * FROM s.v;
--! in main.s.v
--as admin
DROP USER ann;
--as bob
SELECT * FROM s.v;
--! a principal that no longer exists
--as admin
ALTER VIEW s.v OWNER TO admin;
--restart
--as bob
SELECT count(*) n FROM s.v;
--> n
--> 2
