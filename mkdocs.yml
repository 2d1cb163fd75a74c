# Build with `mkdocs build --strict`, or preview with `mkdocs serve`.
site_name: Onceward
site_description: A transactional outbox and idempotency middleware for Python
site_dir: dist/site
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]

markdown_extensions:
  - toc: { permalink: true }
  - pymdownx.superfences:
      custom_fences:
        - name: mermaid
          class: mermaid
          format: !!python/name:pymdownx.superfences.fence_code_format

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - index.md
  - Start:
      - start/tutorial.md
      - start/demo.md
  - Guides:
      - Send after a commit:
          - guides/writing.md
          - guides/sql.md
          - guides/relay.md
          - guides/destinations.md
          - guides/outcomes.md
          - guides/waiting.md
          - guides/confirming.md
          - guides/http.md
          - guides/presets.md
          - guides/tenants.md
          - guides/endpoints.md
          - guides/batches.md
          - guides/kafka.md
          - guides/smtp.md
          - guides/aws.md
          - guides/nats.md
          - guides/celery.md
          - guides/django.md
          - guides/django-tasks.md
      - Call or receive once:
          - guides/once.md
          - guides/agents.md
          - guides/langgraph.md
          - guides/pydantic-ai.md
          - guides/openai-agents.md
          - guides/mcp.md
          - guides/approval.md
          - guides/middleware.md
          - guides/views.md
          - guides/inbox.md
      - Resume after a crash:
          - guides/cursors.md
          - guides/jobs.md
          - guides/workspaces.md
          - guides/kafka-source.md
      - Test and deploy:
          - guides/testing.md
          - guides/deploying.md
          - guides/encryption.md
          - guides/monitoring.md
          - guides/erasure.md
      - Handle an incident:
          - guides/runbook.md
          - guides/audit.md
          - guides/dashboard.md
  - Reference:
      - reference/guarantees.md
      - reference/limits.md
      - reference/api.md
      - reference/operations.md
      - reference/cli.md
      - reference/settings.md
      - reference/identity.md
  - Internals:
      - internals/architecture.md
      - internals/glossary.md
      - internals/proof.md
      - internals/performance.md
      - internals/contributing.md
