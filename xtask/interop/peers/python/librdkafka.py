"""Runs librdkafka as a consumer with the flags and events of Kafka's VerifiableConsumer,
or as a producer of the records on its standard input."""

import argparse
import json
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from confluent_kafka import (
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    Producer,
    TopicPartition,
)

ASSIGNORS = {
    "RangeAssignor": "range",
    "RoundRobinAssignor": "roundrobin",
    "CooperativeStickyAssignor": "cooperative-sticky",
}
BATCH = 500


def emit(name: str, **fields: object) -> None:
    event = {"timestamp": time.time_ns() // 1_000_000, "name": name, **fields}
    print(json.dumps(event), flush=name != "record_data")


def text(data: str | bytes | None) -> str | None:
    return data.decode(errors="replace") if isinstance(data, bytes) else data


class Member:
    """Reports what it reads, and commits before it waits or gives up a partition."""

    def __init__(self, args: argparse.Namespace, config: dict[str, Any]) -> None:
        self.args = args
        self.consumer = Consumer(config)
        # With a pattern, this becomes the one topic that it matches.
        self.topic: str = args.topic
        self.unreported: dict[int, list[int]] = {}
        self.uncommitted: dict[int, int] = {}
        self.stopping = False

    def run(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self.stop)
        self.consumer.subscribe(
            [self.args.topic],
            on_assign=lambda _, partitions: self.announce("partitions_assigned", partitions),
            on_revoke=self.releasing(commit=True),
            on_lost=self.releasing(commit=False),
        )
        count = 0
        try:
            while not self.stopping and count != self.args.max_messages:
                message = self.consumer.poll(0 if self.unreported else 0.1)
                if message is not None and self.take(message):
                    count += 1
                if message is None or count % BATCH == 0:
                    self.commit()
            if self.stopping:
                emit("shutdown_requested")
            self.commit()
        finally:
            self.consumer.close()

    def stop(self, *_: object) -> None:
        # Printing here could break into another event's line.
        self.stopping = True

    def take(self, message: Message) -> bool:
        if error := message.error():
            if error.fatal() or error.code() == KafkaError._FATAL:
                raise KafkaException(error)
            print(error, file=sys.stderr)
            return False
        partition, offset = message.partition(), message.offset()
        assert partition is not None and offset is not None
        self.topic = message.topic() or self.topic
        self.unreported.setdefault(partition, []).append(offset)
        self.uncommitted[partition] = offset + 1
        if self.args.verbose:
            headers: Any = message.headers() or []
            emit(
                "record_data",
                key=text(message.key()),
                value=text(message.value()),
                **self.entry(partition, offset=offset),
                record_timestamp=message.timestamp()[1],
                headers=[[key, text(value)] for key, value in headers],
            )
        return True

    def entry(self, partition: int, **fields: int) -> dict[str, object]:
        return {"topic": self.topic, "partition": partition, **fields}

    def announce(self, event: str, partitions: list[TopicPartition]) -> None:
        emit(event, partitions=[self.entry(each.partition) for each in partitions])

    def releasing(self, commit: bool) -> Callable[[Consumer, list[TopicPartition]], None]:
        def release(_: Consumer, partitions: list[TopicPartition]) -> None:
            self.report()
            if commit:
                self.commit()
            for each in partitions:
                self.uncommitted.pop(each.partition, None)
            self.announce("partitions_revoked", partitions)

        return release

    def report(self) -> None:
        if self.unreported:
            entries = [
                self.entry(partition, count=len(read), minOffset=read[0], maxOffset=read[-1])
                for partition, read in self.unreported.items()
            ]
            count = sum(map(len, self.unreported.values()))
            emit("records_consumed", count=count, partitions=entries)
            self.unreported.clear()

    def commit(self) -> None:
        self.report()
        if not self.uncommitted:
            return
        pairs = self.uncommitted.items()
        entries = [self.entry(partition, offset=offset) for partition, offset in pairs]
        offsets = [TopicPartition(self.topic, *pair) for pair in pairs]
        try:
            self.consumer.commit(offsets=offsets, asynchronous=False)
        except KafkaException as error:
            emit("offsets_committed", offsets=entries, error=str(error), success=False)
        else:
            emit("offsets_committed", offsets=entries, success=True)
            self.uncommitted.clear()


def consume(args: argparse.Namespace, config: dict[str, Any]) -> None:
    settings = {
        "group.id": args.group_id,
        "group.protocol": args.group_protocol,
        "group.remote.assignor": args.group_remote_assignor,
        "group.instance.id": args.group_instance_id,
        "session.timeout.ms": args.session_timeout,
        "auto.offset.reset": args.reset_policy,
        "enable.auto.commit": False,
        "check.crcs": True,
    }
    if args.group_protocol == "classic":
        assignor = args.assignment_strategy.rpartition(".")[2]
        settings["partition.assignment.strategy"] = ASSIGNORS[assignor]
    member = Member(args, config | {k: v for k, v in settings.items() if v is not None})
    emit("startup_complete")
    try:
        member.run()
    except KafkaException as error:
        emit("fatal_error", error=str(error))
        sys.exit(1)
    finally:
        emit("shutdown_complete")


def produce(args: argparse.Namespace, config: dict[str, Any]) -> None:
    def sent(error: KafkaError | None, message: Message) -> None:
        if error:
            raise KafkaException(error)
        place = {"partition": message.partition(), "offset": message.offset()}
        emit("producer_send_success", value=text(message.value()), **place)

    settings = {"compression.type": args.compression, "enable.idempotence": True, "linger.ms": 50}
    producer = Producer(settings | {"queue.buffering.max.messages": 0} | config)
    for line in sys.stdin:
        record = json.loads(line)
        producer.produce(
            args.topic,
            key=record["key"],
            value=record["value"],
            partition=record["partition"],
            timestamp=record["record_timestamp"],
            headers=[(key, value) for key, value in record["headers"]],
            on_delivery=sent,
        )
        producer.poll(0)
    producer.flush()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("role", choices=["consume", "produce"])
    parser.add_argument("--bootstrap-server", required=True)
    parser.add_argument("--topic", required=True)
    parser.add_argument("--group-id")
    parser.add_argument("--group-protocol", default="classic", type=str.lower)
    parser.add_argument("--group-remote-assignor")
    parser.add_argument("--assignment-strategy", default="RangeAssignor")
    parser.add_argument("--group-instance-id")
    parser.add_argument("--max-messages", type=int, default=-1)
    parser.add_argument("--session-timeout", type=int)
    parser.add_argument("--reset-policy", default="earliest")
    parser.add_argument("--verbose", action="store_true")
    parser.add_argument("--command-config", type=Path, help="a file of NAME=VALUE lines")
    parser.add_argument("--compression", default="none")
    args = parser.parse_args()
    lines = args.command_config.read_text().splitlines() if args.command_config else []
    config = dict(line.split("=", 1) for line in lines)
    config["bootstrap.servers"] = args.bootstrap_server
    (consume if args.role == "consume" else produce)(args, config)


if __name__ == "__main__":
    main()
