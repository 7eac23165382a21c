tarn_library(sql USES base catalog)
