FROM python:3.11.13-slim-bookworm AS build
RUN python -m venv /opt/provtrace
COPY pyproject.toml README.md /source/
COPY provtrace /source/provtrace
RUN /opt/provtrace/bin/pip install --no-cache-dir '/source[neo4j]'

FROM python:3.11.13-slim-bookworm
# pygraphviz brings Graphviz along, but expects these from the system.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libexpat1 libglib2.0-0 libx11-6 libxext6 libxrender1 \
    && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 provtrace && install -d -m 700 -o provtrace /data
COPY --from=build /opt/provtrace /opt/provtrace
COPY scripts/relay-config /usr/local/bin/
ENV PATH=/opt/provtrace/bin:$PATH PROVTRACE_HOME=/data
USER 10001
RUN python -c 'import pygraphviz'
VOLUME /data
ENTRYPOINT ["provtrace"]
CMD ["--help"]
