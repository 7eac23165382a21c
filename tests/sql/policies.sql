CREATE USER ann;
CREATE USER bob;
CREATE USER olga;
CREATE GROUP hr;
ALTER GROUP hr ADD USER bob;
CREATE SCHEMA s;
CREATE SCHEMA private;
GRANT USE CATALOG ON CATALOG main TO `account users`;
GRANT USE SCHEMA, CREATE TABLE ON SCHEMA s TO `account users`;
GRANT SELECT, MODIFY ON SCHEMA s TO ann;
GRANT SELECT ON SCHEMA s TO bob;
CREATE TABLE private.regions AS SELECT * FROM VALUES ('ann', 'eu'), ('bob', 'us'), ('admin', 'eu'), ('admin', 'us') AS v (who, region);
CREATE FUNCTION private.mine(region STRING) RETURN EXISTS (SELECT 1 FROM private.regions r WHERE who = current_user() AND r.region = mine.region);
CREATE FUNCTION private.hide(ssn STRING, shown INT) RETURN CASE WHEN is_account_group_member('hr') THEN ssn ELSE concat('###', right(ssn, shown)) END;

-- A table has its policy from its first moment, and readers need no right to the functions or to
-- what those look up.
CREATE TABLE s.d (id INT, region STRING, ssn STRING NOT NULL MASK private.hide USING COLUMNS (1))
  WITH ROW FILTER private.mine ON (region) TBLPROPERTIES ('delta.columnMapping.mode' = 'name');
INSERT INTO s.d VALUES (1, 'eu', 'SECRET-1'), (2, 'us', 'SECRET-2'), (99, 'asia', 'SECRET-3');
CREATE TABLE s.i (id INT, region STRING, ssn STRING) USING ICEBERG PARTITIONED BY (ssn);
INSERT INTO s.i VALUES (1, 'eu', 'SECRET-1'), (2, 'us', 'SECRET-2'), (99, 'asia', 'SECRET-3');
ALTER TABLE s.i SET ROW FILTER private.mine ON (REGION);
ALTER TABLE s.i ALTER COLUMN ssn SET MASK private.hide USING COLUMNS (id);
CREATE VIEW s.v AS SELECT * FROM s.d;
SELECT * FROM s.d ORDER BY id;
--> id | region | ssn
--> 1 | eu | ###1
--> 2 | us | ###2
--as bob
SELECT * FROM s.d UNION ALL SELECT * FROM s.i UNION ALL SELECT * FROM s.v;
--> id | region | ssn
--> 2 | us | SECRET-2
--> 2 | us | SECRET-2
--> 2 | us | SECRET-2
--as ann
SELECT * FROM s.d UNION ALL SELECT * FROM s.i UNION ALL SELECT * FROM s.v;
--> id | region | ssn
--> 1 | eu | ###1
--> 1 | eu | ###1
--> 1 | eu | ###1

-- Neither a condition, an error nor an aggregate meets a raw value.
SELECT count(*) AS n FROM s.i WHERE ssn = 'SECRET-1';
--> n
--> 0
SELECT max(id) AS id, count(*) AS n FROM s.d;
--> id | n
--> 1 | 1
SELECT * FROM s.i WHERE CAST(ssn AS INT) > 0;
--! ###1
CREATE TABLE s.copy AS SELECT * FROM s.i;
MERGE INTO s.copy t USING s.d ON false WHEN NOT MATCHED THEN INSERT *;
SELECT DISTINCT * FROM s.copy;
--> id | region | ssn
--> 1 | eu | ###1

-- MODIFY adds rows. All else that meets the raw rows is for who could drop the policy.
INSERT INTO s.d VALUES (4, 'eu', 'SECRET-4'), (5, 'us', 'SECRET-5');
UPDATE s.d SET region = ssn;
--! has a row filter or a mask
--! GRANT MANAGE ON TABLE main.s.d TO ann
DELETE FROM s.i WHERE ssn LIKE 'S%';
--! has a row filter or a mask
MERGE INTO s.d t USING s.copy c ON t.id = c.id WHEN MATCHED THEN DELETE;
--! has a row filter or a mask
INSERT OVERWRITE s.d VALUES (1, 'eu', '');
--! has a row filter or a mask
INSERT INTO s.d REPLACE WHERE ssn = 'SECRET-1' VALUES (1, 'eu', 'SECRET-1');
--! has a row filter or a mask
TRUNCATE TABLE s.i;
--! has a row filter or a mask
RESTORE TABLE s.d TO VERSION AS OF 1;
--! has a row filter or a mask
ALTER TABLE s.d ADD CONSTRAINT guess CHECK (ssn < 'T');
--! row filter or a mask
ALTER TABLE s.d RENAME COLUMN ssn TO other;
--! MANAGE
CREATE OR REPLACE TABLE s.d (id INT);
--! MANAGE
ALTER TABLE s.d DROP ROW FILTER;
--! GRANT MANAGE ON TABLE main.s.d TO ann

-- A query of a table sees its copies, so no one may rewrite the table from one.
--as admin
CREATE OR REPLACE TABLE s.i USING ICEBERG AS SELECT * FROM s.i;
--! cannot rewrite main.s.i from a query of itself
INSERT OVERWRITE s.d SELECT * FROM s.v;
--! cannot rewrite main.s.d from a query of itself
DELETE FROM s.i WHERE id NOT IN (SELECT min(id) FROM s.i GROUP BY region);
--! cannot rewrite main.s.i from a query of itself
MERGE INTO s.i t USING s.i u ON t.id = u.id WHEN MATCHED THEN UPDATE SET *;
--! cannot rewrite main.s.i from a query of itself
INSERT INTO s.i SELECT * FROM s.i WHERE false;

-- Policies follow columns and tables through renames, into the past, and over a restart.
--as admin
UPDATE s.d SET id = 40 WHERE ssn = 'SECRET-4';
OPTIMIZE s.d;
VACUUM s.d;
ALTER TABLE s.d RENAME COLUMN ssn TO code;
ALTER TABLE s.d RENAME COLUMN region TO ssn;
ALTER TABLE s.d ADD COLUMN late STRING;
ALTER TABLE s.d ALTER COLUMN late SET MASK private.hide USING COLUMNS (2);
ALTER TABLE s.i RENAME COLUMN ssn TO code;
ALTER TABLE s.i RENAME TO s.j;
--restart
SELECT table_name, column_name, mask_name, using_columns FROM main.information_schema.column_masks ORDER BY 1, 2;
--> table_name | column_name | mask_name | using_columns
--> d | code | main.private.hide | 1
--> d | late | main.private.hide | 2
--> j | code | main.private.hide | id
SELECT table_name, filter_name, target_columns FROM main.information_schema.row_filters ORDER BY 1;
--> table_name | filter_name | target_columns
--> d | main.private.mine | ssn
--> j | main.private.mine | region
--as ann
SELECT * FROM s.d ORDER BY id;
--> id | ssn | code | late
--> 1 | eu | ###1 | NULL
--> 40 | eu | ###4 | NULL
SELECT * FROM s.d VERSION AS OF 1;
--> id | region | ssn
--> 1 | eu | ###1
SELECT code FROM s.j;
--> code
--> ###1
--as bob
SELECT id FROM s.d ORDER BY id;
--> id
--> 2
--> 5

-- A change of group or of mapping table holds for the next statement.
--as admin
ALTER GROUP hr REMOVE USER bob;
INSERT INTO private.regions VALUES ('bob', 'asia');
--as bob
SELECT id, code FROM s.j ORDER BY id;
--> id | code
--> 2 | ###-2
--> 99 | ###SECRET-3

-- Whatever cannot be bound shuts the table.
--as admin
ALTER TABLE private.regions RENAME TO private.away;
SELECT * FROM s.j;
--! the policy of main.s.j cannot be applied
--! private.regions
ALTER TABLE private.away RENAME TO private.regions;
CREATE FUNCTION private.yes() RETURN true;
ALTER TABLE private.regions SET ROW FILTER private.yes ON ();
SELECT * FROM s.j;
--! cannot look up main.private.regions
ALTER TABLE private.regions DROP ROW FILTER;
ALTER FUNCTION private.mine OWNER TO olga;
SELECT * FROM s.j;
--! the policy of main.s.j cannot be applied
ALTER FUNCTION private.mine OWNER TO admin;
DROP FUNCTION private.hide;
CREATE FUNCTION private.hide(ssn STRING, shown INT) RETURN ssn;
SELECT * FROM s.j;
--! FUNCTION main.private.hide has been dropped
ALTER TABLE s.j ALTER COLUMN code DROP MASK;
SELECT code FROM s.j WHERE id = 1;
--> code
--> SECRET-1
ALTER TABLE s.j DROP COLUMN region;
--! row filter
ALTER TABLE s.j ADD COLUMN team STRING;
ALTER TABLE s.j SET ROW FILTER private.mine ON (team);
CREATE TABLE s.late (id INT);
INSERT INTO s.late VALUES (1);
ALTER TABLE s.late ADD COLUMN team STRING;
ALTER TABLE s.late SET ROW FILTER private.mine ON (team);
SELECT * FROM s.late VERSION AS OF 1;
--! this version has no column team

-- A policy that could not be applied is refused.
ALTER TABLE s.copy SET ROW FILTER private.mine ON (absent);
--! no column absent
ALTER TABLE s.copy SET ROW FILTER private.mine ON ();
--! takes 1 argument(s), and would be given 0
ALTER TABLE s.copy SET ROW FILTER private.mine ON (current_user());
--! Syntax error
ALTER TABLE s.copy SET ROW FILTER private.hide ON (ssn, 1);
--! must be BOOLEAN
ALTER TABLE s.copy ALTER COLUMN id SET MASK private.absent;
--! FUNCTION main.private.absent does not exist
ALTER TABLE s.v SET ROW FILTER private.yes ON ();
--! Table does not exist
ALTER TABLE private.regions SET ROW FILTER private.mine ON (region);
--! cannot look up main.private.regions
CREATE FUNCTION private.lucky() RETURN rand() < 0.5;
ALTER TABLE s.copy SET ROW FILTER private.lucky ON ();
--! changes from one moment to the next
CREATE TABLE s.g (ssn STRING MASK private.hide USING COLUMNS (1), tail STRING GENERATED ALWAYS AS (right(ssn, 4)));
--! the column tail is generated from it
DESCRIBE s.g;
--! Table does not exist
--as ann
ALTER TABLE s.copy SET ROW FILTER private.yes ON ();
--! does not exist

-- A generated column gives no masked value away, in an older version or once it is unmasked.
--as admin
CREATE TABLE s.g (ssn STRING, tail STRING GENERATED ALWAYS AS (right(ssn, 4))) TBLPROPERTIES ('delta.columnMapping.mode' = 'name');
INSERT INTO s.g (ssn) VALUES ('SECRET-1');
CREATE FUNCTION private.blank(s STRING) RETURN '#';
ALTER TABLE s.g ALTER COLUMN tail SET MASK private.blank;
ALTER TABLE s.g ALTER COLUMN ssn SET MASK private.blank;
ALTER TABLE s.g ALTER COLUMN tail DROP MASK;
SELECT * FROM s.g;
--! the column tail is generated from ssn
ALTER TABLE s.g DROP COLUMN tail;
SELECT * FROM s.g;
--> ssn
--> #
SELECT * FROM s.g VERSION AS OF 1;
--! the column tail is generated from ssn

-- A mounted table takes a policy too.
CREATE FUNCTION files.raw.none() RETURN current_date() < DATE '2000-01-01';
ALTER TABLE files.raw.m SET ROW FILTER files.raw.none ON ();
SELECT count(*) AS n FROM files.raw.m;
--> n
--> 0
