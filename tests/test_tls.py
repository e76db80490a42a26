"""TLS to the broker and the stores, with a certificate authority of the test's own."""

from urllib.parse import urlencode

import pytest
import trustme
from cryptography.hazmat.primitives import serialization

from provtrace.schema.identity import Kind
from tests import servers
from tests.servers import eventually

pytestmark = pytest.mark.servers


@pytest.fixture
def tls(tmp_path, provtrace, monkeypatch):
    """The files of a server's key and certificate. Programs trust its authority."""
    authority, paths = trustme.CA(), (tmp_path / "key.pem", tmp_path / "certificate.pem")
    issued = authority.issue_cert("localhost", "127.0.0.1")
    key = serialization.load_pem_private_key(issued.private_key_pem.bytes(), None).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    paths[0].write_bytes(key)
    issued.cert_chain_pems[0].write_to_path(paths[1])
    authority.cert_pem.write_to_path(tmp_path / "ours.pem")
    trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ours.pem"))
    provtrace.environment["SSL_CERT_FILE"] = str(tmp_path / "ours.pem")
    return paths


def distrusting(provtrace, *arguments):
    environment = provtrace.environment | {"SSL_CERT_FILE": str(provtrace.folder / "other.pem")}
    done = provtrace(*arguments, status=1, env=environment)
    return (done.stdout + done.stderr).lower()


def test_the_broker_is_verified(provtrace, tls, tmp_path):
    with servers.RabbitMQ(tmp_path / "rabbitmq", tls=tls) as broker:
        provtrace.set(broker=broker.tls_url)
        collector = provtrace.collect()
        provtrace("emit", "s.p", "-o", "x")
        eventually(lambda: provtrace.count(Kind.STEP) == 1)
        collector.stop()
        assert "certificate" in distrusting(provtrace, "status")
        assert "certificate" in distrusting(provtrace, "emit", "s.p", "-o", "y")


def test_a_broker_urls_tls_options_work_for_sending_and_for_collecting(provtrace, tls, tmp_path):
    key, certificate, authority = files = *tls, tmp_path / "ours.pem"
    provtrace.environment["SSL_CERT_FILE"] = str(tmp_path / "other.pem")
    own = {"keyfile": str(key), "certfile": str(certificate)}
    spellings = [
        own | {"cacertfile": authority, "verify": "verify_peer", "heartbeat": 30},
        own | {"cafile": authority},
        {"ssl_options": own | {"ca_certs": str(authority)}},
    ]
    with servers.RabbitMQ(tmp_path / "rabbitmq", tls=files) as broker:
        for count, options in enumerate(spellings, 1):
            provtrace.set(broker=f"{broker.tls_url}?{urlencode(options)}")
            collector = provtrace.collect()
            provtrace("emit", "s.p", "-o", count)
            eventually(lambda count=count: provtrace.count(Kind.STEP) == count)
            collector.stop()
        for options, complaint in {"cafile=none.pem": "cannot load none.pem", "ca=x": "cacertfile"}.items():
            provtrace.set(broker=f"{broker.tls_url}?{options}&password=hunter2")
            for command in (["listen", "x"], ["emit", "s.p", "{}"]):
                refusal = provtrace(*command, status=1).stderr
                assert (complaint in refusal, "hunter2" in refusal) == (True, False)


@pytest.mark.parametrize("engine", [servers.Dgraph, servers.Neo4j])
def test_the_store_is_verified(provtrace, tls, tmp_path, engine):
    with engine(tmp_path / "server", tls=tls) as server:
        provtrace.set(store=server.tls_url)
        provtrace("emit", "s.p", "-i", "a", "-o", "b")
        assert provtrace.names("upstream", "b") == ["a"]
        assert "certificate" in distrusting(provtrace, "upstream", "b")
        if engine is servers.Dgraph:
            refusal = provtrace(
                "status", "--store", server.tls_url.replace(":password@", ":hunter2@"), status=1
            )
            assert "invalid username or password" in refusal.stdout
            assert "hunter2" not in refusal.stdout + refusal.stderr
