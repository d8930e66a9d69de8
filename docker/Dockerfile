# Build from the repository's root: docker build -f docker/Dockerfile --target cpu -t hopvec .
FROM python:3.15-slim AS base

FROM base AS source
ENV VIRTUAL_ENV=/opt/hopvec UV_COMPILE_BYTECODE=1 UV_LINK_MODE=copy
RUN pip install --no-cache-dir uv && python -m venv --without-pip "$VIRTUAL_ENV"
WORKDIR /src
COPY pyproject.toml README.md LICENSE ./
COPY cli cli
COPY cypher cypher
COPY worker worker

FROM source AS cpu-build
ARG EXTRAS=""
RUN --mount=type=cache,target=/root/.cache/uv uv pip install --torch-backend cpu ".[$EXTRAS]"

# PyPI's torch bundles its CUDA libraries, so the host needs only the driver.
FROM source AS cuda-build
ARG EXTRAS=""
RUN --mount=type=cache,target=/root/.cache/uv uv pip install ".[$EXTRAS]"

FROM base AS runtime
RUN useradd --create-home --uid 10001 hopvec
COPY docker/healthcheck.py /opt/healthcheck.py
ENV PATH="/opt/hopvec/bin:$PATH"
USER 10001
WORKDIR /home/hopvec
# A named volume inherits the owner of its mount point, which is root if the image lacks the path.
RUN mkdir /home/hopvec/.cache
HEALTHCHECK --interval=30s --timeout=20s --start-period=60s CMD ["python", "/opt/healthcheck.py"]
ENTRYPOINT ["hopvec"]
CMD ["worker", "--json"]

FROM runtime AS cuda
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
COPY --from=cuda-build /opt/hopvec /opt/hopvec

FROM runtime AS cpu
COPY --from=cpu-build /opt/hopvec /opt/hopvec
