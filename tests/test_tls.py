"""TLS to the broker and the stores, with a certificate authority of the test's own."""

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
