# Builds for the platform that it runs on, amd64 or arm64.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target,sharing=locked \
    .ci/static-binary /efs-operator

# The same binary as a file, for `docker build --target command --output FOLDER`.
FROM scratch AS command
COPY --from=build /efs-operator /

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY --from=build /efs-operator /efs-operator
# Otherwise glibc keeps what each thread has freed, and a large cluster takes more memory.
ENV MALLOC_ARENA_MAX=1 MALLOC_MMAP_THRESHOLD_=131072
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/efs-operator"]
CMD ["run"]
