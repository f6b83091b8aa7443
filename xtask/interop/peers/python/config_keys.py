"""Prints librdkafka's own table of its global and topic properties, in Markdown."""

import ctypes

from confluent_kafka import cimpl

# The extension links librdkafka, so its handle finds that library's functions too.
librdkafka = ctypes.CDLL(cimpl.__file__)
libc = ctypes.CDLL(None)
libc.fdopen.restype = ctypes.c_void_p
stdout = ctypes.c_void_p(libc.fdopen(1, b"w"))
librdkafka.rd_kafka_conf_properties_show(stdout)
libc.fflush(stdout)
