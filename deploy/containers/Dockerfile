# From the root of a checkout:  docker build -f deploy/containers/Dockerfile -t gridgate .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN make build

FROM debian:12-slim
# Replicas need the same accounts, with the same uids. grid001 to grid050 are a pool that owns jobs' files.
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates curl && rm -rf /var/lib/apt/lists/* \
	&& useradd --system --uid 990 --user-group --home-dir /var/lib/gridgate --shell /usr/sbin/nologin gridgate \
	&& for n in $(seq 50); do useradd --uid $((2000 + n)) --user-group --shell /usr/sbin/nologin "$(printf grid%03d "$n")"; done
COPY --from=build /src/bin/gridgate /usr/bin/gridgate
EXPOSE 8443 2119 2170 9119
# It starts as root, and becomes the configuration's `user`.
ENTRYPOINT ["gridgate"]
CMD ["serve", "-c", "/etc/gridgate/gridgate.yaml"]
