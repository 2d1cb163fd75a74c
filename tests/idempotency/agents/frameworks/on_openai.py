import asyncio

from agents import Agent, RunConfig, Runner, SQLiteSession, function_tool, set_tracing_disabled
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

from idempotency.agents.openai import once_tool as once_tool
from tests.idempotency.agents.frameworks import common

set_tracing_disabled(True)


def describe(function):
    made = function_tool(function)
    return made.name, made.description, made.params_json_schema


class Driver(common.Driver):
    def model(self, plan):
        def respond(call):
            results = []
            for item in call.input:
                if item.get("role") == "user":
                    results = []
                elif item.get("type") == "function_call_output":
                    results.append(item["output"])
            calls = [function_call(n, a, call_id=id) for id, n, a in self.next_calls(plan, results)]
            return calls or [assistant_message("Done.")]

        return ScriptedModel([ModelStep.respond(respond)] * 10)

    def agent(self, plan, **options):
        options = {"failure_error_function": None} | options
        tools = [function_tool(function, **options) for function in self.tools]
        return Agent("support", model=self.model(plan), tools=tools)

    def ask(self, prompt, plan, chat="chat", history=True):
        session = SQLiteSession(chat or "none", self.folder / "sessions.db") if history else None
        config = RunConfig(group_id=chat)
        try:
            asyncio.run(Runner.run(self.agent(plan), prompt, session=session, run_config=config))
        finally:
            if session:
                session.close()
        return self.results

    def resume(self, prompt, plan):
        return self.ask([], plan)  # the session has the prompt and each finished turn
