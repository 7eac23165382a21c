tarn_library(sql USES base table engine catalog query)
