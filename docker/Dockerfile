# From the repository's root: docker build --file docker/Dockerfile --tag streamborn .
# For the semantic model, add: --build-arg EXTRAS=aws,schemas,semantic
FROM python:3.13-slim AS base
# Kernels are cached for one kind of processor. "generic" lets any machine use the image's.
ENV PATH=/opt/streamborn/bin:$PATH \
    NUMBA_CACHE_DIR=/opt/kernels \
    NUMBA_CPU_NAME=generic
# An encoder is downloaded on its first use. A volume here keeps it.
ENV HF_HOME=/cache

FROM base AS build
COPY pyproject.toml README.md /source/
COPY streamborn /source/streamborn
COPY connectors /source/connectors
COPY docker/install.sh /source/
ARG EXTRAS=aws,schemas
RUN sh /source/install.sh /source /opt/streamborn "$EXTRAS"

FROM base
RUN useradd --uid 10001 --no-create-home streamborn \
    && install --directory --owner streamborn --mode 700 /state /cache
COPY --from=build /opt/streamborn /opt/streamborn
# Numba reads a cache only where it could also write.
COPY --from=build --chown=10001 /opt/kernels /opt/kernels
USER 10001
VOLUME /state /cache
ENTRYPOINT ["streamborn"]
CMD ["run", "/etc/streamborn/job.toml"]
