tarn_library(reverse USES table publish)
