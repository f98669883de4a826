# From the repository's root: docker build -f deploy/Dockerfile -t picket .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X github.com/picket/picket/internal/cli.Version=$VERSION" -o /picket ./cmd/picket \
    && mkdir -p /image/data /image/witness /image/tmp

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /picket /usr/local/bin/picket
COPY --from=build --chown=65532:65532 /image /
USER 65532:65532
ENV PICKET_DATA=/data/picket
ENV PICKET_WITNESS=/witness/witness
EXPOSE 7411
ENTRYPOINT ["/usr/local/bin/picket"]
CMD ["--help"]
