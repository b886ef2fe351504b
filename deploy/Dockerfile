# The image for every pod of rayjob.yaml. From the root of a clone: docker build -f deploy/Dockerfile -t IMAGE .
FROM python:3.11-slim

WORKDIR /opt/isoloom
COPY pyproject.toml README.md LICENSE ./
COPY engine_bridge engine_bridge
COPY scenarios scenarios
COPY datasets datasets
COPY capture capture
COPY pipeline pipeline
RUN pip install --no-cache-dir ".[cluster]"

RUN useradd --create-home --uid 1000 isoloom
USER 1000
WORKDIR /home/isoloom
ENV RAY_USAGE_STATS_ENABLED=0
