FROM python:3.11-slim-bookworm

# Playwright's driver needs libatomic1, which nothing else here brings.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends chromium-headless-shell fonts-liberation libatomic1 tini \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /src
COPY pyproject.toml requirements.lock README.md LICENSE ./
COPY capabilities/tasks capabilities/tasks
COPY corebank_agent corebank_agent
COPY mockapp mockapp
RUN pip install --no-cache-dir --constraint requirements.lock ".[storage,vault]"

# A new volume on the home starts with these folders and their owner, so nothing mounted in one makes it root's.
RUN useradd --create-home --uid 10001 corebank \
    && install -d -o corebank -g corebank /data /data/capabilities /data/deployments
USER 10001
WORKDIR /data
# The local planner's model is fetched once, and kept in the home.
ENV COREBANK_HOME=/data HF_HOME=/data/.cache/huggingface PYTHONUNBUFFERED=1

EXPOSE 8800
# tini passes SIGTERM on, and reaps the browser's processes.
ENTRYPOINT ["tini", "--"]
CMD ["corebank", "serve", "--host", "0.0.0.0"]
