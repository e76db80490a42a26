"""Compresses documents with Zstandard, a batch to a call, since each call gives up the GIL.

A document is too short to compress well alone, so a dictionary supplies the text that most of them have. It is
part of the format, and holds no user's data.
"""

import threading
from typing import Any

import zstandard

from provtrace.schema.identity import Uid
from provtrace.store.protocol import Documents

_NO_UID = '"uid":0'

# The header that ZDICT_finalizeDictionary made for the text below: how often each byte and length occurs.
_CODE_TABLES = bytes.fromhex(
    "37a430ec69d0fc602c10d092a403ffffffffff83f923fb1b69c45ad22cf9d6da269394d2f7dc45d0af26659229a59452"
    "0b27fd6f44d3010008168dc904b31a67000004200e8f878a0944d39854268c64418ea300100010002018822c06005342"
    "400004000014d4c580208a23590c63280440208a010cc38a11000000010000000400000008000000"
)
_COMMON_TEXT = (
    b'{"is":"statement","uid":0,"record":{"prefix":{"http://www.w3.org/ns/prov#"},"entity":{"prov:type":'
    b'{"$":"prov:label","type":"prov:QUALIFIED_NAME"},"prov:entity":"prov:activity":"xsd:string"},"about":["'
    b'{"is":"description","uid":0,"summaries":[{"iri":[null,"'
    b'"namespace":"postgres://","schema":{"fields":[{"description":"","name":"","type":"VARCHAR"},{"name":'
    b'"parent":{"id":"","service":"},"caller":"ac-","results":{"setups":[{"role":"parameters","wasDerivedFrom":['
    b'"job":{"attempt":"0","cluster":"","id":"","scheduler":"slurm"},"commit":"","dirty":false,"version":"failed'
    b'{"is":"agent","uid":0,"principal":[17,"ag-"],"type":[17,"Person"]}}'
    b'{"is":"activity","uid":0,"id":"","values":{"agent":[17,"ag-"],"delegation":[17,["ag-"]],"name":[17'
    b'"attributes":{"code":[17,{"checksum":"sha256:"}],"command":[17,["],"directory":[17,"/home/"],"exitCode":[17'
    b'000000,0],"host":[17"]},"scenario":"default","service":"","start":17,"end":17000000,"status":"succeeded",'
    b'"parameters":{"],"lone_inputs":["en-"],"lone_outputs":["en-'
    b'{"is":"entity","uid":0,"id":"file:///","values":{"checksum":[17,"sha256:"],"created":[17000000,17'
    b'],"generator":[17000000,"ac-"],"name":[17"],"size":[17],"uri":[17"]},"seen":17,"made":17,"last_seen":17'
    b'{"is":"step","uid":0,"activity":"ac-","scenario":"","routing_key":".provenance","body":{"input":["'
    b'"],"output":"","timestamp":"2026.01.01 00:00:00.000"}"body":{"activity":{"attributes":{"code":'
    b'{"checksum":"sha256:","path":"/usr/bin/"},"command":["","-i","","-o",""],"directory":"/","exitCode":0,'
    b'"host":""},"endDate":"2026-01-01T00:00:00Z","name":"","parameters":{"},"startDate":"2027-01-01T00:00:00Z",'
    b'"status":"running"},"agent":{"actedOnBehalfOf":{"id":"","type":"Person"},"type":"SoftwareAgent"},'
    b'"inputs":[{"checksum":"sha256:","id":"file:///?sha256=","name":"","size":,"uri":"file:///"}],"outputs":[]'
    b'{"checksum":"sha256:","creationDate":"2026-"}]},"time":17000000,"status":"succeeded","inputs":[{"entity":'
    b'"en-"},{"entity":"en-"}],"outputs":[{"entity":"en-"}],"agents":["ag-","ag-"],"parameters":{"},'
    b'"attributes":{"},"start":17000000,"service":"ag-'
)
_DICTIONARY = zstandard.ZstdCompressionDict(_CODE_TABLES + _COMMON_TEXT)


class _Codec(threading.local):
    def __init__(self) -> None:
        self.compressor: Any = zstandard.ZstdCompressor(dict_data=_DICTIONARY, write_dict_id=False)
        self.decompressor: Any = zstandard.ZstdDecompressor(_DICTIONARY)


_codec = _Codec()


def compress(documents: Documents) -> list[bytes]:
    """A document's own uid is in its row already, and is too random to compress, so it is left out."""
    if not documents:
        return []
    texts = [text.replace(f'"uid":"{uid}"', _NO_UID, 1).encode() for uid, text in documents.items()]
    return [frame.tobytes() for frame in _codec.compressor.multi_compress_to_buffer(texts)]


def decompress(frames: dict[Uid, bytes]) -> Documents:
    if not frames:
        return {}
    texts = _codec.decompressor.multi_decompress_to_buffer(list(frames.values()))
    return {
        uid: str(text, "utf-8").replace(_NO_UID, f'"uid":"{uid}"', 1)
        for uid, text in zip(frames, texts, strict=True)
    }
