-- Compatibility Mode's properties, locations and rights. test_compatibility.py reads the copies.
CREATE SCHEMA s;
CREATE EXTERNAL LOCATION lake URL '${lake}';
CREATE TABLE s.t TBLPROPERTIES ('delta.universalFormat.enabledFormats' = 'Compatibility',
  'delta.universalformat.compatibility.LOCATION' = '${lake}/copies/t/') AS SELECT 1 AS id;
CREATE TABLE s.u (id INT);
--listed main.s t
SHOW TBLPROPERTIES s.t;
--> key | value
--> delta.minReaderVersion | 1
--> delta.minWriterVersion | 2
--> delta.universalFormat.compatibility.location | ${lake}/copies/t/
--> delta.universalFormat.enabledFormats | Compatibility
ALTER TABLE s.t SET TBLPROPERTIES ('delta.universalFormat.compatibility.targetRefreshInterval' = 'soon');
--! targetRefreshInterval: 'soon' is not a duration
ALTER TABLE s.t SET TBLPROPERTIES ('delta.universalFormat.compatibility.refresh' = '1 HOUR');
--! is not a property of Compatibility Mode
ALTER TABLE s.t SET TBLPROPERTIES ('delta.universalFormat.compatibility.targetRefreshInterval' = '30 MINUTES');
ALTER TABLE s.t UNSET TBLPROPERTIES ('delta.universalFormat.compatibility.location');
--! Compatibility Mode needs delta.universalFormat.compatibility.location
DESCRIBE HISTORY s.t;
--> version | * | * | operation | * | * | *
--> 0 | * | * | CREATE TABLE AS SELECT | * | * | *
REFRESH TABLE s.t SYNC UNIFORM;
--restart
REFRESH TABLE s.t SYNC UNIFORM;
--> source_version | copied_files | copied_bytes | num_files | size_in_bytes
--> 0 | 0 | 0 | 1 | *

-- A location is refused at once, and the table is left as it was.
ALTER TABLE s.u SET TBLPROPERTIES ('delta.universalFormat.enabledFormats' = 'compatibility');
--! needs delta.universalFormat.compatibility.location
ALTER TABLE s.u SET TBLPROPERTIES ('delta.universalFormat.compatibility.location' = '${lake}/u');
--! does nothing while Compatibility Mode is off
CREATE TABLE s.no (id INT) TBLPROPERTIES ('delta.universalFormat.enabledFormats' = 'compatibility',
  'delta.universalFormat.compatibility.location' = '${storage}/no');
--! external location
DESCRIBE s.no;
--! does not exist
ALTER TABLE s.u SET TBLPROPERTIES ('delta.universalFormat.enabledFormats' = 'compatibility',
  'delta.universalFormat.compatibility.location' = '${lake}/copies/u');
ALTER TABLE s.u SET TBLPROPERTIES ('delta.universalFormat.compatibility.location' = '${lake}/a');
--! it is not empty
ALTER TABLE s.u SET TBLPROPERTIES ('delta.universalFormat.compatibility.location' = '${lake}/a/copy');
--! it lies in the Delta table
ALTER TABLE s.u SET TBLPROPERTIES ('delta.universalFormat.compatibility.location' = '${lake}/copies/t');
--! overlaps another Compatibility Mode copy
ALTER TABLE s.u SET TBLPROPERTIES ('delta.universalFormat.compatibility.location' = '${lake}/copies/t/in');
--! overlaps another Compatibility Mode copy
ALTER TABLE s.u SET TBLPROPERTIES ('delta.universalFormat.compatibility.location' = '${lake}/copies');
--! overlaps another Compatibility Mode copy
ALTER TABLE s.u SET TBLPROPERTIES ('delta.universalFormat.compatibility.location' = '${lake}/mounted/u');
--! mount
ALTER TABLE s.u SET TBLPROPERTIES ('delta.universalFormat.compatibility.location' = '/Volumes/main/s/none/u');
--! does not exist
SHOW TBLPROPERTIES s.u ('delta.universalFormat.compatibility.location');
--> key | value
--> * | ${lake}/copies/u
CREATE TABLE s.no LOCATION '${lake}/copies/t';
--! overlaps a Compatibility Mode copy
DROP EXTERNAL LOCATION lake;
--! holds a Compatibility Mode copy
CREATE VOLUME s.v;
ALTER TABLE s.u SET TBLPROPERTIES ('delta.universalFormat.compatibility.location' = '/Volumes/main/s/v/u');
REFRESH s.u SYNC UNIFORM;

-- Registered and Iceberg tables.
CREATE TABLE s.b LOCATION '${lake}/b' TBLPROPERTIES ('delta.universalFormat.enabledFormats' = 'compatibility',
  'delta.universalFormat.compatibility.location' = '${lake}/copies/b');
REFRESH s.b SYNC UNIFORM;
CREATE TABLE s.i USING ICEBERG TBLPROPERTIES (
  'delta.universalFormat.enabledFormats' = 'iceberg, compatibility',
  'delta.universalFormat.compatibility.location' = '${lake}/copies/i') AS SELECT 1 AS id;
REFRESH s.i SYNC UNIFORM;
DROP TABLE s.i;

-- Both formats at once: only 'iceberg' reaches the log.
ALTER TABLE s.t SET TBLPROPERTIES ('delta.enableIcebergCompatV2' = 'true',
  'delta.universalFormat.enabledFormats' = 'iceberg, compatibility');
DESCRIBE HISTORY s.t LIMIT 1;
--> version | * | * | * | operationParameters | * | *
--> 1 | * | * | * | *enabledFormats\":\"iceberg\"}* | * | *
ALTER TABLE s.t SET TBLPROPERTIES ('delta.universalFormat.enabledFormats' = 'compatibility,hudi');
--! cannot hold 'hudi'

-- A copy and a policy exclude each other, whichever comes first.
CREATE FUNCTION s.nobody(id INT) RETURN false;
ALTER TABLE s.u SET ROW FILTER s.nobody ON (id);
--! cannot be copied out
ALTER TABLE s.u UNSET TBLPROPERTIES ('delta.universalFormat.enabledFormats');
--listed main.s b t
ALTER TABLE s.u SET ROW FILTER s.nobody ON (id);
ALTER TABLE s.u SET TBLPROPERTIES ('delta.universalFormat.enabledFormats' = 'compatibility',
  'delta.universalFormat.compatibility.location' = '${lake}/copies/u');
--! cannot be copied out
CREATE TABLE s.no (id INT) WITH ROW FILTER s.nobody ON (id) TBLPROPERTIES (
  'delta.universalFormat.enabledFormats' = 'compatibility',
  'delta.universalFormat.compatibility.location' = '${lake}/copies/no');
--! cannot be copied out

-- It takes MANAGE, and the owner's right to write there, for as long as the copy lasts.
CREATE SERVICE PRINCIPAL ann;
GRANT USE CATALOG ON CATALOG main TO ann;
GRANT USE SCHEMA, CREATE TABLE, SELECT, MODIFY ON SCHEMA s TO ann;
GRANT READ FILES ON EXTERNAL LOCATION lake TO ann;
--as ann
ALTER TABLE s.t UNSET TBLPROPERTIES ('delta.universalFormat.enabledFormats');
--! ann lacks MANAGE
CREATE OR REPLACE TABLE s.t (id INT);
--! ann lacks MANAGE
CREATE TABLE s.hers AS SELECT 1 AS id;
ALTER TABLE s.hers SET TBLPROPERTIES ('delta.universalFormat.enabledFormats' = 'compatibility',
  'delta.universalFormat.compatibility.location' = '${lake}/copies/hers');
--! ann lacks WRITE FILES
--as admin
ALTER TABLE s.hers SET TBLPROPERTIES ('delta.universalFormat.enabledFormats' = 'compatibility',
  'delta.universalFormat.compatibility.location' = '${lake}/copies/hers');
--! the rights of the table's owner: ann lacks WRITE FILES
GRANT WRITE FILES ON EXTERNAL LOCATION lake TO ann;
--as ann
ALTER TABLE s.hers SET TBLPROPERTIES ('delta.universalFormat.enabledFormats' = 'compatibility',
  'delta.universalFormat.compatibility.location' = '${lake}/copies/hers');
REFRESH s.hers SYNC UNIFORM;
--as admin
REVOKE WRITE FILES ON EXTERNAL LOCATION lake FROM ann;
REFRESH s.hers SYNC UNIFORM;
--! ann lacks WRITE FILES
