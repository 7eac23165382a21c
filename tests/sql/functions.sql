CREATE USER ann;
CREATE USER bob;
CREATE SCHEMA s;
GRANT USE CATALOG ON CATALOG main TO `account users`;
GRANT USE SCHEMA ON SCHEMA s TO `account users`;
CREATE TABLE s.rates AS SELECT * FROM VALUES ('a', 2), ('b', 3) AS v (code, rate);
USE s;
CREATE FUNCTION twice(x INT) RETURN x * 2;
CREATE FUNCTION rates(code STRING COMMENT 'a key') RETURNS BIGINT LANGUAGE SQL READS SQL DATA COMMENT 'A look-up'
  RETURN SELECT twice(max(rate)) FROM rates r WHERE r.code = rates.code;
CREATE FUNCTION me() RETURN current_user();
SELECT twice(twice(x)) AS a, s.rates(c) AS b, main.s.TWICE('4') AS c FROM VALUES (1, 'a'), (2, 'b'), (NULL, 'z') AS v (x, c) ORDER BY v.c;
--> a | b | c
--> 4 | 4 | 8
--> 8 | 6 | 8
--> NULL | NULL | 8
SELECT twice(sum(rate)) AS n FROM rates;
--> n
--> 10
SELECT code, rates(code) AS n FROM rates ORDER BY code;
--> code | n
--> a | 4
--> b | 6
SHOW USER FUNCTIONS LIKE 'ra*|tw*';
--> function
--> main.s.rates
--> main.s.twice
DESCRIBE FUNCTION EXTENDED twice;
--> function_desc
--> Function: main.s.twice
--> Type:     SCALAR
--> Input:    x int
--> Returns:  int
--> Owner:    admin
--> Body:     x * 2

-- Mistakes.
CREATE FUNCTION twice(x INT) RETURN x;
--! FUNCTION main.s.twice already exists
CREATE FUNCTION IF NOT EXISTS twice(x INT) RETURN x;
CREATE FUNCTION bad(x INT) RETURN y;
--! y
CREATE FUNCTION bad(x INT, X INT) RETURN 1;
--! two parameters have this name
CREATE FUNCTION bad(x INT) RETURN sum(x);
--! aggregate
CREATE FUNCTION absent.f() RETURN 1;
--! Namespace does not exist
SELECT twice(1, 2);
--! takes 1 argument
CREATE FUNCTION loop() RETURN 1;
CREATE OR REPLACE FUNCTION loop() RETURN loop();
SELECT loop();
--! is defined by itself
DROP FUNCTION loop;
DROP FUNCTION loop;
--! FUNCTION main.s.loop does not exist
DROP FUNCTION IF EXISTS loop;

-- A call takes EXECUTE, and the body runs on its owner's rights.
--as ann
SELECT s.rates('a');
--! there is no function rates
SHOW FUNCTIONS IN s;
--> function
CREATE FUNCTION s.mine() RETURN 1;
--! GRANT CREATE FUNCTION ON SCHEMA main.s TO ann
--as admin
GRANT EXECUTE ON FUNCTION s.rates TO ann;
GRANT EXECUTE ON FUNCTION s.me TO ann;
GRANT CREATE FUNCTION ON SCHEMA s TO ann;
--restart
--as ann
SELECT s.rates('a') AS n, s.me() AS me;
--> n | me
--> 4 | ann
SELECT * FROM s.rates;
--! does not exist
SELECT routine_name, data_type, routine_owner FROM main.information_schema.routines ORDER BY 1;
--> routine_name | data_type | routine_owner
--> me | string | admin
--> rates | bigint | admin
CREATE FUNCTION s.peek() RETURN SELECT max(rate) FROM s.rates;
--! does not exist
CREATE OR REPLACE FUNCTION s.me() RETURN 'admin';
--! GRANT MANAGE ON FUNCTION main.s.me TO ann
DROP FUNCTION s.me;
--! GRANT MANAGE ON FUNCTION main.s.me TO ann
CREATE FUNCTION s.mine() RETURN s.rates('b');
GRANT EXECUTE ON FUNCTION s.mine TO bob;
CREATE OR REPLACE FUNCTION s.mine() RETURN s.rates('b') + 1;
--as bob
SELECT s.mine() AS n;
--> n
--> 7

-- Giving a function away lends it none of the new owner's rights.
--as ann
ALTER FUNCTION s.mine OWNER TO admin;
--as admin
REVOKE EXECUTE ON FUNCTION s.rates FROM ann;
--as bob
SELECT s.mine() AS n;
--! there is no function rates

-- Functions go with their schema.
--as admin
DROP TABLE s.rates;
DROP SCHEMA s;
--! it holds FUNCTION main.s.me
DROP SCHEMA s CASCADE;
CREATE SCHEMA s;
SHOW FUNCTIONS IN s;
--> function
