tarn_library(sql USES base table engine maintain catalog derived query jobs)
