tarn_library(verify USES delta iceberg)
