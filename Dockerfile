FROM python:3.13-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/onceward \
    && /opt/onceward/bin/pip install --no-cache-dir --constraint requirements-dev.txt ".[all]"

FROM python:3.13-slim
RUN useradd --uid 10001 --user-group onceward && install -d -o onceward -g onceward /app
COPY --from=build /opt/onceward /opt/onceward
ENV PATH=/opt/onceward/bin:$PATH PYTHONUNBUFFERED=1
# A number, because Kubernetes can't check runAsNonRoot against a name.
USER 10001:10001
WORKDIR /app
# No shell in between, so that SIGTERM reaches the relay.
ENTRYPOINT ["outbox"]
CMD ["relay"]
