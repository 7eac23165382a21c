tarn_library(query USES base schema table engine catalog)
