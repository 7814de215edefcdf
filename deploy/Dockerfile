# From the repository's root: docker build -f deploy/Dockerfile -t mcpdex .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --bin mcpdex --bin mcpdex-publisher --bin mcpdex-client

FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/* \
    && useradd --system mcpdex && install -d -o mcpdex /data
COPY --from=build /source/target/release/mcpdex /source/target/release/mcpdex-publisher \
    /source/target/release/mcpdex-client /usr/local/bin/
USER mcpdex
ENV MCPDEX_DATA=/data XDG_CACHE_HOME=/data/cache MCPDEX_LISTEN=0.0.0.0:8080
VOLUME /data
EXPOSE 8080
ENTRYPOINT ["mcpdex"]
CMD ["serve"]
