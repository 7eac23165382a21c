tarn_library(federation USES base storage iceberg)
