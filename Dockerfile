FROM python:3.11-slim-bookworm

RUN apt-get update \
    && apt-get install --yes --no-install-recommends chromium-headless-shell fonts-liberation tini \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /src
COPY pyproject.toml requirements.lock README.md LICENSE ./
COPY capabilities/tasks capabilities/tasks
COPY corebank_agent corebank_agent
COPY mockapp mockapp
RUN pip install --no-cache-dir --constraint requirements.lock .

# A new volume mounted on the home starts with its content, and its owner.
RUN useradd --create-home --uid 10001 corebank && install -d -o corebank -g corebank /data
COPY --chown=corebank:corebank capabilities /data/capabilities
USER 10001
WORKDIR /data
ENV COREBANK_HOME=/data PYTHONUNBUFFERED=1

EXPOSE 8800
# tini passes SIGTERM on, and reaps the browser's processes.
ENTRYPOINT ["tini", "--"]
CMD ["corebank", "serve", "--host", "0.0.0.0"]
