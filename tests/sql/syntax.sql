-- Rows are the engines' business.
select 1;
--! does not read or write rows
/* a /* nested */ comment */ INSERT INTO t VALUES (1);
--! does not read or write rows

FROBNICATE;
--! Syntax error at line 1, column 1: expected
SELECT
  'é', 'never closed;
--! line 2, column 8: this string is never closed
