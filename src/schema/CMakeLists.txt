tarn_library(schema USES base)
