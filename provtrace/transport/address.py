"""Parses the broker's URL and its TLS options for both AMQP clients, pika and aio-pika."""

import ast
import ssl
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlencode, urlsplit

# RabbitMQ's own names come first. The others are aio-pika's and pika's.
_TLS_OPTIONS = {
    "cacertfile": "cafile",
    "certfile": "certfile",
    "keyfile": "keyfile",
    "password": "password",
    "verify": "verify",
    "cafile": "cafile",
    "capath": "capath",
    "no_verify_ssl": "no_verify_ssl",
    "ca_certs": "cafile",
    "ca_path": "capath",
    "ciphers": "ciphers",
}
_OTHER_OPTIONS = ("heartbeat",)


class Address(NamedTuple):
    url: str
    """Without the TLS options."""
    tls: ssl.SSLContext | None


def read_address(url: str) -> Address:
    """Split the URL from its TLS options. Raises `OSError` if one is wrong, or names an unusable file."""
    parts = urlsplit(url)
    options: dict[str, Any] = dict(parse_qsl(parts.query))
    try:
        options |= ast.literal_eval(options.pop("ssl_options", "{}"))
    except (ValueError, SyntaxError, TypeError):  # its text could quote a password
        raise OSError("ssl_options in its URL is not a Python dict") from None
    others = {name: options.pop(name) for name in _OTHER_OPTIONS if str(options.get(name)).isdigit()}
    if unknown := options.keys() - _TLS_OPTIONS.keys():
        raise OSError(
            f"its URL has the option {min(unknown)!r}. Use cacertfile, certfile, keyfile, password, verify "
            "or heartbeat=SECONDS"
        )
    if options and parts.scheme != "amqps":
        raise OSError("its URL has TLS options, so it must begin with amqps://")
    tls = {_TLS_OPTIONS[name]: value for name, value in options.items()}
    return Address(
        parts._replace(query=urlencode(others)).geturl(), _context(tls) if parts.scheme == "amqps" else None
    )


def _context(options: dict[str, Any]) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=options.get("cafile"), capath=options.get("capath"))
        if "certfile" in options:  # with no password at all, OpenSSL would ask for one on the terminal
            context.load_cert_chain(options["certfile"], options.get("keyfile"), options.get("password", ""))
        if "ciphers" in options:
            context.set_ciphers(options["ciphers"])
    except OSError as error:
        files = ", ".join(options[name] for name in ("cafile", "certfile", "keyfile") if name in options)
        raise OSError(f"cannot load {files}: {error.strerror}") from None
    if options.get("verify") == "verify_none" or options.get("no_verify_ssl", "0") != "0":
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context
