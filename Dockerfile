FROM python:3.11-slim AS build
WORKDIR /build
COPY pyproject.toml constraints.txt README.md ./
COPY stream_dq stream_dq
RUN python -m venv /opt/stream-dq \
    && /opt/stream-dq/bin/pip install --no-cache-dir -c constraints.txt ".[avro,sql]"

FROM python:3.11-slim
COPY --from=build /opt/stream-dq /opt/stream-dq
RUN useradd --create-home --uid 10001 stream-dq
ENV PATH=/opt/stream-dq/bin:$PATH
USER 10001
WORKDIR /home/stream-dq
ENTRYPOINT ["stream-dq"]
CMD ["--help"]
