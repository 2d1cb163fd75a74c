from tests.relay.destinations.kafka.conftest import address, kafka, own_kafka, proxy

__all__ = ["address", "kafka", "own_kafka", "proxy"]
