tarn_library(table USES base schema storage delta iceberg)
