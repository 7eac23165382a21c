tarn_library(publish USES delta iceberg)
