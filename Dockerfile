FROM python:3.11.13-slim-bookworm AS build
RUN python -m venv /opt/provtrace
COPY pyproject.toml hatch_build.py README.md /source/
COPY provtrace /source/provtrace
COPY snakemake_logger_plugin_provtrace /source/snakemake_logger_plugin_provtrace
RUN /opt/provtrace/bin/pip install --no-cache-dir '/source[hdf5,neo4j,prov-xml,sparql,turtle]'

FROM python:3.11.13-slim-bookworm
RUN useradd --uid 10001 provtrace && install -d -m 700 -o provtrace /data
COPY --from=build /opt/provtrace /opt/provtrace
COPY scripts/relay-config /usr/local/bin/
ENV PATH=/opt/provtrace/bin:$PATH PROVTRACE_HOME=/data
USER 10001
VOLUME /data
ENTRYPOINT ["provtrace"]
CMD ["--help"]
