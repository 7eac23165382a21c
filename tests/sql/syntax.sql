/* a /* nested */ comment */ select 1;
--> 1
--> 1
SELECT 2 AS `after a no-break space`;
--> after a no-break space
--> 2

FROBNICATE;
--! Syntax error at line 1, column 1: expected
SELECT
  'é', 'never closed;
--! line 2, column 8: this string is never closed

-- Any letter case, comments anywhere, backticks, and every kind of string.
cReAtE /* a; b */ CATALOG -- c;d
  `My-``Cat``` COMMENT 'it\'s ' "a \"b\" " 'c''d ' r'\n ' '\u00e9\101\U0001F600\uD83D\uDE00;';
DESC CATALOG `my-``cat```;
--> info_name    | info_value
--> Catalog Name | my-`cat`
--> Comment      | it's a "b" c'd \n éA😀😀;
--> Owner        | admin
--> Catalog Type | Regular

-- Keywords are not reserved.
CREATE SCHEMA catalog;
USE catalog;
CREATE SCHEMA IDENTIFIER('main.`a b`');
SHOW SCHEMAS;
--> databaseName
--> a b
--> catalog

-- A statement that is not well formed to its end does nothing.
DROP SCHEMA `a b` CASCADE please;
--! line 1, column 27: expected the end of the statement
SHOW SCHEMAS 'A*';
--> databaseName
--> a b
CREATE CATALOG my-cat;
--! line 1, column 18
--! `backticks`
CREATE SCHEMA IF NOT s;
--! line 1, column 22: expected EXISTS
DROP TABLE main.;
--! line 1, column 17: expected a table's name, but the statement ends
CREATE SCHEMA ``;
--! line 1, column 15: a name cannot be empty
CREATE SCHEMA IDENTIFIER('a; DROP SCHEMA b');
--! line 1, column 26: this is not a schema's name
CREATE SCHEMA s WITH DBPROPERTIES (a = 1, 'a' = 2);
--! line 1, column 43: this key is given twice
SHOW CATALOGS /* never closed;
--! line 1, column 15: this comment is never closed
SHOW CATALOGS; SHOW SCHEMAS;
--! line 1, column 16: a request holds one statement
