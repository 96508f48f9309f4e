# An image for Dataflow workers. Its Python and Beam must be the launcher's.
ARG PYTHON=3.11
ARG BEAM=2.79.0
FROM apache/beam_python${PYTHON}_sdk:${BEAM} AS sdk

FROM python:${PYTHON}-slim
ARG BEAM
ARG EXTRAS=gcp
COPY --from=sdk /opt/apache/beam /opt/apache/beam
COPY pyproject.toml setup.py README.md LICENSE /src/
COPY edgelift /src/edgelift
RUN pip install --no-cache-dir "apache-beam==${BEAM}" "/src[${EXTRAS}]" && rm -rf /src
ENTRYPOINT ["/opt/apache/beam/boot"]
