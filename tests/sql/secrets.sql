-- Personal access tokens and client secrets.
CREATE USER ann;
CREATE GROUP staff;
CREATE SERVICE PRINCIPAL trino;
--> client_id | client_secret
--> =client | =first

CREATE TOKEN FOR ann LIFETIME '12 hours' COMMENT 'laptop';
--> token
--> =ann
CREATE TOKEN FOR trino;
--> token
--> =trino
SHOW TOKENS;
--> id | principal | created_at | expires_at | comment
--> =ann_id | ann | 2* | 2* | laptop
--> =trino_id | trino | 2* | 2* | NULL
CREATE TOKEN FOR staff;
--! staff is a GROUP
CREATE TOKEN FOR ann LIFETIME 'soon';
--! a lifetime is a duration
CREATE TOKEN FOR ann LIFETIME '0 days';
--! above zero
CREATE TOKEN FOR ann LIFETIME '4000 days';
--! at most 3650 days
ALTER TOKEN '${ann_id}' SET LIFETIME '30 days' COMMENT 'desktop';

-- Two secrets at a time, so that one can be rotated.
CREATE SECRET FOR trino COMMENT 'second';
--> client_id | client_secret
--> ${client} | tarn_sec_*
SHOW SECRETS FOR trino;
--> id | principal | created_at | expires_at | comment
--> =first_id | trino | * | NULL | NULL
--> * | trino | * | NULL | second
CREATE SECRET FOR trino;
--! has 2 secrets already
--! DROP SECRET '${first_id}'
CREATE SECRET FOR ann;
--! ann is a USER
DROP TOKEN '${first_id}';
--! no token has this id
DROP SECRET '${first}';
DROP SECRET IF EXISTS '${first_id}';
CREATE SECRET FOR trino LIFETIME '1 day';

-- A holder sees and drops its own, and makes none.
--restart
--token ${ann}
SHOW TOKENS;
--> id | principal | created_at | expires_at | comment
--> ${ann_id} | ann | * | * | desktop
DESCRIBE TOKEN '${ann_id}';
--> id | principal | created_at | expires_at | comment
--> ${ann_id} | ann | * | * | desktop
SHOW SECRETS;
--> id | principal | created_at | expires_at | comment
SHOW TOKENS FOR trino;
--! admin
DESCRIBE TOKEN '${trino_id}';
--! admin
DROP TOKEN '${trino_id}';
--! admin
CREATE TOKEN FOR ann;
--! admin
ALTER TOKEN '${ann_id}' SET LIFETIME '3000 days';
--! admin
DROP TOKEN '${ann}';
SHOW TOKENS;
--! not valid

-- A principal that is made again is another one.
--as admin
DROP SERVICE PRINCIPAL trino;
CREATE SERVICE PRINCIPAL trino;
SHOW TOKENS;
--> id | principal | created_at | expires_at | comment
--token ${trino}
SHOW TOKENS;
--! not valid
