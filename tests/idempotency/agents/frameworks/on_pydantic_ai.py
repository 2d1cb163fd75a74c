import asyncio

from pydantic_ai import Agent, Tool
from pydantic_ai.messages import ModelMessagesTypeAdapter, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from idempotency.agents.pydantic_ai import once_tool as once_tool
from tests.idempotency.agents.frameworks import common


def describe(function):
    made = Tool(function).tool_def
    return made.name, made.description, made.parameters_json_schema


class Driver(common.Driver):
    def model(self, plan):
        def respond(messages, info):
            results = []
            for part in (part for message in messages for part in message.parts):
                if part.part_kind == "user-prompt":
                    results = []
                elif part.part_kind in ("tool-return", "retry-prompt"):
                    results.append(str(part.content))
            calls = [ToolCallPart(n, a, id) for id, n, a in self.next_calls(plan, results)]
            return ModelResponse(calls or [TextPart("Done.")])

        return FunctionModel(respond)

    def agent(self, plan, **options):
        agent = Agent(self.model(plan), **options)
        for function in self.tools:
            agent.tool(function)
        return agent

    def ask(self, prompt, plan, chat="chat", history=True):
        file = self.folder / f"{chat}.json"
        saved = history and file.exists() and file.read_bytes()
        messages = ModelMessagesTypeAdapter.validate_json(saved or "[]")
        run = self.agent(plan).run(prompt, message_history=messages, conversation_id=chat)
        file.write_bytes(asyncio.run(run).all_messages_json())
        return self.results

    resume = ask  # nothing is saved during a run, so it starts again
