# From the repository's root: docker build --file docker/Dockerfile --tag streamborn .
FROM python:3.13-slim AS base
# Kernels are cached for one kind of processor. "generic" lets any machine use the image's.
ENV PATH=/opt/streamborn/bin:$PATH \
    NUMBA_CACHE_DIR=/opt/kernels \
    NUMBA_CPU_NAME=generic

FROM base AS build
COPY pyproject.toml README.md /source/
COPY streamborn /source/streamborn
COPY connectors /source/connectors
COPY docker/install.sh /source/
RUN sh /source/install.sh /source /opt/streamborn

FROM base
RUN useradd --uid 10001 --no-create-home streamborn \
    && install --directory --owner streamborn /state
COPY --from=build /opt/streamborn /opt/streamborn
# Numba reads a cache only where it could also write.
COPY --from=build --chown=10001 /opt/kernels /opt/kernels
USER 10001
VOLUME /state
ENTRYPOINT ["streamborn"]
CMD ["run", "/etc/streamborn/job.toml"]
