# One image with both programs: `klamm`, the entry point, and `klamm-operator`. The names of Kafka's
# scripts are links to `klamm`.

# Where Klamm's files come from: a stage or an image that has them in /out.
ARG FILES=build
# It brings the public CAs and the time zones.
ARG BASE=gcr.io/distroless/static-debian12:nonroot

FROM docker.io/library/rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked --package klamm --package klamm-operator \
    && scripts/image-root target/release /out \
    && rm -r target

FROM ${FILES} AS files

FROM ${BASE}
LABEL org.opencontainers.image.title="Klamm" \
      org.opencontainers.image.description="Kafka for Kubernetes, without a JVM" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY --from=files /out/ /
ENV PATH=/usr/local/bin
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
ENTRYPOINT ["klamm"]
