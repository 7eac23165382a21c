# From the archive that ./run package leaves:
#   docker build -f packaging/Dockerfile -t tarn build/dist
FROM debian:12-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --system --uid 8181 --home-dir /var/lib/tarn tarn \
 && install -d -o tarn -m 700 /var/lib/tarn
ADD tarn-*-linux-x86_64.tar.gz /opt/
RUN ln -s /opt/tarn-*/bin/tarn /usr/local/bin/tarn
USER tarn
# Beyond loopback it needs TARN_TLS_CERT and TARN_TLS_KEY, or TARN_ALLOW_PLAIN_HTTP=true.
ENV TARN_HOME=/var/lib/tarn TARN_LISTEN=0.0.0.0:8181
VOLUME /var/lib/tarn
EXPOSE 8181
ENTRYPOINT ["tarn"]
CMD ["serve"]
