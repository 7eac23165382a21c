-- Users, groups and service principals.
SHOW USERS;
--> name
--> admin
SHOW GROUPS;
--> name
--> account users
--> admins

CREATE USER `Ann@example.com`;
create user if not exists `ann@EXAMPLE.com`;
CREATE USER bob READ ONLY DEFAULT CATALOG FILES;
CREATE SERVICE PRINCIPAL trino;
--> client_id | client_secret
--> =trino | tarn_sec_*
CREATE SERVICE PRINCIPAL IF NOT EXISTS trino;
--> client_id | client_secret
SHOW SERVICE PRINCIPALS;
--> name | client_id
--> trino | ${trino}
SHOW USERS LIKE 'a*';
--> name
--> admin
--> Ann@example.com

-- The kinds share one set of names, and client ids are among them.
CREATE GROUP BOB;
--! USER bob already exists
CREATE GROUP IF NOT EXISTS bob;
--! bob is a USER, not a GROUP
CREATE USER `${trino}`;
--! SERVICE PRINCIPAL trino already exists
CREATE USER `admin `;
--! cannot be a principal's name
CREATE USER `https://login.example.com#ann`;
--! cannot be a principal's name
DROP USER trino;
--! trino is a SERVICE PRINCIPAL, not a USER
DROP USER nobody;
--! USER nobody does not exist
DROP USER IF EXISTS nobody;

-- Groups nest, and never in a circle.
CREATE GROUP engines WITH SERVICE PRINCIPAL trino;
CREATE GROUP readers WITH USER `ann@example.com`, bob GROUP engines;
CREATE GROUP staff;
ALTER GROUP staff ADD GROUP readers;
ALTER GROUP staff ADD GROUP readers;
SHOW GROUPS WITH USER `${trino}`;
--> name | directGroup
--> account users | true
--> engines | true
--> readers | false
--> staff | false
SHOW GROUPS WITH GROUP engines;
--> name | directGroup
--> readers | true
--> staff | false
ALTER GROUP engines ADD GROUP staff;
--! GROUP staff would be a member of itself
ALTER GROUP engines ADD GROUP engines;
--! GROUP engines would be a member of itself
ALTER GROUP staff ADD USER bob, nobody;
--! USER nobody does not exist
ALTER GROUP staff REMOVE USER bob;
--! USER bob is not a direct member of GROUP staff
ALTER GROUP readers REMOVE USER bob;
CREATE GROUP half WITH USER bob, nobody;
--! USER nobody does not exist
SHOW GROUPS 'half';
--> name

-- A group's pin holds for all beneath it.
ALTER GROUP staff SET READ ONLY;
ALTER SERVICE PRINCIPAL trino SET DEFAULT CATALOG files;
ALTER SERVICE PRINCIPAL trino RENAME TO presto;
--restart
DESCRIBE SERVICE PRINCIPAL presto;
--> info_name | info_value
--> Name | presto
--> Client Id | ${trino}
--> Admin | false
--> Read Only | true
--> Default Catalog | files
--> Groups | engines
DESC GROUP readers;
--> info_name | info_value
--> Name | readers
--> Admin | false
--> Read Only | true
--> Groups | staff
--> Members | `Ann@example.com`, engines
DROP GROUP readers;
ALTER SERVICE PRINCIPAL presto UNSET DEFAULT CATALOG;
DESCRIBE SERVICE PRINCIPAL presto;
--> info_name | info_value
--> Name | presto
--> Client Id | ${trino}
--> Admin | false
--> Read Only | false
--> Groups | engines
ALTER USER bob RENAME TO presto;
--! SERVICE PRINCIPAL presto already exists
ALTER USER bob SET DEFAULT CATALOG nowhere;
--! nowhere
ALTER GROUP staff SET DEFAULT CATALOG main;
--! a group has no default catalog
ALTER USER bob SET IDENTITY 'bob' FROM 'https://login.example.com';
--! trusts no such issuer
ALTER USER bob SET;
--! line 1
--! READ

-- What is built in stays, so nobody can lock the last admin out.
DROP USER admin;
--! built in
DROP GROUP `account users`;
--! built in
ALTER GROUP admins RENAME TO bosses;
--! built in
ALTER USER admin SET READ ONLY;
--! built in
ALTER GROUP admins REMOVE USER admin;
--! always in
ALTER GROUP admins ADD GROUP `account users`;
--! is everyone
ALTER GROUP `account users` ADD USER bob;
--! is everyone
ALTER GROUP staff ADD USER admin;
CREATE USER carol;

-- Others see only themselves, and change nothing.
--as carol
DESCRIBE USER carol;
--> info_name | info_value
--> Name | carol
--> Admin | false
--> Read Only | false
SHOW GROUPS WITH USER carol;
--> name | directGroup
--> account users | true
DESCRIBE USER bob;
--! admin
DESCRIBE USER nobody;
--! admin
SHOW USERS;
--! admin
SHOW GROUPS WITH USER bob;
--! admin
CREATE USER dave;
--! admin
ALTER GROUP admins ADD USER carol;
--! admin
ALTER USER carol SET READ WRITE;
--! admin
DROP USER IF EXISTS nobody;
--! admin

-- Admins are those beneath the group, for as long as they are, and a pin holds for them too.
--as admin
CREATE GROUP platform WITH USER carol, bob;
ALTER GROUP admins ADD GROUP platform;
--as bob
SHOW USERS 'bob';
--> name
--> bob
ALTER USER bob SET READ WRITE;
--! read-only
--as carol
CREATE USER dave;
ALTER GROUP platform DROP USER carol;
DROP USER dave;
--! admin
