"""Results of the classes that real libraries return."""

import json
from typing import Any

import pydantic
import pytest
import stripe
from markupsafe import Markup
from pydantic_ai import Agent, AgentRunResult
from pydantic_ai.direct import model_request_sync
from pydantic_ai.messages import (
    BinaryImage,
    FilePart,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    TextPart,
    ThinkingPart,
    ToolCallPart,
)
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.test import TestModel

from idempotency import once
from outbox import ResultUnavailable
from tests.idempotency.support import Script
from tests.support.marks import only_sqlite

pytestmark = only_sqlite


class Euros(float):
    pass


class City(pydantic.BaseModel):
    name: str


class Cents(int):
    pass


def replay(app, value, kind=Any):
    call = once(app.box, "call", key="k", returns=kind)(Script(value))
    assert call() is value
    return call()


@pytest.mark.parametrize("value", [Markup("<b>"), Euros(19.9), Euros(2), Cents(5)], ids=repr)
@pytest.mark.parametrize("annotated", [False, True])
def test_a_subclass_of_a_scalar_comes_back_as_itself(app, value, annotated):
    again = replay(app, value, type(value) if annotated else Any)
    assert (again, type(again)) == (value, type(value))


def test_a_subclass_that_cannot_be_found_or_is_nested_comes_back_equal(app):
    class Local(str):
        pass

    for number, value in enumerate([Local("a"), {Local("k"): (Euros(1.5), Local("a"))}]):
        call = once(app.box, "call", key=("k", number))(Script(value))
        assert call() == call() == value


class CannedStripe(stripe.HTTPClient):
    name = "canned"

    def __init__(self, reply):
        super().__init__()
        self.reply = reply

    def request(self, *_, **__):
        return json.dumps(self.reply), 200, {}


@pytest.fixture
def stripe_client(monkeypatch):
    monkeypatch.setattr(stripe, "enable_telemetry", False)
    return lambda reply: stripe.StripeClient("sk_test_dummy", http_client=CannedStripe(reply))


PRICE = {
    "id": "price_1",
    "object": "price",
    "nickname": "",
    "unit_amount_decimal": "19.90",
    "metadata": {"order": "7"},
    "recurring": {"interval": "month"},
    "product": {"id": "prod_1", "object": "product", "images": []},
}


@pytest.mark.parametrize("kind", [Any, stripe.Price, stripe.Price | None])
def test_a_stripe_object_comes_back_with_its_classes_and_without_the_api_key(
    app, stripe_client, kind
):
    price = stripe_client(PRICE).v1.prices.create({"currency": "eur"})
    again = replay(app, price, kind)
    assert (again, type(again), type(again.product)) == (price, stripe.Price, stripe.Product)
    assert again.recurring.interval == "month"
    assert "sk_test" not in str(app.sql("SELECT * FROM outbox.standings"))


def test_a_stripe_object_is_replayed_in_a_process_that_has_not_used_its_class(app, stripe_client):
    replay(app, {"prices": [stripe_client(PRICE).v1.prices.retrieve("price_1")]})
    app.write(
        "resume.py",
        """
        import sys
        from idempotency import once
        from outbox import Outbox

        result = once(Outbox(sys.argv[1]), "call", key="k").call(lambda: None)
        assert type(result["prices"][0]).__name__ == "Price"
        """,
    )
    assert app.spawn_python("resume.py", app.url).wait() == 0


def test_a_page_of_a_stripe_list_is_not_replayed_without_its_filters(app, stripe_client):
    client = stripe_client({"object": "list", "url": "/v1/prices", "has_more": True, "data": []})
    with pytest.raises(ResultUnavailable, match="return its `data`"):
        replay(app, client.v1.prices.list({"product": "prod_1"}))


@pytest.mark.parametrize("kind", [Any, ModelResponse, ModelMessage])
def test_a_model_response_of_pydantic_ai_comes_back(app, kind):
    image = FilePart(BinaryImage(b"\xff\xfe", media_type="image/png"))
    parts = [ThinkingPart("hm"), TextPart("hello"), ToolCallPart("mail", {"to": "ann"}), image]
    model = FunctionModel(lambda *_: ModelResponse(parts))
    response = model_request_sync(model, [ModelRequest.user_text_prompt("hi")])
    again = replay(app, response, kind)
    assert (again, again.tool_calls[0].args) == (response, {"to": "ann"})


@pytest.mark.parametrize("kind", [Any, list[ModelMessage]])
def test_an_agents_messages_come_back(app, kind):
    def weather(city: str) -> str:
        return "rain"

    messages = Agent(TestModel(), tools=[weather]).run_sync("hi").all_messages()
    assert replay(app, messages, kind) == messages


@pytest.mark.parametrize("kind", [Any, AgentRunResult[str]])
def test_the_result_of_an_agents_run_comes_back(app, kind):
    result = Agent(TestModel()).run_sync("hi")
    again = replay(app, result, kind)
    assert (again.output, again.all_messages()) == (result.output, result.all_messages())


@pytest.mark.parametrize("annotated", [False, True])
def test_an_agents_structured_output_never_comes_back_as_a_dict(app, annotated):
    result = Agent(TestModel(), output_type=City).run_sync("hi")
    if annotated:
        assert replay(app, result, AgentRunResult[City]).output == result.output
    else:
        with pytest.raises(ResultUnavailable, match="exact return type"):
            replay(app, result)
