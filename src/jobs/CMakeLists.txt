tarn_library(jobs USES base engine maintain catalog derived)
