find_library(SQLITE sqlite3 REQUIRED)
tarn_library(metastore USES base LIBRARIES ${SQLITE})
