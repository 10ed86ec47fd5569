"""Making a copy of a recording stand alone, by attaching the policies that it only names."""

import io
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import IO

from mcap import records as mcap
from mcap.opcode import Opcode

from controller.recording import scanner, schema
from controller.recording.container import index_of, packed
from controller.recording.signature import MAGIC


def attachment(policy_id: str, encoded: bytes, time: int = 0) -> mcap.Attachment:
    name = policy_id + schema.POLICY_SUFFIX
    return mcap.Attachment(0, time, name, "application/vnd.msgpack", encoded)


def shelved_in(file: IO[bytes]) -> list[str]:
    """The ids of the policies that were put on the shelf, and are not in the file."""
    ids, attached = [], b""
    for place in scanner.salvaged(file):
        if place.opcode == Opcode.ATTACHMENT:
            attached += scanner.body(file, place, most=100)  # which has its name
        elif place.opcode == Opcode.METADATA:
            with suppress(scanner.Damaged, KeyError):
                record = scanner.parse(mcap.Metadata, scanner.body(file, place))
                if record.name == schema.SHELVED:
                    ids.append(record.metadata["id"])
    return [each for each in ids if (each + schema.POLICY_SUFFIX).encode() not in attached]


def attach(file: IO[bytes], policies: Mapping[str, bytes]) -> None:
    """Add them after the last chunk, so that every index in the file stays true."""
    attachments = [attachment(*policy) for policy in policies.items()]
    try:
        data_end, summary = _ending(file)
        summary = [_counting(record, len(attachments)) for record in summary]
    except scanner.Damaged:  # there is no summary to list them in, but our reader needs none
        file.seek(0, io.SEEK_END)
        file.write(packed(*attachments))
        return
    file.seek(data_end)
    for each in attachments:
        offset = file.tell()
        summary.append(packed(index_of(each, offset, file.write(packed(each)))))
    file.write(packed(mcap.DataEnd(0)))
    footer = mcap.Footer(file.tell(), 0, 0)
    file.writelines(sorted(summary, key=lambda record: record[0]))  # grouped by opcode
    file.write(packed(footer) + MAGIC)
    file.truncate()


def _ending(file: IO[bytes]) -> tuple[int, list[bytes]]:
    """Where the data ends, and the records of the summary that follows."""
    data_end = None
    summary: list[bytes] = []
    for place in scanner.salvaged(file):
        if data_end is None:
            data_end = place.start if place.opcode == Opcode.DATA_END else None
        elif place.opcode == Opcode.FOOTER:
            return data_end, summary
        elif place.opcode == scanner.GAP:
            break
        else:
            file.seek(place.start)
            summary.append(file.read(place.end - place.start))
    raise scanner.Damaged


def _counting(record: bytes, attachments: int) -> bytes:
    """The record as it is, or the file's statistics with so many more attachments."""
    if record[0] != Opcode.STATISTICS:
        return record
    counts = scanner.parse(mcap.Statistics, record[scanner.HEAD_BYTES :])
    return packed(replace(counts, attachment_count=counts.attachment_count + attachments))
