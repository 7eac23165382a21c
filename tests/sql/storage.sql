-- Storage credentials and external locations. No statement here reaches a cloud.
CREATE STORAGE CREDENTIAL minio TYPE S3
  OPTIONS (ENDPOINT 'http://127.0.0.1:1', access_key_id 'id', secret_access_key 'hush') COMMENT 'ours';
CREATE STORAGE CREDENTIAL MINIO TYPE S3;
--! already exists
CREATE STORAGE CREDENTIAL IF NOT EXISTS minio TYPE S3;
CREATE STORAGE CREDENTIAL bad TYPE FTP;
--! the types are S3
CREATE STORAGE CREDENTIAL bad TYPE S3 OPTIONS (password 'x');
--! no option 'password'
CREATE STORAGE CREDENTIAL bad TYPE S3 OPTIONS (access_key_id 'x');
--! needs secret_access_key
CREATE EXTERNAL LOCATION cloud URL 's3a://bucket/sales/' WITH (STORAGE CREDENTIAL minio);
CREATE EXTERNAL LOCATION disk URL '${lake}' COMMENT 'local';
--restart
DESCRIBE STORAGE CREDENTIAL minio;
--> name | type | options | owner | comment
--> minio | S3 | access_key_id=(secret), endpoint=http://127.0.0.1:1, secret_access_key=(secret) | admin | ours
SHOW EXTERNAL LOCATIONS;
--> name | url | credential_name | owner | comment
--> cloud | s3://bucket/sales | minio | admin | NULL
--> disk | file:* | NULL | admin | local

CREATE EXTERNAL LOCATION inside URL 's3://bucket/sales/eu' WITH (CREDENTIAL minio);
--! overlaps EXTERNAL LOCATION cloud
CREATE EXTERNAL LOCATION above URL 's3://bucket' WITH (CREDENTIAL minio);
--! overlaps EXTERNAL LOCATION cloud
CREATE EXTERNAL LOCATION climbing URL 's3://bucket/x/../sales' WITH (CREDENTIAL minio);
--! two dots
CREATE EXTERNAL LOCATION mixed URL '${storage}/x' WITH (CREDENTIAL minio);
--! opens s3:// URLs
CREATE EXTERNAL LOCATION sibling URL 's3://bucket/sales2' WITH (CREDENTIAL minio);
ALTER EXTERNAL LOCATION sibling SET URL 's3://bucket/sales/x';
--! overlaps
ALTER EXTERNAL LOCATION sibling SET URL 's3://bucket/sales3';
ALTER EXTERNAL LOCATION sibling RENAME TO third;
ALTER STORAGE CREDENTIAL minio RENAME TO store;
DESC EXTERNAL LOCATION third;
--> name | url | credential_name | owner | comment
--> third | s3://bucket/sales3 | store | admin | NULL
DROP STORAGE CREDENTIAL store;
--! is used by EXTERNAL LOCATION cloud
DROP EXTERNAL LOCATION third;
DROP EXTERNAL LOCATION third;
--! does not exist
DROP EXTERNAL LOCATION IF EXISTS third;

CREATE USER ann;
--as ann
SHOW STORAGE CREDENTIALS;
--> name | type | options | owner | comment
DESCRIBE EXTERNAL LOCATION cloud;
--! does not exist
ALTER STORAGE CREDENTIAL store SET OPTIONS (region 'x');
--! does not exist
DROP EXTERNAL LOCATION cloud;
--! does not exist
CREATE STORAGE CREDENTIAL hers TYPE S3 OPTIONS (access_key_id 'a', secret_access_key 'b');
--! GRANT CREATE STORAGE CREDENTIAL ON METASTORE
CREATE EXTERNAL LOCATION hers URL 's3://hers';
--! GRANT CREATE EXTERNAL LOCATION ON METASTORE
--as admin
GRANT CREATE STORAGE CREDENTIAL, CREATE EXTERNAL LOCATION ON METASTORE TO ann;
--as ann
CREATE STORAGE CREDENTIAL hers TYPE S3 OPTIONS (role_arn 'arn:aws:iam::123456789012:role/r');
--! the server's own identity is for admins
CREATE STORAGE CREDENTIAL hers TYPE S3 OPTIONS (endpoint 'http://127.0.0.1:1', access_key_id 'a', secret_access_key 'b');
--! is for admins
CREATE EXTERNAL LOCATION hers URL '${storage}/x';
--! is for admins
CREATE EXTERNAL LOCATION hers URL 's3://hers' WITH (CREDENTIAL store);
--! does not exist
CREATE STORAGE CREDENTIAL hers TYPE S3 OPTIONS (access_key_id 'a', secret_access_key 'b');
CREATE EXTERNAL LOCATION hers URL 's3://bucket' WITH (CREDENTIAL hers);
--! overlaps another external location
CREATE EXTERNAL LOCATION hers URL 's3://hers' WITH (CREDENTIAL hers);
ALTER EXTERNAL LOCATION hers SET STORAGE CREDENTIAL store;
--! does not exist
SHOW EXTERNAL LOCATIONS;
--> name | url | credential_name | owner | comment
--> hers | s3://hers | hers | ann | NULL
DROP EXTERNAL LOCATION hers FORCE;
--! FORCE is for admins
DROP EXTERNAL LOCATION hers;
DROP STORAGE CREDENTIAL hers;
CREATE STORAGE CREDENTIAL hers TYPE AZURE OPTIONS (connection_string 'x');
--! is for admins
CREATE STORAGE CREDENTIAL hers TYPE GCS OPTIONS (service_account_key '{}');
--! is for admins
