find_library(SQLITE sqlite3 REQUIRED)
find_library(PQ pq REQUIRED)
tarn_library(metastore USES base LIBRARIES ${SQLITE} ${PQ})
