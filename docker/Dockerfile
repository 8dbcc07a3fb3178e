# One image for every stage, the auditor and the commands. Build it from the top of the checkout.
ARG BASE=docker.io/library/python:3.13-slim

FROM ${BASE} AS build
# "onnx" runs a Hugging Face classifier. The embedded language model's extra, "local", adds gigabytes.
ARG EXTRAS="[onnx,postgres,tracing]"
COPY README.md constraints.txt pyproject.toml /source/
COPY ooc_stream /source/ooc_stream
RUN python3 -m venv /opt/ooc-stream \
    && /opt/ooc-stream/bin/pip install --no-cache-dir --constraint /source/constraints.txt "/source${EXTRAS}" \
    && /opt/ooc-stream/bin/pip uninstall --yes pip setuptools
# The built-in model's public encoder, so that no language needs a download. The arguments are for a mirror of the hub.
ARG HF_ENDPOINT
ARG HF_HUB_DISABLE_XET
ARG HF_HUB_DOWNLOAD_TIMEOUT
ARG HF_HUB_ETAG_TIMEOUT
RUN HF_HUB_CACHE=/opt/ooc-stream/share/huggingface /opt/ooc-stream/bin/python -c \
    "from ooc_stream.predictors.builtin.classifier import MULTILINGUAL, Network; Network(MULTILINGUAL)" \
    && chmod -R a+rX /opt/ooc-stream/share

FROM ${BASE}
RUN useradd --uid 10001 --no-log-init --create-home --home-dir /var/lib/ooc-stream ooc
COPY --from=build /opt/ooc-stream /opt/ooc-stream
ENV PATH=/opt/ooc-stream/bin:/usr/local/bin:/usr/bin:/bin PYTHONUNBUFFERED=1
USER 10001
WORKDIR /var/lib/ooc-stream
ENTRYPOINT ["ooc-stream"]
CMD ["--help"]
