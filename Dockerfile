# Both images must be of one Debian release.
ARG BUILDER=rust:1-bookworm
ARG BASE=debian:bookworm-slim

FROM ${BUILDER} AS build
WORKDIR /src
COPY . .
RUN cargo install --locked --path . --root /out && strip /out/bin/keybell && deploy/notices >/out/NOTICES

FROM ${BASE}
# The user is that of Redis's image, so its volumes open as they are.
# Debian 12's redis-tools (BSD licence) has redis-cli, and a program that is Sentinel when it is called so.
RUN groupadd --system --gid 999 redis \
    && useradd --system --gid redis --uid 999 --home-dir /data redis \
    && apt-get update \
    && apt-get install --yes --no-install-recommends redis-tools \
    && ln --symbolic /usr/bin/redis-check-rdb /usr/local/bin/redis-sentinel \
    && apt-get clean \
    && rm -rf /var/lib/apt/lists/* /var/lib/redis /usr/bin/redis-benchmark \
    && install --directory --owner redis --group redis /data
COPY deploy/image/ /usr/local/bin/
COPY --from=build /out/bin/keybell /usr/local/bin/
COPY --from=build /src/LICENSE /out/NOTICES /usr/share/doc/keybell/

USER 999:999
VOLUME /data
WORKDIR /data
EXPOSE 6379
HEALTHCHECK --interval=5s --timeout=10s --start-period=5m CMD ["keybell-health"]
ENTRYPOINT ["docker-entrypoint.sh"]
CMD ["keybell"]
