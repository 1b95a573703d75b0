# The runtime image needs a POSIX shell with od and tr, for generate-passwords.
ARG GO_IMAGE=golang:1.26-alpine
ARG RUNTIME_IMAGE=alpine:3.22

FROM ${GO_IMAGE} AS build
WORKDIR /src
ENV CGO_ENABLED=0 GOTOOLCHAIN=auto GOWORK=off
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN go build -tags kustomize_disable_go_plugin_support -trimpath -o /out/decklog ./services/decklog

FROM ${RUNTIME_IMAGE}
COPY --from=build /out/decklog /usr/local/bin/decklog
COPY deploy/generate-passwords /usr/local/bin/generate-passwords
# A new volume takes its owner and mode from the directory that it covers.
RUN chmod 755 /usr/local/bin/generate-passwords \
    && own="/var/lib/decklog /var/lib/passwords /var/lib/agent /var/cache/agent /var/lib/builder /var/cache/builder" \
    && mkdir -p $own \
    && chown 65532:65532 $own \
    && chmod 700 $own \
    && chmod 750 /var/lib/passwords
ENV DECKLOG_DATA_DIR=/var/lib/decklog
USER 65532:65532
ENTRYPOINT ["decklog"]
