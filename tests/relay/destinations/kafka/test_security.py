"""TLS, SASL and ACLs, on the broker's secured listeners."""

import base64
import json
import logging
import time

import pytest
import trustme

from outbox.errors import SettingsError
from outbox.store.recovery.lookups import LookupResult
from relay.sources.kafka import KafkaSource, SourceUnavailable
from tests.relay.destinations.kafka.doubting import Doubting
from tests.relay.destinations.kafka.proxy import LOG_IN, Proxy
from tests.relay.destinations.kafka.topics import GROUP, TOPIC, number, one_broker
from tests.support.kafka import PASSWORD, USER
from tests.support.marks import only_sqlite
from tests.support.waiting import eventually

pytestmark = [one_broker, only_sqlite]
PLAIN = {"mechanism": "PLAIN", "username": USER, "password": PASSWORD}
SCRAM = PLAIN | {"mechanism": "SCRAM-SHA-512"}


def unsigned_token():
    """What a broker with no token validator set accepts."""
    now = int(time.time())
    parts = {"alg": "none"}, {"sub": USER, "iat": now - 5, "exp": now + 600}
    return "".join(
        base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") + "."
        for part in parts
    )


@pytest.fixture
def access(own_broker, tmp_path):
    """Settings for a listener. `tls` names which of the files to use."""
    client = own_broker.authority.issue_cert("client.test")
    pems = {
        "ca": own_broker.authority.cert_pem,
        "other_ca": trustme.CA().cert_pem,
        "cert": client.cert_chain_pems[0],
        "key": client.private_key_pem,
    }

    def settings(listener, tls, sasl):
        table = {"bootstrap_servers": own_broker.addresses[listener], "sasl": sasl}
        for name in tls:
            pems[name].write_to_path(tmp_path / name)
            table.setdefault("tls", {})[name.removeprefix("other_")] = str(tmp_path / name)
        return table

    return settings


@pytest.mark.parametrize(
    ("listener", "tls", "sasl"),
    [
        ("MTLS", ["ca", "cert", "key"], None),
        ("SASL_SSL", ["ca"], PLAIN),
        ("SASL_SSL", ["ca"], SCRAM),
        ("SASL_SSL", ["ca"], {"mechanism": "OAUTHBEARER", "token": unsigned_token}),
        ("SASL_PLAINTEXT", [], SCRAM),
    ],
)
async def test_publishing_and_consuming(app, own_kafka, access, caplog, listener, tls, sasl):
    caplog.set_level(logging.DEBUG, "aiokafka")
    topic, settings, seen = await own_kafka.create(1), access(listener, tls, sasl), []
    app.enqueue("events", "a", {"n": 1})
    await app.drain(events=own_kafka.destination(topic, **settings))

    def handle(tx, record):
        seen.append(number(record))

    async with KafkaSource(
        app.box, topic, begin=app.engine.begin, handler=handle, topic=topic, **settings
    ):
        assert await eventually(lambda: seen) == [1]
    assert "ProduceRequest" in caplog.text
    assert PASSWORD not in caplog.text
    assert "Bearer" not in caplog.text


async def test_sasl_extensions_go_with_every_login(app, own_broker, own_kafka):
    topic, seen = await own_kafka.create(1), []
    extensions = {"logicalCluster": "lkc-123", "identityPoolId": "pool-4"}
    sasl = {"mechanism": "OAUTHBEARER", "token": unsigned_token, "allow_cleartext": True}
    ending = b"\x01logicalCluster=lkc-123\x01identityPoolId=pool-4\x01\x01"
    app.enqueue("events", "a", {"n": 1})
    with Proxy(own_broker.addresses["SASL_PLAINTEXT"]) as proxy:
        settings = {"bootstrap_servers": proxy.address, "sasl": sasl | {"extensions": extensions}}
        await app.drain(events=own_kafka.destination(topic, **settings))
        assert proxy.largest.pop(LOG_IN).endswith(ending)

        settings |= {"begin": app.engine.begin, "handler": lambda _, r: seen.append(number(r))}
        async with KafkaSource(app.box, topic, topic=topic, **settings):
            assert await eventually(lambda: seen) == [1]
        assert proxy.largest.pop(LOG_IN).endswith(ending)


@pytest.mark.parametrize(
    ("sasl", "message"),
    [
        (SCRAM | {"extensions": {"a": "b"}}, "Only OAUTHBEARER"),
        ({"extensions": {"auth": "b"}}, "can't be sent"),
        ({"extensions": {"a": "b\x01c=d"}}, "can't be sent"),
    ],
)
def test_extensions_that_cannot_be_sent_are_refused(app, sasl, message):
    sasl = {"mechanism": "OAUTHBEARER", "token": unsigned_token} | sasl
    table = {"type": "kafka", "bootstrap_servers": "127.0.0.1:1", "topic": "t", "sasl": sasl}
    with pytest.raises(SettingsError, match=message):
        app.relay(events=table)


@pytest.mark.parametrize(
    ("listener", "tls", "sasl", "message"),
    [
        ("SASL_SSL", ["other_ca"], PLAIN, "CERTIFICATE_VERIFY_FAILED"),
        ("SASL_SSL", ["ca"], PLAIN | {"password": "wrong-password"}, "Authentication failed"),
        ("MTLS", ["ca"], None, "`tls`"),
    ],
)
async def test_a_refused_connection_sends_nothing(
    app, own_kafka, access, caplog, listener, tls, sasl, message
):
    topic, settings = await own_kafka.create(1), access(listener, tls, sasl)
    app.enqueue("events", "a")
    await app.drain(events=own_kafka.destination(topic, retry={"max_attempts": 1}, **settings))

    effect = app.box.get("events", "a")
    assert effect.state == "failed"
    assert message in effect.error
    assert not await own_kafka.read(topic)
    with pytest.raises(SourceUnavailable, match=message) as raised:
        await KafkaSource(app.box, "s", begin=None, handler=None, topic=topic, **settings).run()
    for secret in (PASSWORD, "wrong-password"):
        assert secret not in effect.error + caplog.text + str(raised.value)


@pytest.mark.parametrize("transactional", [False, True])
async def test_a_forbidden_topic_holds_up_no_other(app, own_kafka, access, transactional):
    allowed, forbidden = await own_kafka.create(1), await own_kafka.create(1)
    await own_kafka.allow(USER, forbidden, "Read")
    for topic in (allowed, forbidden):
        app.enqueue("events", topic, {"n": 1}, params={"to": topic})
    settings = access("SASL_PLAINTEXT", [], SCRAM) | {"transactional": transactional}
    await app.drain(events=own_kafka.destination("{to}", retry={"max_attempts": 1}, **settings))

    assert await own_kafka.numbers(allowed) == [1]
    assert app.state("events", forbidden) == "failed"
    assert "Grant this user Write" in app.box.get("events", forbidden).error


@pytest.mark.parametrize(
    ("granted", "withheld", "found"),
    [("DescribeConfigs", "Read", 0), ("Read", "DescribeConfigs", 1)],
)
async def test_a_scan_without_permission_cant_tell(
    app, own_broker, own_kafka, granted, withheld, found
):
    topic = await own_kafka.create(1)
    await own_kafka.allow(USER, topic, "Write", granted)
    with Proxy(own_broker.addresses["SASL_PLAINTEXT"]) as proxy:
        doubting = Doubting(app, own_kafka, proxy, sasl=SCRAM)
        await doubting.send(topic, "lose_answer", ["landed"])
        await doubting.send(topic, "lose_request", ["lost"])

        findings = await doubting.reconcile(topic)
        assert (findings[LookupResult.APPLIED], findings[LookupResult.CANT_TELL]) == (
            found,
            2 - found,
        )
        assert "Grant this user Write, Read and DescribeConfigs" in doubting.note("lost")

        await own_kafka.allow(USER, topic, withheld)
        while (await doubting.reconcile(topic))[LookupResult.CANT_TELL]:
            pass  # until the broker has heard of the ACL
    assert app.counts("events") == {"succeeded": 1, "pending": 1}


@pytest.mark.parametrize("kind", [TOPIC, GROUP])
async def test_a_source_without_permission_says_so(app, own_kafka, access, kind):
    topic = await own_kafka.create(1)
    await own_kafka.allow(USER, topic, "Write", kind=kind)
    await own_kafka.write(topic, [1])
    settings = access("SASL_PLAINTEXT", [], SCRAM) | {"group": topic}
    with pytest.raises(SourceUnavailable, match="may Read the topic"):
        await KafkaSource(app.box, topic, begin=None, handler=None, topic=topic, **settings).run()
