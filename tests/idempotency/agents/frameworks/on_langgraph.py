from itertools import takewhile

from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langgraph.checkpoint.sqlite import SqliteSaver

from idempotency.agents.langgraph import once_tool as once_tool
from tests.idempotency.agents.frameworks import common


def describe(function):
    made = tool(function)
    return made.name, made.description, made.tool_call_schema.model_json_schema()


class Driver(common.Driver):
    def model(self, plan):
        def respond(messages):
            recent = list(takewhile(lambda m: m.type != "human", reversed(messages)))
            results = [m.text for m in reversed(recent) if m.type == "tool"]
            calls = [{"id": i, "name": n, "args": a} for i, n, a in self.next_calls(plan, results)]
            return AIMessage("" if calls else "Done.", tool_calls=calls)

        class Model(GenericFakeChatModel):
            def bind_tools(self, tools, **options):
                return self

            def _generate(self, messages, *args, **kwargs):
                return ChatResult(generations=[ChatGeneration(message=respond(messages))])

        return Model(messages=iter(()))

    def agent(self, plan, **options):
        return create_agent(self.model(plan), list(map(tool, self.tools)), **options)

    def ask(self, prompt, plan, chat="chat", history=True):
        file = self.folder / "checkpoints.db" if history else ":memory:"
        with SqliteSaver.from_conn_string(str(file)) as saver:
            agent = self.agent(plan, checkpointer=saver if chat else None)
            config = {"configurable": {"thread_id": chat}} if chat else {}
            agent.invoke(prompt and {"messages": [("user", prompt)]}, config)
        return self.results

    def resume(self, prompt, plan):
        return self.ask(None, plan)
