-- Connections and foreign catalogs. No statement here reaches a remote.
CREATE CONNECTION Horizon TYPE ICEBERG_REST
  OPTIONS (URI 'http://127.0.0.1:1/api/', warehouse 'gold', token 'hush') COMMENT 'theirs';
CREATE CONNECTION horizon TYPE ICEBERG_REST OPTIONS (uri 'http://127.0.0.1:1');
--! already exists
CREATE CONNECTION IF NOT EXISTS horizon TYPE iceberg_rest OPTIONS (uri 'http://127.0.0.1:1');
CREATE CONNECTION polaris TYPE ICEBERG_REST OPTIONS (uri 'http://127.0.0.1:1', credential 'id:hush',
  'oauth2-server-uri' 'http://127.0.0.1:1/token', scope 'PRINCIPAL_ROLE:ALL');
--restart
SHOW CONNECTIONS;
--> name | connection_type | options | owner | comment
--> Horizon | ICEBERG_REST | [token=(secret), uri=http://127.0.0.1:1/api/, warehouse=gold] | admin | theirs
--> polaris | ICEBERG_REST | [client_id=id, client_secret=(secret), oauth2_server_uri=*] | admin | NULL

CREATE CONNECTION bad TYPE MYSQL OPTIONS (host 'h');
--! of the TYPE ICEBERG_REST
CREATE CONNECTION bad TYPE ICEBERG_REST OPTIONS (token 'hush');
--! needs the option uri
CREATE CONNECTION bad TYPE ICEBERG_REST OPTIONS (uri 'https://c.invalid', password 'hush');
--! no option password
CREATE CONNECTION bad TYPE ICEBERG_REST OPTIONS (uri 'file:///etc');
--! not a plain http or https URL
CREATE CONNECTION bad TYPE ICEBERG_REST OPTIONS (uri 'https://me:hush@c.invalid');
--! not a plain http or https URL
CREATE CONNECTION bad TYPE ICEBERG_REST OPTIONS (uri '/');
--! not a plain http or https URL
CREATE CONNECTION bad TYPE ICEBERG_REST OPTIONS (uri 'http://c.invalid', token 'hush');
--! unencrypted
CREATE CONNECTION bad TYPE ICEBERG_REST OPTIONS (uri 'https://c.invalid', token 'a\nb');
--! not one line
CREATE CONNECTION bad TYPE ICEBERG_REST OPTIONS (uri 'https://c.invalid', token 'a', client_secret 'b');
--! more than one way
CREATE CONNECTION bad TYPE ICEBERG_REST OPTIONS (uri 'https://c.invalid', client_id 'a');
--! needs client_secret
CREATE CONNECTION bad TYPE ICEBERG_REST OPTIONS (uri 'https://c.invalid', timeout '1h');
--! out of range

CREATE FOREIGN CATALOG theirs USING CONNECTION horizon OPTIONS (authorized_paths '${lake}/t');
--! needs the option storage_root
CREATE FOREIGN CATALOG theirs USING CONNECTION horizon OPTIONS (storage_root '${lake}/root');
--! needs the option authorized_paths
CREATE FOREIGN CATALOG theirs USING CONNECTION horizon
  OPTIONS (authorized_paths '${lake}/t', storage_root '${lake}/root');
--! lake/t, which is in no external location
CREATE EXTERNAL LOCATION lake URL '${lake}';
CREATE FOREIGN CATALOG theirs USING CONNECTION horizon
  OPTIONS (authorized_paths '${lake}/t', storage_root '${storage}/root');
--! storage_root names
CREATE FOREIGN CATALOG theirs USING CONNECTION horizon
  OPTIONS (authorized_paths '${lake}/t', storage_root '${lake}/a/root');
--! overlaps the Delta table
CREATE FOREIGN CATALOG theirs USING CONNECTION absent
  OPTIONS (authorized_paths '${lake}/t', storage_root '${lake}/root');
--! CONNECTION absent does not exist
CREATE FOREIGN CATALOG theirs USING CONNECTION horizon COMMENT 'linked'
  OPTIONS (authorized_paths '${lake}/t, ${lake}/u/', storage_root '${lake}/root');
ALTER CATALOG theirs OPTIONS (allowed_namespaces 'gold, raw.eu');
ALTER CATALOG theirs OPTIONS (storage_root '${lake}/other');
--! cannot change
ALTER CATALOG main OPTIONS (allowed_namespaces 'gold');
--! not foreign
REFRESH FOREIGN CATALOG main;
--! not a foreign catalog
ALTER CONNECTION horizon RENAME TO snow;
DESCRIBE CATALOG theirs;
--> info_name | info_value
--> Catalog Name | theirs
--> Comment | linked
--> Owner | admin
--> Catalog Type | Foreign
--> Connection Name | snow
--> Warehouse | *
--> Authorized Paths | ${lake}/t,${lake}/u
--> Storage Root | ${lake}/root
--> Allowed Namespaces | gold,raw.eu
DROP CONNECTION snow;
--! is used by CATALOG theirs
DROP EXTERNAL LOCATION lake;
--! which a foreign catalog uses
CREATE SCHEMA main.s;
CREATE EXTERNAL TABLE main.s.t (id INT) USING ICEBERG LOCATION '${lake}/root';
--! overlaps the sanitised copies

-- Only a privileged principal chooses hosts, and uses only the locations that it is granted.
CREATE USER ann;
GRANT CREATE CATALOG ON METASTORE TO ann;
ALTER CONNECTION polaris OWNER TO ann;
--as ann
SHOW CONNECTIONS;
--> name | connection_type | options | owner | comment
--> polaris | * | * | ann | NULL
DESCRIBE CONNECTION snow;
--! does not exist
CREATE CONNECTION mine TYPE ICEBERG_REST OPTIONS (uri 'http://127.0.0.1:1');
--! lacks CREATE CONNECTION
ALTER CONNECTION polaris OPTIONS (uri 'http://127.0.0.1:2');
--! lacks CREATE CONNECTION
CREATE FOREIGN CATALOG hers USING CONNECTION polaris
  OPTIONS (authorized_paths '${lake}/t', storage_root '${lake}/root');
--! in no external location that you may use
--as admin
GRANT CREATE CONNECTION ON METASTORE TO ann;
GRANT USE CONNECTION ON CONNECTION snow TO ann;
GRANT CREATE EXTERNAL TABLE ON EXTERNAL LOCATION lake TO ann;
--as ann
CREATE FOREIGN CATALOG hers USING CONNECTION snow
  OPTIONS (authorized_paths '${lake}/t', storage_root '${lake}/root');
--! lacks CREATE FOREIGN CATALOG
CREATE FOREIGN CATALOG hers USING CONNECTION polaris
  OPTIONS (authorized_paths '${lake}/t', storage_root '${lake}/root');
--! lacks CREATE FOREIGN SECURABLE
CREATE CONNECTION glue TYPE ICEBERG_REST OPTIONS (uri 'http://127.0.0.1:1', aws_region 'eu-west-1');
--! own identity
-- New options replace the old, so a secret never goes to a new host.
ALTER CONNECTION polaris OPTIONS (uri 'http://127.0.0.1:2');
DESCRIBE CONNECTION polaris;
--> name | connection_type | options | owner | comment
--> polaris | ICEBERG_REST | [uri=http://127.0.0.1:2] | ann | NULL
--as admin
GRANT CREATE FOREIGN SECURABLE ON EXTERNAL LOCATION lake TO ann;
CREATE FOREIGN CATALOG his USING CONNECTION polaris
  OPTIONS (authorized_paths '${lake}/t', storage_root '${lake}/root');
--as ann
ALTER CONNECTION polaris OPTIONS (uri 'http://127.0.0.1:3');
--! a catalog that ann does not manage
ALTER CONNECTION polaris OPTIONS (uri 'http://127.0.0.1:2', token 'new');
CREATE FOREIGN CATALOG hers USING CONNECTION polaris
  OPTIONS (authorized_paths '${lake}/t', storage_root '${lake}/root');
CREATE SCHEMA hers.s;
--! hers is read-only: it is a foreign catalog
DROP CATALOG hers;
--as admin
DROP CATALOG theirs;
DROP CONNECTION snow;
DROP CONNECTION snow;
--! does not exist
DROP CONNECTION IF EXISTS snow;
