"""librdkafka's mock cluster. It needs no Java, and has no transactions, SASL or retention."""

import ctypes
from ctypes import c_char_p, c_int, c_size_t, c_void_p

import confluent_kafka

from brokers.broker import Broker

_SIGNATURES = {
    "conf_new": (c_void_p,),
    "conf_set": (c_int, c_void_p, c_char_p, c_char_p, c_char_p, c_size_t),
    "new": (c_void_p, c_int, c_void_p, c_char_p, c_size_t),
    "destroy": (None, c_void_p),
    "mock_cluster_new": (c_void_p, c_void_p, c_int),
    "mock_cluster_destroy": (None, c_void_p),
    "mock_cluster_bootstraps": (c_char_p, c_void_p),
    "mock_topic_create": (c_int, c_void_p, c_char_p, c_int, c_int),
    "mock_broker_set_down": (c_int, c_void_p, c_int),
    "mock_broker_set_up": (c_int, c_void_p, c_int),
}
_PRODUCER, _ONLY_BROKER = 0, 1


def _call(name, *arguments):
    # The extension module links librdkafka, so that library's functions are found through it.
    function = getattr(ctypes.CDLL(confluent_kafka.cimpl.__file__), f"rd_kafka_{name}")
    function.restype, *function.argtypes = _SIGNATURES[name]
    return function(*arguments)


class MockBroker(Broker):
    def __enter__(self):
        config = _call("conf_new")
        _call("conf_set", config, b"log_level", b"0", None, 0)
        self._owner = _call("new", _PRODUCER, config, None, 0)
        self._cluster = _call("mock_cluster_new", self._owner, 1)
        self.address = _call("mock_cluster_bootstraps", self._cluster).decode()
        self.client = {"api_version": [2, 3]}  # kafka-python cannot read the mock's own answer
        return self

    def __exit__(self, *error):
        _call("mock_cluster_destroy", self._cluster)
        _call("destroy", self._owner)

    def create(self, name, partitions=1):
        assert _call("mock_topic_create", self._cluster, name.encode(), partitions, 1) == 0

    def stop(self):
        _call("mock_broker_set_down", self._cluster, _ONLY_BROKER)

    def start(self):
        _call("mock_broker_set_up", self._cluster, _ONLY_BROKER)
