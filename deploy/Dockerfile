# From the top of the checkout: docker build -f deploy/Dockerfile -t smolder:0.1.0 .
ARG BASE=debian:12-slim

FROM ${BASE} AS build
WORKDIR /src
# By itself, so that a change to the sources does not install the compilers again.
COPY scripts/install-deps scripts/
RUN scripts/install-deps build deb
COPY . .
RUN make deb

FROM ${BASE}
RUN --mount=type=bind,from=build,source=/src/build,target=/mnt \
    apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        /mnt/smolder_*.deb ca-certificates libdebuginfod1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 4747 --user-group --home-dir /var/lib/smolder --shell /usr/sbin/nologin smolder \
    && install -d -m 700 -o smolder -g smolder /var/lib/smolder

# The server needs no rights. The agent is run with --user 0, since only root keeps capabilities.
USER 4747:4747
ENV SMOLDER_DATA=/var/lib/smolder SMOLDER_LISTEN=0.0.0.0:4747
EXPOSE 4747
ENTRYPOINT ["smolder"]
CMD ["serve"]
