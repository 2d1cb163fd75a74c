"""An agent on each real framework, with a fake model. Importing this switches off telemetry."""

import os

os.environ.update(
    LANGSMITH_TRACING="false",
    LANGSMITH_TRACING_V2="false",
    LANGCHAIN_TRACING_V2="false",
    OPENAI_AGENTS_DISABLE_TRACING="1",
    LOGFIRE_SEND_TO_LOGFIRE="false",
    PYDANTIC_AI_NO_VERSION_CHECK="1",
    PYDANTIC_AI_NO_BANNER="1",
    DO_NOT_TRACK="1",
)
