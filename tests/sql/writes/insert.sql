CREATE TABLE t (id INT NOT NULL, name STRING, day DATE) ${using} PARTITIONED BY (day) ${properties};
INSERT INTO t VALUES (1, 'a', DATE '2024-01-01'), (2, NULL, NULL);
--> num_affected_rows | num_inserted_rows
--> 2                 | 2
INSERT INTO TABLE t (day, ID) SELECT '2024-01-02', 3;
INSERT INTO t BY NAME SELECT 'd' AS NAME, 4 AS id;
INSERT INTO t PARTITION (day = '2024-01-01') VALUES (5, 'e'), (6, DEFAULT);
WITH more AS (SELECT id + 6 AS id FROM t WHERE id = 1) INSERT INTO t (id) (SELECT * FROM more);
SELECT * FROM t ORDER BY id;
--> id | name | day
--> 1  | a    | 2024-01-01
--> 2  | NULL | NULL
--> 3  | NULL | 2024-01-02
--> 4  | d    | NULL
--> 5  | e    | 2024-01-01
--> 6  | NULL | 2024-01-01
--> 7  | NULL | NULL

INSERT INTO t VALUES (8, 'h');
--! 2 values are given for 3 columns (id, name, day)
INSERT INTO t (id, nome) VALUES (8, 'h');
--! no column nome
INSERT INTO t (id, ID) VALUES (8, 8);
--! given twice
INSERT INTO t (name) VALUES ('h');
--! NOT NULL constraint violated for column id
INSERT INTO t PARTITION (name = 'h') VALUES (8, NULL);
--! name is not a partition column

INSERT OVERWRITE t PARTITION (day = '2024-01-01') VALUES (8, 'h');
INSERT INTO t REPLACE WHERE id BETWEEN 2 AND 4 VALUES (9, 'i', NULL);
--! does not pass the condition of REPLACE WHERE
INSERT INTO t REPLACE WHERE t.id BETWEEN 2 AND 4 SELECT 3, 'c', NULL;
SELECT * FROM t ORDER BY id;
--> id | name | day
--> 3  | c    | NULL
--> 7  | NULL | NULL
--> 8  | h    | 2024-01-01
INSERT OVERWRITE TABLE t SELECT id + 1, name, day FROM t WHERE name IS NOT NULL;
SELECT id FROM t ORDER BY id;
--> id
--> 4
--> 9
TRUNCATE TABLE t;
SELECT count(*) AS n FROM t;
--> n
--> 0
